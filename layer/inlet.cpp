#include "layer/inlet.hpp"

#include "base/containers.hpp"

namespace bennu {
namespace {

constexpr std::size_t kMaxSchemas = 64;
constexpr Duration kLongestAsk = std::chrono::days(1);

bool fits(const std::vector<Column>& columns, const Schema& schema) {
  return std::ranges::equal(columns, schema.fields(), [&](const Column& column, const Field& field) {
    return column.type() == field.type && column.rows() == columns.front().rows();
  });
}

}  // namespace

Inlet::Inlet(Clock& clock, Mail& mail, const Setup& setup)
    : clock_(clock),
      mail_(mail),
      setup_(setup),
      consumed_(setup.start),
      durable_(setup.start),
      have_(setup.start.number),
      retry_(Retry::within(setup.failure_timeout)),
      alarm_(clock, [this] { speak(); }) {}

void Inlet::wake() {
  news_ = true;
  alarm_.soon();
}

void Inlet::locate(const Record& sender) {
  if (!sender_.locate(sender)) return;
  greeted_ = false;
  retry_.reset();
  wake();
}

void Inlet::greet_again() {
  if (std::exchange(greeted_, false)) wake();
}

void Inlet::on_data(NodeId from, Data data) {
  if (!sender_.hear(from, data.sender)) return;
  greeted_ = data.receiver == setup_.term;
  if (!greeted_) alarm_.soon();
  if (data.probe) {
    probed_ = data.probe->sent;
    condition_ = data.probe->condition;
    wake();
  }
  if (data.sender.incarnation != consumed_.incarnation) return;
  if (data.probe) note(*data.probe);
  for (Parcel& parcel : data.parcels) accept(std::move(parcel), data.schema);
  count_arrivals();
}

void Inlet::note(const Probe& probe) {
  if (std::pair(probe.floor, probe.floor_is_end) > std::pair(floor_.floor, floor_.floor_is_end)) floor_ = probe;
  if (probe.ask > asked_) {
    asked_ = probe.ask;
    asked_by_ = clock_.now() + std::clamp(probe.ask_within, Duration::zero(), kLongestAsk);
  }
}

void Inlet::accept(Parcel parcel, std::uint64_t schema) {
  Packet& packet = parcel.packet;
  if (packet.number <= have_ || packet.number - consumed_.number > setup_.window) return;
  if (!parcel.bare.empty()) {
    const Schema* known = lookup(schemas_, schema);
    if (known == nullptr) return;
    Reader::require(fits(parcel.bare, *known), "columns do not match their schema");
    packet.rows = Batch(*known, std::move(parcel.bare));
  } else if (const Schema* latest = lookup(schemas_, latest_schema_);
             !packet.rows.empty() && (latest == nullptr || *latest != packet.rows.schema())) {
    if (schemas_.size() >= kMaxSchemas) schemas_.clear();
    latest_schema_ = schema_id(packet.rows.schema());
    schemas_[latest_schema_] = packet.rows.schema();
  }
  inbox_.try_emplace(packet.number, std::move(packet));
}

void Inlet::count_arrivals() {
  while (inbox_.contains(have_ + 1)) ++have_;
}

const Packet* Inlet::next() const { return lookup(inbox_, consumed_.number + 1); }

std::optional<std::uint32_t> Inlet::replaced_by() const {
  if (sender_.term().incarnation <= consumed_.incarnation) return std::nullopt;
  return sender_.term().incarnation;
}

void Inlet::advance_to(Position position) {
  if (position.incarnation != consumed_.incarnation) {
    inbox_.clear();
    have_ = needs_ = asked_ = 0;
    floor_ = {};
    probed_.reset();
  }
  consumed_ = position;
  inbox_.erase(inbox_.begin(), inbox_.upper_bound(position.number));
  have_ = std::max(have_, position.number);
  count_arrivals();
  wake();
}

void Inlet::make_durable(Position position) {
  if (position <= durable_) return;
  durable_ = position;
  wake();
}

void Inlet::insist() {
  if (std::exchange(needs_, consumed_.number + 1) <= consumed_.number) wake();
}

std::optional<Instant> Inlet::asked_by(Position position) const {
  const Position asked{consumed_.incarnation, asked_};
  if (asked_ == 0 || asked <= durable_ || position < asked) return std::nullopt;
  return asked_by_;
}

void Inlet::speak() {
  if (sender_.node() == NodeId::kNone) return;
  if (!greeted_ || needs_ > have_) {
    news_ |= retry_.due(clock_.now());
    alarm_.at(retry_.next());
  } else {
    retry_.reset();
  }
  if (!std::exchange(news_, false)) return;
  mail_.send(sender_.node(),
             Want{.channel = setup_.channel,
                  .receiver = setup_.term,
                  .sender = sender_.term(),
                  .hello = !greeted_,
                  .consumed = consumed_,
                  .have = have_,
                  .durable = durable_.incarnation == consumed_.incarnation ? durable_.number : 0,
                  .window = setup_.window,
                  .needs = needs_ > have_ ? needs_ : 0,
                  .schema = for_packed(latest_schema_),
                  .condition = condition_,
                  .probed = std::exchange(probed_, std::nullopt)},
             Traffic::kData);
}

}  // namespace bennu
