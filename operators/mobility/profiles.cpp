#include <fmt/format.h>

#include <cmath>

#include "base/event.hpp"
#include "operators/api/harness.hpp"
#include "operators/mobility/operators.hpp"
#include "operators/mobility/places.hpp"
#include "operators/sketch/periodic.hpp"
#include "operators/sketch/rows.hpp"
#include "operators/stream/keys.hpp"

namespace bennu::mobility {
namespace {

using sketch::Row;

constexpr std::string_view kCorrectionColumn = "correction";
constexpr std::string_view kRoundsPort = "rounds";
constexpr double kFullLevel = 1000;

// What a vehicle adds to the density at each place, in thousandths.
using Levels = std::vector<std::uint16_t>;
// A cycle's levels: each holds from its slot to the next one's, and the last goes on into the next cycle.
using Profile = std::map<std::int32_t, Levels>;
// By how many parts of a slot a vehicle is ahead of its profile. Whole slots would seldom fit one that moves.
using Shift = std::int32_t;
constexpr Shift kPartsOfSlot = 8;
// The order of the kinds is stored.
using Correction = std::variant<Levels, Shift, Profile>;

// The parameters that the vehicles and the controller must share.
struct Frame {
  static constexpr std::int64_t kMaxSlots = 100'000;

  static OperatorSpec declare(OperatorSpec spec) {
    ParamSpec cycle = stream::span_param("cycle", "After how long a vehicle's movements repeat.");
    cycle.initial = "1d";
    spec.params.insert(
        spec.params.begin(),
        {places_param("By name: latitude, longitude, and the metres within which a vehicle counts."), cycle});
    return sketch::Periodic::declare(std::move(spec), "The time between two estimates of the density.", "step");
  }

  explicit Frame(const Params& params)
      : places(places_in(params)), step(params.duration("step")), cycle(params.duration("cycle")) {
    if (cycle % step != 0us || cycle / step > kMaxSlots) {
      throw UsageError(
          Problem{.key = "cycle", .cause = fmt::format("it is not `step` times a number up to {}", kMaxSlots)});
    }
  }

  std::int32_t slots() const { return static_cast<std::int32_t>(cycle / step); }
  std::int32_t slot_of(Timestamp start, std::int64_t ahead = 0) const {
    return static_cast<std::int32_t>(((start.time_since_epoch() / step + ahead) % slots() + slots()) % slots());
  }

  std::vector<Place> places;
  Duration step;
  Duration cycle;
};

// What the controller takes one vehicle to be doing. The vehicle keeps a copy.
class Model {
 public:
  const Profile& profile() const { return profile_; }
  bool has_prediction() const { return shift_ || !held_.empty(); }

  void apply(Correction correction) {
    if (auto* levels = std::get_if<Levels>(&correction)) {
      held_ = std::move(*levels);
      shift_.reset();
    } else if (auto* profile = std::get_if<Profile>(&correction)) {
      profile_ = std::move(*profile);
    } else {
      shift_ = std::get<Shift>(correction);
    }
  }

  Levels predict(const Frame& frame, Timestamp start) const { return shift_ ? usual(frame, start, *shift_) : held_; }

  // On the line between two slots.
  Levels usual(const Frame& frame, Timestamp start, Shift shift) const {
    const Shift part = (shift % kPartsOfSlot + kPartsOfSlot) % kPartsOfSlot;
    const std::int64_t slots = (std::int64_t{shift} - part) / kPartsOfSlot;
    Levels levels = usual_at(frame.slot_of(start, slots));
    const Levels& next = usual_at(frame.slot_of(start, slots + 1));
    for (std::size_t place = 0; place < levels.size(); ++place) {
      levels[place] =
          static_cast<std::uint16_t>((levels[place] * (kPartsOfSlot - part) + next.at(place) * part) / kPartsOfSlot);
    }
    return levels;
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(profile_, held_, shift_); }

 private:
  const Levels& usual_at(std::int32_t slot) const {
    const auto after = profile_.upper_bound(slot);
    return std::prev(after == profile_.begin() ? profile_.end() : after)->second;
  }

  Profile profile_;
  Levels held_;
  std::optional<Shift> shift_;  // While it follows its profile.
};

// The cycle under way.
struct Lesson {
  Profile profile;
  Levels latest;  // Of its entries.
  std::int32_t steps = 0;
  std::uint32_t corrections = 0;
  std::uint32_t unaided = 0;  // The corrections that it would have needed without a profile,
  Levels unaided_levels;      // and the last of them.

  void serialize(auto& archive, unsigned /*version*/) {
    archive(profile, latest, steps, corrections, unaided, unaided_levels);
  }
};

struct VehicleState {
  Model model;
  std::optional<std::pair<Timestamp, Position>> fix;
  std::vector<double> before;  // Its contributions in the last step.
  Lesson lesson;
  bool served_badly = false;  // The profile did, in the last cycle.
  std::vector<Row> unsent;
  Timestamp corrected_at;

  void serialize(auto& archive, unsigned /*version*/) {
    archive(model, fix, before, lesson, served_badly, unsent, corrected_at);
  }
};

Settings example_frame() { return {{"places", example_places()}, {"step", "1m"}, {"cycle", "20m"}}; }

class Vehicle final : public sketch::PeriodicWith<VehicleState> {
 public:
  static OperatorSpec spec() {
    const auto span = [](std::string_view name, std::string_view help, std::string_view initial) {
      ParamSpec param = stream::span_param(name, help);
      param.initial = initial;
      return param;
    };
    return Frame::declare(
        {.type = "mobility.profile",
         .help = "Learns a vehicle's usual movements, and tells mobility.density only where it departs from them.",
         .params = {{.name = "sensor", .help = "The vehicle's name, such as `${node}`.", .required = true},
                    {.name = "error",
                     .kind = ParamKind::kNumber,
                     .help = "How far a density may be off at worst. Each vehicle gets an equal share of it.",
                     .unit = "vehicles",
                     .required = true,
                     .min = 1 / kFullLevel},
                    {.name = "vehicles", .kind = ParamKind::kInteger, .help = "How many.", .initial = "1", .min = 1},
                    span("max_shift", "How early or late it may be, and still follow its profile.", "30m"),
                    span("max_gap", "After so long without a position, it counts nowhere.", "15m"),
                    span("send_every", "How long corrections are gathered. Without it, each goes at once.", "")},
         .examples = [] {
           Settings with = example_frame();
           with.insert({{"sensor", "a"}, {"error", "0.1"}, {"send_every", "7m"}});
           return std::vector<Example>{{.with = with, .inputs = {{"in", example_fixes()}}}};
         }});
  }

  explicit Vehicle(const Params& params)
      : PeriodicWith(params, "step"),
        frame_(params),
        name_(params.text("sensor")),
        tolerance_(kFullLevel * params.number("error") / static_cast<double>(params.integer("vehicles"))),
        max_shift_(static_cast<Shift>(std::min(params.duration("max_shift"), frame_.cycle / 2) / frame_.step) *
                   kPartsOfSlot),
        max_gap_(params.duration("max_gap")),
        send_every_(params.has("send_every") ? params.duration("send_every") : frame_.step) {
    if (tolerance_ < 1) throw UsageError(Problem{.key = "error", .cause = "it is below a thousandth for each vehicle"});
    if (send_every_ % frame_.step != 0us)
      throw UsageError(Problem{.key = "send_every", .cause = "it is not a multiple of `step`"});
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    require_fixes(inputs);
    return Schema(row_of({}, {}).fields);
  }

 private:
  using Exact = std::vector<double>;  // Levels before rounding.

  // The share of the tolerance that a profile may be off by, which leaves the rest for the shift.
  static constexpr double kDetail = 0.25;

  Row row_of(Timestamp time, const Correction& correction) const {
    return Row::at(time).set(sketch::kSensorColumn, name_).set(kCorrectionColumn, Blob{encode(correction)});
  }

  void add(const Batch& rows, Context& context) override {
    const stream::Times times(rows);
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      if (const auto position = position_in(rows, row, context)) state().fix.emplace(times[row], *position);
    }
  }

  // The quartic kernel, at the last position of the step.
  Exact contributions() {
    Exact exact(frame_.places.size());
    const auto& fix = state().fix;
    if (!fix || period_start() + period() - fix->first > max_gap_) return exact;
    std::ranges::transform(frame_.places, exact.begin(), [&fix](const Place& place) {
      const double way = std::min(1.0, fix->second.metres_to(place.centre) / place.radius);
      return kFullLevel * (1 - way * way) * (1 - way * way);
    });
    return exact;
  }

  static Levels rounded(const Exact& exact) {
    Levels levels(exact.size());
    std::ranges::transform(exact, levels.begin(),
                           [](double level) { return static_cast<std::uint16_t>(std::lround(level)); });
    return levels;
  }

  static double deviation(const Exact& exact, const Levels& levels) {
    double most = 0;
    for (std::size_t place = 0; place < exact.size(); ++place)
      most = std::max(most, std::abs(exact[place] - levels.at(place)));
    return most;
  }

  // The one that best fits this step and the last, which tells the way there from the way back. A vehicle that stands
  // gets none, as no shift could say when it will leave.
  std::optional<Shift> fitting_shift(const Exact& exact) {
    const Model& model = state().model;
    const Exact& before = state().before;
    if (model.profile().empty() || deviation(before, rounded(exact)) <= tolerance_ * kDetail) return std::nullopt;
    std::optional<Shift> best;
    double least = 2 * tolerance_;
    for (Shift shift = -max_shift_; shift <= max_shift_; ++shift) {
      const double now = deviation(exact, model.usual(frame_, period_start(), shift));
      if (now > tolerance_) continue;
      const double both = now + deviation(before, model.usual(frame_, period_start() - period(), shift));
      if (both >= least) continue;
      best = shift;
      least = both;
    }
    return best;
  }

  void correct(Correction correction) {
    state().unsent.push_back(row_of(period_start(), correction));
    state().corrected_at = period_start();
    state().model.apply(std::move(correction));
  }

  // The first cycle becomes the profile, and so does the second in a row in which that has saved nothing.
  void adopt_profile() {
    VehicleState& own = state();
    const Lesson lesson = std::exchange(own.lesson, {});
    const bool badly = lesson.unaided > 1 && lesson.corrections + 1 >= lesson.unaided;
    const bool adopts = badly && (own.served_badly || own.model.profile().empty());
    own.served_badly = badly && !adopts;
    if (adopts) correct(lesson.profile);
  }

  void learn(const Exact& exact) {
    Lesson& lesson = state().lesson;
    if (lesson.steps == 0 || deviation(exact, lesson.latest) > tolerance_ * kDetail) {
      lesson.profile[frame_.slot_of(period_start())] = lesson.latest = rounded(exact);
    }
    if (lesson.steps++ == 0 || deviation(exact, lesson.unaided_levels) > tolerance_) {
      lesson.unaided_levels = rounded(exact);
      ++lesson.unaided;
    }
    state().before = exact;
  }

  void close(Context& context) override {
    VehicleState& own = state();
    if (own.lesson.steps == frame_.slots()) adopt_profile();
    const Exact exact = contributions();
    if (!own.model.has_prediction() || deviation(exact, own.model.predict(frame_, period_start())) > tolerance_) {
      const std::optional<Shift> shift = fitting_shift(exact);
      correct(shift ? Correction(*shift) : Correction(rounded(exact)));
      ++own.lesson.corrections;
    }
    learn(exact);
    if (floor_to(period_start() + period(), send_every_) > period_start()) send(context);
  }

  // A last correction tells the controller how far time has come.
  void finish(Context& context) override {
    if (state().corrected_at != period_start()) correct(rounded(contributions()));
    send(context);
  }

  void send(Context& context) { sketch::emit_rows(std::exchange(state().unsent, {}), context); }

  Timestamp oldest_unfinished() const override {
    const Timestamp open = Periodic::oldest_unfinished();
    return open == kNoWatermark ? open : floor_to(open, send_every_);
  }

  Frame frame_;
  std::string name_;
  double tolerance_;  // In levels.
  Shift max_shift_;
  Duration max_gap_;
  Duration send_every_;
};

struct Followed {
  Model model;
  std::vector<std::uint16_t> round;  // The places that it has been at in this cycle, in order.

  void serialize(auto& archive, unsigned /*version*/) { archive(model, round); }
};

class Density final : public sketch::PeriodicWith<std::map<std::string, Followed>> {
 public:
  static OperatorSpec spec() {
    return Frame::declare({.type = "mobility.density",
                           .help = "Estimates the `density` of vehicles at each `place` from mobility.profile's rows.",
                           .outputs = {kOutPort, kRoundsPort},
                           .examples = examples});
  }

  explicit Density(const Params& params) : PeriodicWith(params, "step"), frame_(params) {}

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    sketch::require_columns(inputs, {std::string(sketch::kSensorColumn), std::string(kCorrectionColumn)});
    return Schema(row_of({}, "", 0, 0).fields);
  }

 private:
  static constexpr std::size_t kMaxVehicles = 1'000'000;
  static constexpr std::size_t kLongestRound = 100;

  static std::vector<Example> examples() {
    const auto row = [](int minute, const char* vehicle, const Correction& correction) {
      return std::vector<Value>{Timestamp(1min * minute), std::string(vehicle), Blob{encode(correction)}};
    };
    const Batch rows = batch_of(
        {{std::string(kTimestampColumn), Type::kTimestamp},
         {std::string(sketch::kSensorColumn), Type::kText},
         {std::string(kCorrectionColumn), Type::kBytes}},
        {row(0, "a", Levels{900, 0}), row(2, "b", Levels{10, 700}), row(3, "b", Shift{1}),
         row(20, "a", Profile{{2, {900, 0}}, {9, {0, 800}}}), row(21, "a", Shift{-2}), row(45, "b", Levels{0, 0})});
    return {{.with = example_frame(), .inputs = {{"in", rows}}}};
  }

  static Row row_of(Timestamp time, const std::string& place, double density, std::size_t vehicles) {
    return Row::at(time)
        .set("place", place)
        .set("density", density)
        .set("vehicles", static_cast<std::int64_t>(vehicles));
  }

  void add(const Batch& rows, Context& context) override {
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      const Event event(rows, row);
      const std::string fault = accept(to_text(event.get(sketch::kSensorColumn)), event.get(kCorrectionColumn));
      if (!fault.empty()) sketch::reject_row(rows, row, fault, context);
    }
  }

  // Returns why not.
  std::string accept(const std::string& vehicle, const Value& value) {
    const auto* bytes = std::get_if<Blob>(&value);
    if (vehicle.empty() || bytes == nullptr) return "the row has no sensorId, or no correction";
    const auto known = state().find(vehicle);
    if (known == state().end() && state().size() >= kMaxVehicles)
      return fmt::format("there are more than {} vehicles", kMaxVehicles);
    try {
      auto correction = decode<Correction>(bytes->bytes);
      if (std::holds_alternative<Shift>(correction) &&
          (known == state().end() || known->second.model.profile().empty())) {
        return "it shifts a profile that has not arrived";
      }
      if (!fits(correction)) return "the vehicle has other `places`, or another `cycle` or `step`";
      state()[vehicle].model.apply(std::move(correction));
      return "";
    } catch (const DecodeError& error) {
      return "its correction cannot be read: " + error.problem().cause;
    }
  }

  bool fits(const Correction& correction) const {
    if (const auto* levels = std::get_if<Levels>(&correction)) return levels->size() == frame_.places.size();
    const auto* profile = std::get_if<Profile>(&correction);
    return profile == nullptr || (!profile->empty() && std::ranges::all_of(*profile, [this](const auto& entry) {
             return entry.first >= 0 && entry.first < frame_.slots() && entry.second.size() == frame_.places.size();
           }));
  }

  void close(Context& context) override {
    if (state().empty()) return;
    std::vector<double> sums(frame_.places.size());
    for (auto& [name, vehicle] : state()) {
      const Levels levels = vehicle.model.predict(frame_, period_start());
      for (std::size_t place = 0; place < levels.size(); ++place) sums.at(place) += levels[place];
      const auto nearest = std::ranges::max_element(levels);
      if (nearest == levels.end() || *nearest < kFullLevel / 2 || vehicle.round.size() == kLongestRound) continue;
      const auto place = static_cast<std::uint16_t>(nearest - levels.begin());
      if (vehicle.round.empty() || vehicle.round.back() != place) vehicle.round.push_back(place);
    }
    std::vector<Row> rows(sums.size());
    for (std::size_t place = 0; place < sums.size(); ++place) {
      rows[place] = row_of(period_start(), frame_.places[place].name, sums[place] / kFullLevel, state().size());
    }
    sketch::emit_rows(rows, context);
    if (frame_.slot_of(period_start(), 1) == 0) finish(context);
  }

  void finish(Context& context) override {
    std::vector<Row> rounds;
    for (auto& [name, vehicle] : state()) {
      Names places;
      for (const std::uint16_t place : std::exchange(vehicle.round, {})) places.push_back(frame_.places.at(place).name);
      if (places.empty()) continue;
      rounds.push_back(Row::at(period_start())
                           .set(sketch::kSensorColumn, name)
                           .set("places", fmt::format("{}", fmt::join(places, ", "))));
    }
    sketch::emit_rows(rounds, context, kRoundsPort);
  }

  Frame frame_;
};

}  // namespace

void add_profiles(Registry& registry) {
  registry.add<Vehicle>();
  registry.add<Density>();
}

}  // namespace bennu::mobility
