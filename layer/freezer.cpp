#include "layer/freezer.hpp"

namespace bennu {
namespace {

// So long a process stands still if `bennu snapshot` dies.
constexpr Duration kLease = 2s;

}  // namespace

void Freezer::on_freeze(NodeId from, const Freeze& freeze) {
  const bool is_new = !request_ || request_->attempt != freeze.attempt;
  if (is_new) {
    attempt_.renew();
    reading_ = false;
    copy_.reset();
  }
  const bool stay = freeze.stay && (is_new || request_->stay);  // An older request may come late.
  asker_ = from;
  request_ = freeze;
  request_->stay = stay;
  lapses_at_ = services_.world.clock.now() + kLease;
  answer();
}

bool Freezer::holds(bool at_rest) {
  if (!request_) return false;
  if (services_.world.clock.now() >= lapses_at_) {
    attempt_.renew();
    request_.reset();
    copy_.reset();
    return false;
  }
  alarm_.at(lapses_at_);
  if (request_->stay && at_rest && !std::exchange(reading_, true)) {
    services_.store.read(id_, whole_copy(), attempt_.guard([this](const KeyValues& copy) {
      copy_ = encode(copy);
      answer();
    }));
  }
  return request_->stay;
}

void Freezer::answer() {
  if (!copy_ || request_->offset >= copy_->size()) return;
  const auto offset = static_cast<std::size_t>(request_->offset);
  const Chunk chunk{copy_->substr(offset, kChunkBytes), copy_->size() - offset <= kChunkBytes};
  services_.mail.send(asker_, FrozenPart{id_, request_->attempt, incarnation_, offset, chunk}, Traffic::kCheckpoint);
}

}  // namespace bennu
