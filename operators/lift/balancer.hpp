#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <variant>
#include <vector>

#include "operators/lift/function.hpp"
#include "operators/lift/message.hpp"

// Geometric monitoring in event time, as a state machine without I/O.
//
// Each sensor adds an offset to its vector, and the offsets sum to zero. So while every sensor's sum is safe, the
// average is. A sensor reports the first reading that is not, and its parent evens the offsets out among more and more
// members; if all are not enough, the parent reports in turn, and the root synchronises everyone.
//
// Every message names a time, and sensors keep their readings since the last full synchronisation. A sensor answers a
// question only if it has no violation before that time, so a full synchronisation proves that nothing earlier is still
// on its way. A violation that arrives out of order is balanced among members whose offsets are no newer, or else takes
// all of them back to its time. Delays therefore change what is sent, and never what is found.
namespace bennu::lift {

// What is the same at every node, and no part of the state.
struct Rule {
  std::shared_ptr<const Function> function;
  Technique technique = Technique::kZones;
  bool drops_the_gone = false;
  std::size_t history = 100'000;  // Readings that a sensor keeps.
  bool holds_back = false;        // See Tracker::held_back.
  // The root's: news is a value on the other side of the threshold, or further than the tolerance from the last.
  std::optional<double> threshold;
  double tolerance = 0;
  std::uint32_t min_sensors = 1;
};

// Some sensors at one time.
struct Tally {
  std::uint32_t sensors = 0;  // That have a reading.
  Vector sum;
  Vector offset;
  std::uint32_t cached = 0;     // Of these, how many are gone.
  std::uint32_t forgotten = 0;  // And how many no longer had the reading of that time.

  void add(const Tally& other);
  void serialize(auto& archive, unsigned /*version*/) { archive(sensors, sum, offset, cached, forgotten); }
};

// The sender and all below it were safe before this time.
struct Report {
  std::uint64_t generation = 0;  // Of its last assignment.
  Timestamp at;
  bool violated = false;
  Tally tally;
  std::optional<Tally> own;  // The sender's share of it, if it has children.

  const Tally& senders_share() const { return own ? *own : tally; }
  void serialize(auto& archive, unsigned /*version*/) { archive(generation, at, violated, tally, own); }
};

struct Question {
  Timestamp at;

  void serialize(auto& archive, unsigned /*version*/) { archive & at; }
};

// From this time on, each sensor has the offset that takes its vector of that time to the target.
struct Assignment {
  std::uint64_t generation = 0;
  Timestamp at;
  Vector target;
  std::optional<Zone> zone;  // After a full synchronisation.
  bool newcomer = false;     // It was not counted at that time, and starts without an offset.

  void serialize(auto& archive, unsigned /*version*/) { archive(generation, at, target, zone, newcomer); }
};

using Note = std::variant<Report, Question, Assignment>;

// The outcome of a full synchronisation.
struct Estimate {
  Timestamp at;
  Tally tally;
  std::optional<double> value;
  bool above = false;
  bool first = false;    // It is the first with a value.
  bool crossed = false;  // It is on the other side of the threshold than the last.
};

struct Sample {
  Timestamp at;
  Vector reading;  // Empty if the sensor has left.

  void serialize(auto& archive, unsigned /*version*/) { archive(at, reading); }
};

// One sensor's readings against its safe zone.
class Tracker {
 public:
  // One that is not after all earlier readings and answers counts from just after them. False if there is no room.
  bool add(Sample sample, const Rule& rule);
  void leave() { samples_.push_back({.at = newest_ += 1us}); }
  void end() { ended_ = true; }
  // The time of a question that waits for a later reading, to be sure of the one before.
  std::optional<Timestamp> awaited() const { return question_; }
  void stop_waiting();
  // A violation that lay ready when the assignment came seldom comes true, as a nearer one of another sensor changes
  // the offsets first. It can be held back until it is released or asked about. This is how far it lies after the
  // assignment.
  std::optional<Duration> held_back() const;
  void release() { held_through_ = kNoWatermark; }

  void ask(Timestamp at) { question_ = at; }
  void assign(const Assignment& assignment, const Rule& rule);
  std::optional<Report> next_report(const Rule& rule);

  void serialize(auto& archive, unsigned /*version*/) {
    archive(samples_, checked_, forgot_, newest_, ended_, generation_, since_, zone_, assigned_, offset_, question_,
            violation_, reported_, held_through_);
  }

 private:
  std::size_t count_through(Timestamp at) const;
  const Vector& reading_at(Timestamp at) const;
  bool is_safe(const Vector& reading, const Rule& rule) const;
  Report report(Timestamp at, bool violated, const Rule& rule) const;

  std::deque<Sample> samples_;
  std::uint64_t checked_ = 0;  // So many are safe, or precede the assignment.
  bool forgot_ = false;
  Timestamp newest_ = kNoWatermark;
  bool ended_ = false;
  std::uint64_t generation_ = 0;
  Timestamp since_ = kNoWatermark;
  std::optional<Zone> zone_;
  Vector assigned_;  // The reading that the offset was made for.
  Vector offset_;
  std::optional<Timestamp> question_;
  std::optional<Timestamp> violation_;
  bool reported_ = false;
  Timestamp held_through_ = kNoWatermark;
};

// A child with all below it, or the node's own readings.
struct Member {
  std::uint64_t generation = 0;
  Timestamp since = kNoWatermark;
  Presence presence = Presence::kPresent;
  std::optional<Report> violation;
  Tally last;  // Of the child alone, with the offset that it was given since.

  void serialize(auto& archive, unsigned /*version*/) { archive(generation, since, presence, violation, last); }
};

struct Round {
  Timestamp at;
  bool answers = false;  // A question of the parent's.
  std::set<Index> members;
  std::set<Index> waiting;
  Tally tally;

  void serialize(auto& archive, unsigned /*version*/) { archive(at, answers, members, waiting, tally); }
};

// One node's part in the protocol. Inputs are only noted, and `advance` acts on them.
class Balancer {
 public:
  static constexpr Index kParent = kCoordinator;

  struct Effects {
    std::vector<std::pair<Index, Note>> notes;
    std::vector<Estimate> estimates;
    std::vector<Assignment> zones;  // The full synchronisations that have reached this node.
    bool assigned = false;          // Its children may soon have new violations.
    bool would_begin = false;       // It has a violation, and waits for `may_begin`.
  };

  Balancer() = default;
  Balancer(bool is_root, bool has_readings);

  bool is_root() const { return is_root_; }
  // Until it is opened it only collects, as it does not know all its children.
  void open() { open_ = true; }
  void add_child(Index child);
  void set_presence(Index child, Presence presence);
  // What the child has reported may count sensors that are no longer below it. It reports again.
  void distrust(Index child);
  void drop_children();
  void change_parent();
  // For the root: a full synchronisation at this time, or as soon after it as is possible.
  void synchronise_at(Timestamp at);
  Timestamp latest_round() const { return latest_round_; }
  void take(Index from, Note note) { inbox_.emplace_back(from, std::move(note)); }
  Tracker& own() { return own_.value(); }
  std::optional<Timestamp> awaited_reading() const { return own_ ? own_->awaited() : std::nullopt; }
  std::optional<Duration> held_back() const { return own_ ? own_->held_back() : std::nullopt; }
  bool waits_for(Index child) const { return round_ && round_->waiting.contains(child); }

  // A pause before each round lets earlier violations arrive, which saves messages.
  Effects advance(const Rule& rule, bool may_begin);

  void serialize(auto& archive, unsigned /*version*/) {
    archive(is_root_, open_, own_, members_, by_age_, violations_, round_, latest_round_, generation_, since_, zone_,
            question_, escalated_, due_, synchronised_at_, above_);
  }

 private:
  static constexpr Index kOwn = kCoordinator - 1;

  void receive(Index from, const Note& note);
  void take_report(Index from, const Report& report);
  void take_assignment(const Assignment& assignment);
  bool proceed(bool& may_begin);
  void begin(Timestamp at, bool answers);
  void include(Index index);
  void include_all();
  void widen();
  void count(Index index, const Report& report);
  void conclude();
  void synchronise(const Round& round);
  void assign(Index index, Assignment assignment);
  void forget_violation(Index index);
  bool has_children() const { return members_.size() > (own_ ? 1U : 0U); }
  Tally stand_in_for(const Member& member) const;

  // Only between two calls of `advance`, and during one.
  std::vector<std::pair<Index, Note>> inbox_;
  std::vector<Index> newcomers_;
  const Rule* rule_ = nullptr;
  Effects effects_;

  bool is_root_ = false;
  bool open_ = false;
  std::optional<Tracker> own_;
  std::map<Index, Member> members_;
  std::set<std::pair<Timestamp, Index>> by_age_;      // By `since`.
  std::set<std::pair<Timestamp, Index>> violations_;  // By their times.
  std::optional<Round> round_;
  Timestamp latest_round_ = kNoWatermark;
  std::uint64_t generation_ = 0;
  Timestamp since_ = kNoWatermark;
  std::optional<Zone> zone_;
  std::optional<Timestamp> question_;
  std::optional<Report> escalated_;
  std::optional<Timestamp> due_;  // Of a full synchronisation that no violation calls for.
  Timestamp synchronised_at_ = kNoWatermark;
  std::optional<bool> above_;
};

}  // namespace bennu::lift
