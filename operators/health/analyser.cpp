#include <fmt/core.h>

#include <cmath>
#include <set>

#include "base/error.hpp"
#include "operators/api/missing_rows.hpp"
#include "operators/health/columns.hpp"
#include "operators/health/dsp.hpp"
#include "operators/health/operators.hpp"
#include "operators/health/patient.hpp"
#include "operators/health/silence.hpp"

namespace bennu::health {
namespace {

constexpr std::string_view kBeatsPort = "beats";
constexpr std::string_view kPressurePort = "pressure";
constexpr std::string_view kFacePort = "face";
constexpr std::string_view kRedColumn = "red";
constexpr std::size_t kRateIntervals = 6;
// Of a face, one value a second counts. The last few are compared with those of the minutes before.
constexpr std::size_t kRecentFaces = 3;
constexpr std::size_t kFewestFaces = 10;
constexpr std::size_t kRememberedFaces = 300;
constexpr std::size_t kMaxWaiting = 1'000'000;
// An episode is over once the value has been within its limit for so long, and is now within it by this share.
constexpr Duration kCalm = 10s;
constexpr double kMargin = 0.05;

const Schema& alarm_schema() {
  static const Schema schema({{std::string(kTimestampColumn), Type::kTimestamp},
                              {std::string(kAlarmColumn), Type::kText},
                              {"value", Type::kDouble},
                              {"limit", Type::kDouble},
                              {std::string(kMessageColumn), Type::kText}});
  return schema;
}

// A row of any input. Their order is total, so that ties do not depend on which arrived first.
struct Observation {
  // The numbers are stored.
  enum class Kind : std::uint8_t { kPressure, kBeat, kFace, kGapBegins, kGapEnds, kBeatsLost, kBeatsBack };

  Timestamp time{};
  Kind kind = Kind::kPressure;
  bool follows_gap = false;     // Of a beat: the one before it may have been missed.
  std::optional<double> value;  // The systolic pressure, or the face's red.
  std::optional<double> diastolic;

  auto operator<=>(const Observation&) const = default;
  void serialize(auto& archive, unsigned /*version*/) { archive(time, kind, follows_gap, value, diastolic); }
};
using Kind = Observation::Kind;

// Turns the rows of one batch into observations.
class ObservationReader {
 public:
  ObservationReader(const Batch& rows, std::string_view port)
      : port_(port),
        value_(rows.find(port == kFacePort ? kRedColumn : kSystolicColumn)),
        diastolic_(rows.find(kDiastolicColumn)),
        intervals_(rows.find("rr")),
        statuses_(rows.find(kSensorStatusColumn)) {}

  // Empty if the row can be read.
  std::string_view fault(std::size_t row) const {
    if (port_ == kBeatsPort) return "";
    if (port_ == kFacePort) return holds_number(value_, row) ? "" : "its `red` is not a number";
    if (port_ == kGapsPort) {
      return status(row) == kStatusSilent || status(row) == kStatusBack ? ""
                                                                        : "it is not from the `gaps` of health.qrs";
    }
    const bool numbers = holds_number(value_, row) && holds_number(diastolic_, row);
    return numbers ? "" : "its `systolic` and `diastolic` are not both numbers";
  }

  Observation read(Timestamp time, std::size_t row) const {
    if (port_ == kBeatsPort) return {time, Kind::kBeat, intervals_ != nullptr && !intervals_->has(row)};
    if (port_ == kFacePort) return {time, Kind::kFace, false, number_at(value_, row)};
    if (port_ == kGapsPort) return {time, status(row) == kStatusBack ? Kind::kGapEnds : Kind::kGapBegins};
    return {time, Kind::kPressure, false, number_at(value_, row), number_at(diastolic_, row)};
  }

 private:
  // A missing reading is no fault.
  static bool holds_number(const Column* column, std::size_t row) {
    return column != nullptr && (!column->has(row) || number_at(column, row));
  }
  std::string_view status(std::size_t row) const {
    return statuses_ != nullptr && statuses_->type() == Type::kText && statuses_->has(row) ? statuses_->text(row) : "";
  }

  std::string_view port_;
  const Column* value_;
  const Column* diastolic_;
  const Column* intervals_;
  const Column* statuses_;
};

enum class Side : std::int8_t { kBelow = -1, kAbove = 1 };

// A value against one of its limits.
struct Comparison {
  std::string_view what;
  std::string_view unit;
  double value = 0;
  double limit = 0;
  Side side = Side::kAbove;

  // By how much the limit is passed, as a share of it.
  double excess() const { return static_cast<double>(side) * (value / limit - 1); }
};

class Episode {
 public:
  // True if the episode begins with this value.
  bool begins(Timestamp time, double excess) {
    const bool under_way = last_beyond_.has_value();
    if (excess > 0) {
      last_beyond_ = time;
    } else if (last_beyond_ && excess <= -kMargin && time - *last_beyond_ >= kCalm) {
      last_beyond_.reset();
    }
    return excess > 0 && !under_way;
  }

  void serialize(auto& archive, unsigned /*version*/) { archive & last_beyond_; }

 private:
  std::optional<Timestamp> last_beyond_;
};

struct Range {
  double min = 0;
  double max = 0;

  Range(const Params& params, const std::string& name)
      : min(params.number("min_" + name)), max(params.number("max_" + name)) {
    if (min < max) return;
    throw UsageError(Problem{.key = "min_" + name, .cause = fmt::format("{} is not below max_{}, {}", min, name, max)});
  }
  double limit(Side side) const { return side == Side::kAbove ? max : min; }
};

ParamSpec limit_param(std::string_view name, std::string_view initial, std::string_view unit, std::string_view help) {
  return {
      .name = name, .kind = ParamKind::kNumber, .help = help, .unit = unit, .initial = initial, .min = 1, .max = 1000};
}

class Analyser final : public Stateful<Analyser> {
 public:
  static OperatorSpec spec() {
    return {
        .type = "health.analyser",
        .help = "Raises an alarm for each episode in which heart rate, blood pressure or face colour passes a limit.",
        .params = {limit_param("min_bpm", "45", "bpm", "A slower heart is bradycardia."),
                   limit_param("max_bpm", "120", "bpm", "A faster heart is tachycardia."),
                   {.name = "max_pause",
                    .kind = ParamKind::kDuration,
                    .help = "A longer time without a beat is a pause.",
                    .initial = "3s",
                    .min = 0.2,
                    .max = 3600},
                   {.name = "max_gap",
                    .kind = ParamKind::kDuration,
                    .help = "If no beat is seen for so long after a gap has begun, the ECG is reported as lost.",
                    .initial = "10s",
                    .min = 0.2,
                    .max = 86'400},
                   limit_param("min_systolic", "90", "mmHg", "Less is low pressure."),
                   limit_param("max_systolic", "160", "mmHg", "More is high pressure."),
                   limit_param("min_diastolic", "50", "mmHg", "Less is low pressure."),
                   limit_param("max_diastolic", "100", "mmHg", "More is high pressure."),
                   {.name = "max_red_change",
                    .kind = ParamKind::kNumber,
                    .help = "A face whose red falls or rises by more is pale or flushed.",
                    .unit = "%",
                    .initial = "15",
                    .min = 1,
                    .max = 90}},
        .inputs = {kBeatsPort, kPressurePort, kFacePort, kGapsPort},
        .uses_watermarks = true,
        .tunable = {"min_bpm", "max_bpm", "min_systolic", "max_systolic", "min_diastolic", "max_diastolic",
                    "max_red_change"},
        .examples = examples};
  }
  explicit Analyser(const Params& params)
      : bpm_(params, "bpm"),
        systolic_(params, "systolic"),
        diastolic_(params, "diastolic"),
        max_pause_(params.duration("max_pause")),
        max_gap_(params.duration("max_gap")),
        max_red_change_(params.number("max_red_change") / 100) {}

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    require_numbers(inputs, kPressurePort, {kSystolicColumn, kDiastolicColumn});
    require_numbers(inputs, kFacePort, {kRedColumn});
    return alarm_schema();
  }

  void on_batch(const Batch& rows, Context& context) override {
    const Column* times = rows.find(kTimestampColumn);
    const ObservationReader reader(rows, context.input());
    Rejections rejections(rows, context);
    // A camera whose clock is ahead must not crowd out the heart.
    const std::size_t room = context.input() == kFacePort ? kMaxWaiting / 2 : kMaxWaiting;
    Selection late;
    for (std::uint32_t row = 0; row < rows.rows(); ++row) {
      const std::optional<Timestamp> time = time_at(times, row);
      const bool is_late = time && *time < context.watermark();
      if (!time) {
        rejections.add(row, "it has no timestamp");
      } else if (is_late && context.input() != kGapsPort) {
        late.push_back(row);
      } else if (const std::string_view fault = reader.fault(row); !fault.empty()) {
        rejections.add(row, fault);
      } else if (is_late) {
        judge(reader.read(context.watermark(), row));  // It still says how things stand.
      } else if (waiting_.size() >= room) {
        rejections.add(row, "too many rows are already waiting for another input");
      } else {
        waiting_.insert(reader.read(*time, row));
        note_progress(context.input(), *time);
      }
    }
    rejections.flush();
    if (!late.empty()) context.emit(kLatePort, rows.select(late));
  }

  void on_input_changed(const InputChange& change, Context& context) override {
    if (change.status == InputStatus::kEnded) {
      beats_ended_ = beats_ended_ || change.input.port == kBeatsPort;
      pressure_open_ = pressure_open_ && change.input.port != kPressurePort;
      if (change.input.port != kFacePort && !vitals_ended_at_ && beats_ended_ && !pressure_open_) {
        vitals_ended_at_ = std::max(context.watermark(), newest_vital_);
      }
    } else if (change.input.port == kBeatsPort) {
      const Observation news{std::max(context.watermark(), newest_beat_),
                             change.status == InputStatus::kBack ? Kind::kBeatsBack : Kind::kBeatsLost};
      // Of two at the same time, the later one holds.
      std::erase_if(waiting_,
                    [&](const Observation& old) { return old.time == news.time && old.kind >= Kind::kBeatsLost; });
      waiting_.insert(news);
    }
  }

  void on_watermark(Timestamp watermark, Context& context) override {
    judge_before(watermark);
    // The greatest watermark only says that no more will come, not that time has passed.
    if (watermark != Timestamp::max()) check_for_silence(watermark);
    emit_alarms(context);
  }

  void on_end(Context& context) override {
    judge_before(Timestamp::max());
    emit_alarms(context);
  }

  void serialize(auto& archive, unsigned version) {
    archive(waiting_);
    silence_.serialize_pause(archive);
    archive(recent_beats_, tachycardia_, bradycardia_, high_pressure_, low_pressure_);
    if (version == 0) return;
    silence_.serialize_gaps(archive);
    archive(newest_beat_, newest_vital_, beats_ended_, pressure_open_, vitals_ended_at_, reds_, last_face_, pale_,
            flushed_);
  }

 private:
  static std::vector<Example> examples() {
    const SyntheticPatient patient(1);
    BatchBuilder beats(Schema({{std::string(kTimestampColumn), Type::kTimestamp}}));
    for (const SyntheticPatient::Beat& beat : patient.beats(0)) {
      beats.add({Timestamp(Duration(std::llround(beat.at * 1e6)))});
    }
    BatchBuilder readings(pressure_schema());
    for (Duration at = 10s; at <= 130s; at += 10s) {
      readings.add({Timestamp(at), patient.pressure(at).systolic, patient.pressure(at).diastolic});
    }
    BatchBuilder faces(Schema({{std::string(kTimestampColumn), Type::kTimestamp}, {"red", Type::kDouble}}));
    for (Duration at = 0s; at < 120s; at += 700ms) faces.add({Timestamp(at), at > 60s && at < 75s ? 120.0 : 180.0});
    return {{.inputs = {{std::string(kBeatsPort), beats.finish()},
                        {std::string(kPressurePort), readings.finish()},
                        {std::string(kFacePort), faces.finish()}}}};
  }

  void note_progress(std::string_view port, Timestamp time) {
    if (port == kBeatsPort) newest_beat_ = std::max(newest_beat_, time);
    if (port == kPressurePort) {
      pressure_open_ = true;
      vitals_ended_at_.reset();
    }
    if (port != kFacePort) newest_vital_ = std::max(newest_vital_, time);
  }

  void judge_before(Timestamp until) {
    for (; !waiting_.empty() && waiting_.begin()->time < until; waiting_.erase(waiting_.begin())) {
      check_for_silence(waiting_.begin()->time);
      judge(*waiting_.begin());
    }
  }

  void judge(const Observation& next) {
    switch (next.kind) {
      case Kind::kPressure:
        silence_.start(next.time);
        judge_pressure(next, Side::kAbove, high_pressure_, "high_pressure");
        judge_pressure(next, Side::kBelow, low_pressure_, "low_pressure");
        break;
      case Kind::kBeat:
        judge_beat(next);
        break;
      case Kind::kFace:
        if (next.value) judge_face(next.time, *next.value);
        break;
      case Kind::kGapBegins:
      case Kind::kGapEnds:
        silence_.set_away(Silence::Cause::kGap, next.kind == Kind::kGapBegins, next.time);
        break;
      case Kind::kBeatsLost:
      case Kind::kBeatsBack:
        silence_.set_away(Silence::Cause::kInputLost, next.kind == Kind::kBeatsLost, next.time);
        break;
    }
  }

  // A camera that outlasts the recording does not make its end a pause.
  void check_for_silence(Timestamp now) {
    if (vitals_ended_at_) now = std::min(now, std::max(*vitals_ended_at_, newest_vital_));
    while (const std::optional<Silence::Alarm> alarm = silence_.take_alarm(now)) {
      const double seconds = std::chrono::duration<double>(alarm->is_pause ? max_pause_ : max_gap_).count();
      alarms_.add({alarm->time, std::string(alarm->is_pause ? "pause" : "no_ecg"), seconds, seconds,
                   fmt::format("no {} for {:g} s", alarm->is_pause ? "heartbeat" : "usable ECG", seconds)});
    }
  }

  // Medians, so that neither one odd picture nor a short episode moves them.
  void judge_face(Timestamp time, double red) {
    if (std::chrono::floor<std::chrono::seconds>(time) == last_face_) return;
    last_face_ = std::chrono::floor<std::chrono::seconds>(time);
    remember(reds_, red, kRememberedFaces);
    const double usual = quantile(reds_, 0.5);
    if (reds_.size() < kFewestFaces || usual <= 0) return;
    const double now = std::round(quantile(std::vector(reds_.end() - kRecentFaces, reds_.end()), 0.5));
    judge(time, {"face's red", "of 255", now, std::round(usual * (1 - max_red_change_)), Side::kBelow}, pale_, "pale");
    judge(time, {"face's red", "of 255", now, std::round(usual * (1 + max_red_change_)), Side::kAbove}, flushed_,
          "flushed");
  }

  void judge_beat(const Observation& beat) {
    if (silence_.beat(beat.time) || beat.follows_gap) recent_beats_.clear();
    if (!recent_beats_.empty() && recent_beats_.back() == beat.time) return;
    remember(recent_beats_, beat.time, kRateIntervals + 1);
    if (recent_beats_.size() <= kRateIntervals) return;
    const std::chrono::duration<double> span = beat.time - recent_beats_.front();
    const double bpm = std::round(60 * static_cast<double>(kRateIntervals) / span.count());
    judge(beat.time, {"heart rate", "bpm", bpm, bpm_.max, Side::kAbove}, tachycardia_, "tachycardia");
    judge(beat.time, {"heart rate", "bpm", bpm, bpm_.min, Side::kBelow}, bradycardia_, "bradycardia");
  }

  // Of the two values, the one further beyond its limit counts.
  void judge_pressure(const Observation& reading, Side side, Episode& episode, std::string_view alarm) {
    std::optional<Comparison> worse;
    if (reading.value) worse = {"systolic pressure", "mmHg", *reading.value, systolic_.limit(side), side};
    if (reading.diastolic) {
      const Comparison diastolic{"diastolic pressure", "mmHg", *reading.diastolic, diastolic_.limit(side), side};
      if (!worse || diastolic.excess() > worse->excess()) worse = diastolic;
    }
    if (worse) judge(reading.time, *worse, episode, alarm);
  }

  void judge(Timestamp time, const Comparison& found, Episode& episode, std::string_view alarm) {
    if (!episode.begins(time, found.excess())) return;
    alarms_.add({time, std::string(alarm), found.value, found.limit,
                 fmt::format("{} {:g} {}, {} {:g}", found.what, found.value, found.unit,
                             found.side == Side::kAbove ? "above" : "below", found.limit)});
  }

  void emit_alarms(Context& context) {
    if (alarms_.rows() > 0) context.emit(alarms_.finish());
  }

  const Range bpm_;
  const Range systolic_;
  const Range diastolic_;
  const Duration max_pause_;
  const Duration max_gap_;
  const double max_red_change_;  // A share.

  std::multiset<Observation> waiting_;  // For the watermark.
  Timestamp newest_beat_ = kNoWatermark;
  Timestamp newest_vital_ = kNoWatermark;  // Of any row but a face's.
  bool beats_ended_ = false;
  bool pressure_open_ = false;  // It has brought a row, and not ended.
  std::optional<Timestamp> vitals_ended_at_;
  Silence silence_{max_pause_, max_gap_};
  std::vector<Timestamp> recent_beats_;
  Episode tachycardia_;
  Episode bradycardia_;
  Episode high_pressure_;
  Episode low_pressure_;
  std::vector<double> reds_;
  Timestamp last_face_ = kNoWatermark;  // The second of the last of them.
  Episode pale_;
  Episode flushed_;
  BatchBuilder alarms_{alarm_schema()};  // Empty between steps.
};

}  // namespace
}  // namespace bennu::health

BOOST_CLASS_VERSION(bennu::health::Analyser, 1)

void bennu::health::add_analyser(Registry& registry) { registry.add<Analyser>(); }
