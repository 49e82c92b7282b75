#include "operators/lift/balancer.hpp"

#include <algorithm>
#include <cmath>

#include "base/containers.hpp"

namespace bennu::lift {
namespace {

// A round that is not balanced yet asks this share more members. Doubling is quicker, but asks many in vain.
constexpr std::size_t kGrowthDivisor = 4;

Vector divided(Vector sum, std::uint32_t count) {
  for (double& part : sum) part /= count;
  return sum;
}

}  // namespace

void Tally::add(const Tally& other) {
  sensors += other.sensors;
  add_to(sum, other.sum);
  add_to(offset, other.offset);
  cached += other.cached;
  forgotten += other.forgotten;
}

bool Tracker::add(Sample sample, const Rule& rule) {
  if (samples_.size() >= rule.history) {
    if (checked_ < 2) return false;
    samples_.pop_front();
    --checked_;
    forgot_ = true;
  }
  newest_ = sample.at = std::max(sample.at, newest_ + 1us);
  samples_.push_back(std::move(sample));
  return true;
}

void Tracker::stop_waiting() { newest_ = std::max(newest_, question_.value_or(newest_)); }

std::optional<Duration> Tracker::held_back() const {
  if (!violation_ || reported_ || *violation_ > held_through_) return std::nullopt;
  return *violation_ - since_;
}

std::size_t Tracker::count_through(Timestamp at) const {
  return static_cast<std::size_t>(std::ranges::upper_bound(samples_, at, {}, &Sample::at) - samples_.begin());
}

const Vector& Tracker::reading_at(Timestamp at) const {
  static const Vector none;
  const std::size_t count = count_through(at);
  if (count > 0) return samples_[count - 1].reading;
  return forgot_ ? samples_.front().reading : none;
}

void Tracker::assign(const Assignment& assignment, const Rule& rule) {
  generation_ = assignment.generation;
  since_ = assignment.at;
  newest_ = std::max(newest_, since_);
  question_.reset();
  violation_.reset();
  reported_ = false;
  held_through_ = rule.holds_back && since_ != kNoWatermark ? newest_ : kNoWatermark;
  assigned_ = assignment.newcomer ? Vector() : reading_at(since_);
  offset_ = assigned_.empty() ? Vector() : assignment.target;
  if (!offset_.empty()) add_to(offset_, rule.function->lift(assigned_), -1);
  if (assignment.zone) zone_ = assignment.zone;
  if (assignment.zone && !assignment.newcomer) {
    for (std::size_t count = count_through(since_); count > 1; --count) samples_.pop_front();
  }
  checked_ = count_through(since_);
  if (assignment.newcomer && checked_ > 0) --checked_;
}

bool Tracker::is_safe(const Vector& reading, const Rule& rule) const {
  if (!zone_) return false;
  if (reading == assigned_) return true;
  // Without an estimate, only the number of sensors can be news.
  if (zone_->estimate.empty()) return reading.empty() == assigned_.empty();
  if (reading.empty()) return false;
  Vector point = rule.function->lift(reading);
  add_to(point, offset_);
  return lift::is_safe(*rule.function, rule.technique, point, *zone_);
}

Report Tracker::report(Timestamp at, bool violated, const Rule& rule) const {
  Report report{.generation = generation_, .at = at, .violated = violated, .tally = {.offset = offset_}};
  if (const Vector& reading = reading_at(at); !reading.empty()) {
    report.tally.sensors = 1;
    report.tally.sum = rule.function->lift(reading);
  }
  report.tally.forgotten = forgot_ && count_through(at) == 0 ? 1 : 0;
  return report;
}

std::optional<Report> Tracker::next_report(const Rule& rule) {
  while (!violation_ && checked_ < samples_.size()) {
    if (const Sample& sample = samples_[checked_]; is_safe(sample.reading, rule)) {
      ++checked_;
    } else {
      violation_ = std::max(sample.at, since_ + 1us);
      newest_ = std::max(newest_, *violation_);
    }
  }
  const bool is_the_answer = violation_ && question_ && *violation_ <= *question_;
  if (is_the_answer) question_.reset();
  if (is_the_answer || (violation_ && !reported_ && !held_back())) {
    reported_ = true;
    return report(*violation_, true, rule);
  }
  if (!question_ || (!ended_ && newest_ < *question_)) return std::nullopt;
  return report(*std::exchange(question_, std::nullopt), false, rule);
}

Balancer::Balancer(bool is_root, bool has_readings) : is_root_(is_root) {
  if (!has_readings) return;
  own_.emplace();
  add_child(kOwn);
}

void Balancer::add_child(Index child) {
  const bool is_new = members_.try_emplace(child).second;
  if (is_new) by_age_.emplace(kNoWatermark, child);
  if (zone_ || !is_new) newcomers_.push_back(child);
  round_.reset();
}

void Balancer::set_presence(Index child, Presence presence) {
  Member* member = lookup(members_, child);
  const bool was_absent = member != nullptr && std::exchange(member->presence, presence) != Presence::kPresent;
  if (was_absent && presence == Presence::kPresent) newcomers_.push_back(child);
  distrust(child);
}

void Balancer::distrust(Index child) {
  if (members_.contains(child)) forget_violation(child);
  round_.reset();
  escalated_.reset();
}

void Balancer::drop_children() {
  std::erase_if(members_, [](const auto& member) { return member.first != kOwn; });
  std::erase_if(by_age_, [](const auto& entry) { return entry.second != kOwn; });
  std::erase_if(violations_, [](const auto& entry) { return entry.second != kOwn; });
  round_.reset();
  escalated_.reset();
}

void Balancer::change_parent() {
  generation_ = 0;
  question_.reset();
  round_.reset();
  escalated_.reset();
}

void Balancer::synchronise_at(Timestamp at) {
  // The first violation will bring one about in any case.
  if (!zone_) return;
  due_ = std::min(due_.value_or(Timestamp::max()), std::max(at, synchronised_at_ + 1us));
  round_.reset();
}

Balancer::Effects Balancer::advance(const Rule& rule, bool may_begin) {
  rule_ = &rule;
  for (const Index child : std::exchange(newcomers_, {})) {
    assign(child, {.at = since_, .zone = zone_, .newcomer = true});
  }
  for (const auto& [from, note] : std::exchange(inbox_, {})) receive(from, note);
  do {
    while (const std::optional<Report> report = own_ ? own_->next_report(rule) : std::nullopt) {
      take_report(kOwn, *report);
    }
  } while (open_ && proceed(may_begin));
  return std::exchange(effects_, {});
}

void Balancer::receive(Index from, const Note& note) {
  if (const auto* report = std::get_if<Report>(&note)) {
    take_report(from, *report);
  } else if (const auto* question = std::get_if<Question>(&note)) {
    question_ = question->at;
    if (round_ && (round_->answers || question->at < round_->at)) round_.reset();
  } else {
    take_assignment(std::get<Assignment>(note));
  }
}

void Balancer::take_report(Index from, const Report& report) {
  Member* member = lookup(members_, from);
  if (member == nullptr || report.generation < member->generation || member->presence != Presence::kPresent) return;
  // It is higher if this node's state has been given up.
  member->generation = report.generation;
  if (report.violated && (!member->violation || report.at <= member->violation->at)) {
    forget_violation(from);
    member->violation = report;
    violations_.emplace(report.at, from);
    if (round_ && report.at < round_->at) round_.reset();
  }
  if (round_ && report.at == round_->at && round_->waiting.erase(from) > 0) count(from, report);
}

void Balancer::take_assignment(const Assignment& assignment) {
  generation_ = assignment.generation;
  since_ = assignment.at;
  round_.reset();
  question_.reset();
  escalated_.reset();
  if (assignment.zone) {
    zone_ = assignment.zone;
    effects_.zones.push_back(assignment);
  }
  for (const auto& entry : members_) assign(entry.first, assignment);
}

bool Balancer::proceed(bool& may_begin) {
  if (round_) {
    if (!round_->waiting.empty()) return false;
    conclude();
    return true;
  }
  Timestamp first = due_.value_or(Timestamp::max());
  if (!violations_.empty()) first = std::min(first, violations_.begin()->first);
  if (escalated_ && escalated_->at <= first) {
    if (question_ && escalated_->at <= *question_) {
      question_.reset();
      effects_.notes.emplace_back(kParent, *escalated_);
    }
    first = Timestamp::max();
  }
  if (question_ && *question_ <= first) {
    begin(*question_, true);
    return true;
  }
  if (first == Timestamp::max()) return false;
  if (has_children() && !std::exchange(may_begin, false)) {
    effects_.would_begin = true;
    return false;
  }
  begin(first, false);
  return true;
}

void Balancer::begin(Timestamp at, bool answers) {
  round_ = Round{.at = at, .answers = answers};
  latest_round_ = std::max(latest_round_, at);
  if (answers || due_ || !zone_ || zone_->estimate.empty()) {
    include_all();
    return;
  }
  for (const auto& [time, index] : violations_) {
    if (time > at) break;
    include(index);
  }
  if (own_ && members_.at(kOwn).since <= at) include(kOwn);
}

void Balancer::include(Index index) {
  if (!round_->members.insert(index).second) return;
  const Member& member = members_.at(index);
  if (member.presence != Presence::kPresent) {
    round_->tally.add(stand_in_for(member));
    return;
  }
  if (member.violation && member.violation->at == round_->at) {
    count(index, *member.violation);
    return;
  }
  round_->waiting.insert(index);
  if (index == kOwn) {
    own_->ask(round_->at);
  } else {
    effects_.notes.emplace_back(index, Question{round_->at});
  }
}

void Balancer::include_all() {
  for (const auto& entry : members_) include(entry.first);
}

// Those that were asked longest ago are likeliest to have room to spare.
void Balancer::widen() {
  const std::size_t before = round_->members.size();
  const std::size_t wanted = before + std::max<std::size_t>(1, before / kGrowthDivisor);
  for (const auto& [since, index] : by_age_) {
    if (since > round_->at || round_->members.size() == wanted) break;
    if (members_.at(index).presence == Presence::kPresent) include(index);
  }
  if (round_->members.size() == before) include_all();
}

void Balancer::count(Index index, const Report& report) {
  members_.at(index).last = report.senders_share();
  round_->tally.add(report.tally);
}

Tally Balancer::stand_in_for(const Member& member) const {
  if (rule_->drops_the_gone || member.presence == Presence::kLeft) return {.offset = member.last.offset};
  Tally tally = member.last;
  tally.cached = tally.sensors;
  return tally;
}

void Balancer::conclude() {
  const Tally& tally = round_->tally;
  const bool has_all = round_->members.size() == members_.size();
  Vector point = tally.sum;
  add_to(point, tally.offset);
  if (tally.sensors > 0) point = divided(std::move(point), tally.sensors);
  const bool is_balanced = zone_ && tally.sensors > 0 && is_safe(*rule_->function, rule_->technique, point, *zone_);
  if (!is_balanced && !has_all) {
    widen();
    return;
  }
  const Round round = *std::exchange(round_, std::nullopt);
  if (is_root_ && has_all) {
    synchronise(round);
  } else if (is_balanced && !round.answers) {
    for (const Index index : round.members) assign(index, {.at = round.at, .target = point});
  } else {
    const bool violated = !is_balanced && !violations_.empty() && violations_.begin()->first <= round.at;
    Report report{.generation = generation_, .at = round.at, .violated = violated, .tally = round.tally};
    if (has_children()) report.own = members_.at(kOwn).last;
    if (report.violated) escalated_ = report;
    if (question_ && report.at <= *question_) question_.reset();
    effects_.notes.emplace_back(kParent, report);
  }
}

void Balancer::synchronise(const Round& round) {
  Estimate estimate{.at = round.at, .tally = round.tally};
  Zone zone;
  if (round.tally.sensors >= rule_->min_sensors) {
    zone.estimate = divided(round.tally.sum, round.tally.sensors);
    const double value = rule_->function->value(zone.estimate);
    // Around a value that is none, the band is empty and every change is looked at.
    zone.band = {0, 0};
    if (std::isfinite(value)) {
      estimate.value = value;
      estimate.above = value > rule_->threshold.value_or(kInfinity);
      estimate.first = !above_;
      estimate.crossed = std::exchange(above_, estimate.above).value_or(estimate.above) != estimate.above;
      zone.band = rule_->threshold ? side_of(value, *rule_->threshold)
                                   : Interval{value - rule_->tolerance, value + rule_->tolerance};
    }
  }
  effects_.estimates.push_back(std::move(estimate));
  synchronised_at_ = round.at;
  due_.reset();
  take_assignment({.at = round.at, .target = zone.estimate, .zone = zone});
}

// One that is gone is sent it too, so that it is up to date when it returns.
void Balancer::assign(Index index, Assignment assignment) {
  Member& member = members_.at(index);
  assignment.generation = ++member.generation;
  forget_violation(index);
  by_age_.erase({std::exchange(member.since, assignment.at), index});
  by_age_.emplace(assignment.at, index);
  const Tally counted = member.presence == Presence::kPresent ? member.last : stand_in_for(member);
  member.last.offset.clear();
  if (!assignment.target.empty()) {
    add_to(member.last.offset, assignment.target, counted.sensors);
    add_to(member.last.offset, counted.sum, -1);
  }
  if (index == kOwn) {
    own_->assign(assignment, *rule_);
  } else {
    effects_.assigned = true;
    effects_.notes.emplace_back(index, std::move(assignment));
  }
}

void Balancer::forget_violation(Index index) {
  if (const auto violation = std::exchange(members_.at(index).violation, std::nullopt)) {
    violations_.erase({violation->at, index});
  }
}

}  // namespace bennu::lift
