#include "layer/chain.hpp"

namespace bennu {
namespace {

// Generous guesses at what it costs to hand a packet to another core.
constexpr Duration kHandOff = 20us;
constexpr std::uint64_t kBytesPerMicrosecond = 500;
// A step that takes longer may have been suspended.
constexpr Duration kLongestCounted = 20ms;

}  // namespace

void Chain::pass_on(Effects& effects) {
  Effects* before = &effects;
  for (Link& link : links_) {
    before->shown.clear();
    for (Emission& emission : std::exchange(before->emissions, {})) take(link, std::move(emission));
    before = &link.effects;
  }
}

void Chain::take(Link& link, Emission emission) {
  const Duration worth = kHandOff + Duration(emission.packet.weight() / kBytesPerMicrosecond);
  Step& step = link.taken.emplace_back(Delivery{link.input, std::move(emission.packet)});
  const Instant start = clock_.now();
  running_ = &link;
  link.executor->run_one(step, link.effects);
  running_ = nullptr;
  link.time_saved += worth - std::min(clock_.now() - start, kLongestCounted);
  link.through = emission.through;
  std::get<Delivery>(step).packet.rows = {};
}

}  // namespace bennu
