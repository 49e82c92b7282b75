#include "layer/snapshot.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "layer/copy_format.hpp"

namespace bennu {
namespace {

constexpr Duration kAskEvery = 100ms;
constexpr Duration kPatience = 15s;
constexpr int kMostAttempts = 20;
// For a restore: the slowest link that a copy is expected to cross.
constexpr std::uint64_t kLeastBytesPerSecond = 256 * kKiB;

// A copy as it was at rest.
struct Resting {
  CheckpointHead head;
  std::uint32_t incarnation = 0;
};
using Cut = std::map<ProcessSnapshot::Instance, Resting>;

// Whether each receiver stands within what its sender can still send. It does not if one has gone on in between.
bool fits_its_senders(const ProcessSnapshot::Instance& instance, const Cut& cut, const Plan& plan) {
  const Progress& progress = cut.at(instance).head.progress;
  return progress.generation <= plan.generation && std::ranges::all_of(progress.inputs, [&](const auto& entry) {
           const auto& [key, input] = entry;
           if (key.edge >= plan.edges.size()) return false;
           const OperatorIndex from = plan.edges[key.edge].from;
           if (!plan.operators[from].stored) return true;
           const Resting* sender = lookup(cut, std::pair(from, key.far));
           if (sender == nullptr || sender->incarnation != input.position.incarnation) return false;
           const ChannelKey output{key.edge, instance.second};
           const OutputProgress* sent = lookup(sender->head.progress.outputs, output);
           const Floor* floor = lookup(sender->head.floors, output);
           return input.position.number <= (sent != nullptr ? sent->produced.number : 0) &&
                  input.position.number >= (floor != nullptr ? floor->durable : 0);
         });
}

// Requests and incarnations count anew in another deployment, and a sender that stores nothing starts over.
void detach(Progress& progress, const Plan& plan) {
  progress.reset = Token::kNone;
  progress.signalled = 0;
  for (auto& [key, input] : progress.inputs) {
    input.position.incarnation = 0;
    if (!plan.operators[plan.edges[key.edge].from].stored) input = {.watermark = input.watermark, .idle = input.idle};
  }
}

Destination address_of(const Status& status, const std::string& node) {
  const auto found = std::ranges::find(status.nodes, node, [](const NodeStatus& at) { return at.info.name; });
  return found == status.nodes.end() ? Destination() : Destination{found->info.id, found->info.address};
}

}  // namespace

SnapshotTaker::SnapshotTaker(World& world, Names core_addresses, std::string process, Progressed progressed)
    : Client(world, std::move(core_addresses)),
      world_(world),
      name_(std::move(process)),
      progressed_(std::move(progressed)),
      alarm_(world.clock, [this] { poll(); }) {
  begin_attempt();
}

void SnapshotTaker::begin_attempt() {
  deployment(name_, [this](std::optional<Deployment> found) {
    if (!found) return progressed_({Verdict::kRefused, "there is no process named " + in_quotes(name_)});
    snapshot_ = {.process = {.deployment = std::move(*found)}};
    versions(name_, [this](std::vector<Version> all) {
      snapshot_.process.versions = std::move(all);
      status([this](const Status& now) { on_status(now); });
    });
  });
}

void SnapshotTaker::on_status(const Status& status) {
  const Deployment& deployment = snapshot_.process.deployment;
  const ProcessStatus& process = *std::ranges::find(status.processes, name_, &ProcessStatus::name);
  if (process.state != ProcessState::kRunning || deployment.wave > 0) {
    const std::string_view state = deployment.wave > 0 ? "coming to its end" : state_name(process.state);
    return progressed_(Outcome::failed(fmt::format("process {} is not running, but {}", name_, state)));
  }
  if (!deployment.is_steady()) return try_again("a live update is under way");
  if (!deployment.signals.empty()) return try_again("a workflow has not stored its start yet");
  for (const InstanceStatus& instance : process.instances) {
    if (instance.id.deployment != deployment.id || instance.id.op >= deployment.group_sizes.size() ||
        instance.id.index >= deployment.group_sizes[instance.id.op]) {
      return try_again("the process has changed");
    }
    if (!is_live(instance.vitals.state)) {
      return try_again(fmt::format("{} is {}", deployment.name_of(instance.id), state_name(instance.vitals.state)));
    }
    if (!deployment.plan.operators[instance.id.op].placement.each.empty()) {
      snapshot_.process.members[instance.id.op].push_back(instance.node);
    }
    if (instance.stored) fetches_[instance.id].host = address_of(status, instance.node);
  }
  attempt_ = new_token(world_.random);
  unanswered_ = unfinished_ = fetches_.size();
  progressed_at_ = world_.clock.now();
  progressed_(Outcome::pending("fetching the operators' state"));
  if (fetches_.empty()) return conclude();
  poll();
}

void SnapshotTaker::try_again(const std::string& why) {
  unanswered_ = 0;
  for (const auto& [id, fetch] : std::exchange(fetches_, {})) {
    if (attempt_ != Token::kNone) ask(id, fetch);
  }
  attempt_ = Token::kNone;
  if (++attempts_ == kMostAttempts) return progressed_(Outcome::failed("no snapshot could be taken: " + why));
  progressed_(Outcome::pending(why));
  alarm_.at(world_.clock.now() + attempts_ * kAskEvery);
}

void SnapshotTaker::poll() {
  if (attempts_ == kMostAttempts || (attempt_ != Token::kNone && unfinished_ == 0)) return;
  if (attempt_ == Token::kNone) return begin_attempt();
  const Instant now = world_.clock.now();
  if (now - progressed_at_ >= kPatience) {
    const auto silent = std::ranges::find(fetches_, false, [](const auto& entry) { return entry.second.whole; });
    attempts_ = std::max(attempts_, kMostAttempts - 2);  // It has held up the process for long already.
    return try_again(snapshot_.process.deployment.name_of(silent->first) + " does not send its state");
  }
  for (const auto& [id, fetch] : fetches_) ask(id, fetch);
  alarm_.at(now + kAskEvery);
}

// The process goes on as soon as every host has begun to send.
void SnapshotTaker::ask(const InstanceId& id, const Fetch& fetch) {
  world_.network.send(fetch.host, Lane::kControl, Traffic::kControl,
                      frame_of(Freeze{id, attempt_, unanswered_ > 0, fetch.bytes.size()}));
}

void SnapshotTaker::on_message(NodeId from, const Unframed& message) {
  if (message.family == Family::kFromCore) return Client::on_message(from, message);
  const PeerMessage decoded = read_peer_message(message);
  const auto* part = std::get_if<FrozenPart>(&decoded);
  Fetch* fetch = part == nullptr ? nullptr : lookup(fetches_, part->instance);
  if (fetch == nullptr || fetch->whole || part->attempt != attempt_ || part->offset != fetch->bytes.size()) return;
  Reader::require(!part->chunk.bytes.empty() && part->offset + part->chunk.bytes.size() <= kMaxCopyBytes,
                  "a copy is too large");
  fetch->bytes += part->chunk.bytes;
  fetch->incarnation = part->incarnation;
  fetch->whole = part->chunk.last;
  progressed_at_ = world_.clock.now();
  if (part->offset == 0 && --unanswered_ == 0) {
    for (const auto& [id, other] : fetches_) ask(id, other);
  } else if (!fetch->whole) {
    ask(part->instance, *fetch);
  }
  if (fetch->whole && --unfinished_ == 0) conclude();
}

void SnapshotTaker::conclude() {
  const Deployment& deployment = snapshot_.process.deployment;
  Cut cut;
  for (const auto& [id, fetch] : fetches_) {
    Copy copy = read_copy(decode<KeyValues>(fetch.bytes));
    if (!copy.journal.empty()) return try_again(deployment.name_of(id) + " does not come to rest");
    cut[{id.op, id.index}] = {std::move(copy.head), fetch.incarnation};
  }
  for (const auto& [id, fetch] : fetches_) {
    if (!fits_its_senders({id.op, id.index}, cut, deployment.plan)) {
      return try_again(deployment.name_of(id) + " did not rest at the same moment as its senders");
    }
  }
  for (auto& [id, fetch] : fetches_) {
    CheckpointHead& head = cut.at({id.op, id.index}).head;
    auto stored = decode<KeyValues>(std::exchange(fetch.bytes, {}));
    detach(head.progress, deployment.plan);
    replace_head(head, stored);
    snapshot_.copies[{id.op, id.index}] = encode(stored);
  }
  progressed_(Outcome::done());
}

SnapshotRestorer::SnapshotRestorer(World& world, Names core_addresses, ProcessSnapshot snapshot,
                                   const Progressed& progressed)
    : Client(world, std::move(core_addresses)), world_(world), snapshot_(std::move(snapshot)) {
  Restore restore = snapshot_.process;
  for (const auto& [instance, copy] : snapshot_.copies) {
    restore.patience += std::chrono::seconds(copy.size() / kLeastBytesPerSecond);
  }
  // While the command is pending, the process of that name is this one.
  command(std::move(restore), [this, progressed](Outcome outcome) {
    if (outcome.verdict == Verdict::kPending && !std::exchange(asking_, true)) {
      status([this](const Status& now) { offer(now); });
    }
    progressed(std::move(outcome));
  });
}

void SnapshotRestorer::offer(const Status& status) {
  asking_ = false;
  const std::string& name = snapshot_.process.deployment.plan.name;
  for (const ProcessStatus& process : status.processes) {
    for (const InstanceStatus& instance : process.instances) {
      if (process.name != name || instance.vitals.state != InstanceState::kStarting) continue;
      world_.network.send(address_of(status, instance.node), Lane::kControl, Traffic::kControl,
                          frame_of(StateOffer{instance.id}));
    }
  }
}

void SnapshotRestorer::on_message(NodeId from, const Unframed& message) {
  if (message.family == Family::kFromCore) return Client::on_message(from, message);
  const PeerMessage decoded = read_peer_message(message);
  const auto* seal = std::get_if<Seal>(&decoded);
  const Bytes* copy =
      seal == nullptr ? nullptr : lookup(snapshot_.copies, std::pair(seal->instance.op, seal->instance.index));
  if (copy == nullptr || seal->offset >= copy->size()) return;
  const auto offset = static_cast<std::size_t>(seal->offset);
  const Chunk chunk{copy->substr(offset, kChunkBytes), copy->size() - offset <= kChunkBytes};
  world_.network.send({.node = from}, Lane::kBulk, Traffic::kCheckpoint,
                      frame_of(CopyPart{seal->instance, seal->term, offset, chunk}));
}

}  // namespace bennu
