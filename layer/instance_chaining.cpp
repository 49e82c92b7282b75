// How an instance borrows its followers for a Chain, and gives them back.
#include "base/containers.hpp"
#include "layer/instance.hpp"

namespace bennu {
namespace {

// Longer than a congested receiver is waited for.
constexpr Duration kWaitForFollowers = 250ms;

}  // namespace

// The receiver of its only output, if no packet between them ever has to be sent again.
Instance* Instance::chainable_follower() {
  if (!commits_before_its_receivers() || held_bytes_ > 0 || channels_.outlets().size() != 1) return nullptr;
  const auto& [output, outlet] = *channels_.outlets().begin();
  if (!outlet.sheds() || !follows_latest_plan()) return nullptr;
  Instance* next = services_.find_instance({wiring_.id().deployment, wiring_.edge(output.edge).to, output.far});
  return next != nullptr && next->may_be_lent() ? next : nullptr;
}

// If not, a step may yet change its outputs.
bool Instance::follows_latest_plan() const {
  const auto deployment = services_.directory.deployment(wiring_.id().deployment);
  return deployment != nullptr && deployment->is_steady() && released_generation_ == deployment->plan.generation;
}

bool Instance::may_be_lent() const {
  const OperatorSpec* type = services_.registry.find(wiring_.op().type);
  return type != nullptr && type->stateless && wiring_.has_fast_path() && time_saved_in_chains_ >= Duration::zero() &&
         follows_latest_plan() && !paused_ && !failure_ && !intake_.replaying() && !channels_.needs_room(held_bytes_);
}

// Null while a follower is busy. Going on without it would leave it behind for good.
std::shared_ptr<Chain> Instance::borrow_followers() {
  const Instant now = services_.world.clock.now();
  std::vector<Instance*> followers;
  for (Instance* last = this;; last = followers.back()) {
    Instance* next = last->chainable_follower();
    if (next == nullptr) break;
    const Outlet& between = last->channels_.outlets().begin()->second;
    if (!between.has_caught_up()) break;
    if (between.is_drained() && !next->working_ && next->queue_.empty() && next->has_room()) {
      followers.push_back(next);
      continue;
    }
    awaits_followers_until_ = std::min(awaits_followers_until_, now + kWaitForFollowers);
    if (now >= awaits_followers_until_) break;
    next->awaited_by_ = wiring_.id();
    alarm_.at(awaits_followers_until_);
    return nullptr;
  }
  awaits_followers_until_ = kNever;
  auto chain = std::make_shared<Chain>(services_.world.clock);
  for (Instance* follower : followers) {
    follower->working_ = true;
    follower->work_began_ = now;
    chain->links().push_back(
        {follower->wiring_.id(), follower->executor_, follower->channels_.inlets().begin()->first});
  }
  return chain;
}

// A layer that runs alone replaces none of its instances while the deployment is steady.
void Instance::give_back(Chain& chain) {
  std::vector<Instance*> followers;
  Instance* sender = this;
  for (Chain::Link& link : chain.links()) {
    Instance* follower = services_.find_instance(link.id);
    if (follower == nullptr) return;  // It has failed, and the run is ending.
    follower->working_ = false;
    follower->time_saved_in_chains_ = std::min(follower->time_saved_in_chains_ + link.time_saved, kChainCredit);
    if (!link.taken.empty()) {
      sender->channels_.skip_to(link.through, std::get<Delivery>(link.taken.back()).packet.end);
      follower->hold(std::move(link.effects), follower->intake_.adopt(std::move(link.taken)).needs);
    }
    sender = followers.emplace_back(follower);
  }
  // Before this instance borrows them again, so that they can take their checkpoints.
  for (Instance* follower : followers) follower->advance();
}

void Instance::wake_borrower() {
  if (working_ || !awaited_by_) return;
  if (Instance* borrower = services_.find_instance(*awaited_by_)) borrower->wake();
  awaited_by_.reset();
}

}  // namespace bennu
