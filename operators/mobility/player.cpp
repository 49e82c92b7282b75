#include "operators/mobility/player.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <unordered_map>

#include "operators/io/text.hpp"
#include "operators/stream/keys.hpp"

namespace bennu::mobility {
namespace {

// While it has no row, a device's watermark moves so often in a whole recording.
constexpr int kTicks = 200;
// A fast replay gathers the rows of this time into one batch.
constexpr Duration kRest = 100ms;

// The time to play up to, or nothing for the end.
using Reading = std::optional<Timestamp>;

Timestamp time_of(const std::vector<Value>& row) { return std::get<Timestamp>(row.front()); }

std::string_view text_of(const RecordReader& reader, const ColumnPlan& column) {
  const auto cell = std::ranges::find(reader.cells(), column.key, &Cell::key);
  return cell == reader.cells().end() ? "" : cell->text;
}

ParamSpec whole(std::string_view name, std::string_view help, std::string_view initial, double min) {
  return {.name = name, .kind = ParamKind::kInteger, .help = help, .initial = initial, .min = min, .max = 1e9};
}

ParamSpec span(std::string_view name, std::string_view help, std::string_view initial) {
  ParamSpec spec = stream::span_param(name, help);
  spec.initial = initial;
  return spec;
}

}  // namespace

OperatorSpec Player::declare(OperatorSpec spec, std::string_view id_column) {
  using enum ParamKind;
  const std::vector<ParamSpec> common{
      {.name = "path",
       .kind = kPath,
       .help =
           "A table of all devices' rows, in any order; of a folder, the largest file. Without it, rows are made up."},
      whole("device", "Which device it is, from 0: `${index}`.", "0", 0),
      whole("devices", "How many there are.", "1", 1),
      {.name = "speed", .kind = kSpeed, .help = "1 is real time. Without it and `replay_in`, as fast as possible."},
      span("replay_in", "Plays the whole recording in this time, unless `speed` is set.", ""),
      span("duration", "Of made-up rows, which start in 1970.", "2d"),
      span("every", "The time between made-up readings.", "1m"),
      whole("seed", "Of made-up rows.", "1", 0),
      {.name = "time", .kind = kColumn, .help = "The file's column of times.", .initial = kTimestampColumn},
      {.name = "id", .kind = kColumn, .help = "The file's column that tells devices apart.", .initial = id_column}};
  spec.params.insert(spec.params.begin(), common.begin(), common.end());
  spec.role = Role::kSource;
  spec.local = true;
  return spec;
}

Player::Player(const Params& params, Schema schema, bool deals)
    : schema_(std::move(schema)),
      deals_(deals),
      path_(params.has("path") ? params.text("path") : ""),
      time_column_(params.text("time")),
      columns_{{"id", params.text("id")}},
      device_(static_cast<std::uint64_t>(params.integer("device"))),
      devices_(static_cast<std::uint64_t>(params.integer("devices"))),
      seed_(static_cast<std::uint64_t>(params.integer("seed"))),
      every_(params.duration("every")),
      duration_(params.duration("duration")) {
  for (const Field& field : std::span(schema_.fields()).subspan(1))
    columns_.emplace_back(field.name, params.text(field.name));
  if (params.has("speed")) speed_ = params.number("speed");
  if (params.has("replay_in")) replay_in_ = params.duration("replay_in");
  if (device_ >= devices_) throw UsageError(Problem{.key = "device", .cause = "it is not below `devices`"});
  if (static_cast<std::uint64_t>(duration_ / every_) > Recording::kMaxRows) {
    throw UsageError(
        Problem{.key = "duration", .cause = fmt::format("it has more than {} readings", Recording::kMaxRows)});
  }
}

std::string Player::chosen_file() const {
  namespace fs = std::filesystem;
  std::error_code error;
  if (fs::is_regular_file(path_, error)) return path_;
  std::pair<std::uintmax_t, std::string> largest;
  for (const fs::directory_entry& entry : fs::directory_iterator(path_, error)) {
    if (entry.is_regular_file()) largest = std::max(largest, {entry.file_size(), entry.path().string()});
  }
  if (largest.second.empty())
    throw UsageError(Problem{.key = "path", .cause = "there is no file at " + in_quotes(path_)});
  return largest.second;
}

ReadOptions Player::read_options(const std::string& file) const {
  return ReadOptions(Params(ReadOptions::declared(), {{"path", file}, {"time", time_column_}}));
}

void Player::begin(Beginning /*why*/) {
  if (path_.empty()) return;
  const std::string file = chosen_file();
  survey_ = survey_files({file}, read_options(file));
  if (survey_.columns.empty()) throw UsageError(Problem{.key = "path", .cause = in_quotes(file) + " has no rows"});
  for (const auto& [parameter, name] : columns_) column_for(parameter, name);
  // These quote a raw value, which must not reach a log. The player sets its columns' types itself.
  std::erase_if(survey_.warnings,
                [](const std::string& warning) { return warning.find("is read as text") != std::string::npos; });
}

const ColumnPlan& Player::column_for(const std::string& parameter, const std::string& name) const {
  Names known;
  for (const ColumnPlan& column : survey_.columns) {
    if (column.from != ColumnPlan::From::kCell) continue;
    if (same_ignoring_case(column.key, name)) return column;
    known.push_back(column.key);
  }
  throw UsageError(Problem{.file = survey_.files.front().file.path,
                           .key = parameter,
                           .cause = "there is no column " + in_quotes(name),
                           .fix = suggest(name, known)});
}

// Returns what is wrong, without the values.
std::string Player::read_values(const RecordReader& reader, std::span<const ColumnPlan* const> columns,
                                std::vector<Value>& row) const {
  for (const ColumnPlan* column : columns) {
    const std::string_view text = text_of(reader, *column);
    if (text.empty()) return "it has no " + in_quotes(column->key);
    if (schema_[row.size()].type == Type::kText) {
      row.emplace_back(std::string(text));
      continue;
    }
    const Number number = read_number(text, column->decimal);
    if (!number.valid()) return fmt::format("its {} is not a number", in_quotes(column->key));
    row.emplace_back(number.real);
  }
  return fault_of(row);
}

Recording Player::read_file() const {
  const Layout& layout = survey_.files.at(0);
  ReadOptions options = read_options(layout.file.path);
  options.times.set_order(survey_.date_order);
  std::vector<const ColumnPlan*> columns;
  for (const auto& [parameter, name] : columns_) columns.push_back(&column_for(parameter, name));

  Recording recording{.start = Timestamp::max(), .end = Timestamp::min()};
  std::unordered_map<std::string, std::uint64_t> numbers;  // Of the ids, in the order of their first rows.
  for (RecordReader reader(layout, options, 256 * kKiB); reader.next();) {
    const auto note = [&](const std::string& fault) {
      recording.faults.push_back(fmt::format("{}:{}: {}", layout.file.path, reader.lines().line(), fault));
    };
    if (std::max({recording.rows.size(), recording.faults.size(), numbers.size()}) > Recording::kMaxRows) {
      throw Error(fmt::format("{} has more than {} rows for one device", in_quotes(path_), Recording::kMaxRows));
    }
    const std::optional<Timestamp> time = options.times.read(reader.time_text().value_or(""));
    const std::string_view id = time ? text_of(reader, *columns.front()) : "";
    if (id.empty()) {
      // It is nobody's, so one device reports it for all.
      if (device_ == 0) note(reader.problem().empty() ? "it has no valid time, or no id" : reader.problem());
      continue;
    }
    recording.start = std::min(recording.start, *time);
    recording.end = std::max(recording.end, *time);
    const std::uint64_t number = numbers.try_emplace(std::string(id), numbers.size()).first->second;
    if ((deals_ ? number % devices_ : number) != device_) continue;
    std::vector<Value> row{*time};
    if (const std::string fault = read_values(reader, std::span(columns).subspan(1), row); !fault.empty()) {
      note(fault);
    } else {
      recording.rows.push_back(std::move(row));
    }
  }
  if (numbers.empty()) throw Error(in_quotes(layout.file.path) + " has no row with a time and an id");
  if (device_ == 0) recording.warnings = survey_.warnings;
  if (device_ == 0 && !deals_ && numbers.size() > devices_) {
    recording.warnings.push_back(fmt::format("{} has the rows of {} devices, of which only the first {} are played",
                                             layout.file.path, numbers.size(), devices_));
  }
  return recording;
}

const Recording& Player::recording() {
  if (recording_) return *recording_;
  if (path_.empty()) {
    recording_ = Recording{.end = Timestamp(duration_ - 1us)};
    make_up(*recording_);
  } else {
    recording_ = read_file();
  }
  std::ranges::stable_sort(recording_->rows, {}, time_of);
  return *recording_;
}

std::size_t Player::rows_until(std::optional<Timestamp> time) {
  const auto& rows = recording().rows;
  return time ? static_cast<std::size_t>(std::ranges::upper_bound(rows, *time, {}, time_of) - rows.begin()) : 0;
}

Poll Player::poll(Instant now) {
  const Recording& whole = recording();
  const Duration length = whole.end - whole.start;
  if (played_ >= whole.end) return {.reading = encode(Reading())};
  if (!pacer_) {
    const double fitting = replay_in_
                               ? static_cast<double>(length.count() + 1) / static_cast<double>(replay_in_->count())
                               : std::numeric_limits<double>::infinity();
    pacer_.emplace(speed_.value_or(fitting));
  }
  const std::size_t next = rows_until(played_);
  Timestamp due = played_ ? std::min(*played_ + length / kTicks + 1us, whole.end) : whole.start;
  if (next < whole.rows.size()) due = std::min(due, time_of(whole.rows[next]));
  const Timestamp reached(pacer_->reached(now, due.time_since_epoch()));
  if (reached != Timestamp::max() && (reached < due || now < rests_until_)) {
    return {.again_at = std::max(rests_until_, pacer_->due_at(due.time_since_epoch()))};
  }
  // The first reading and the last rows are steps of their own, so that receivers see both ends as watermarks.
  Timestamp until = played_ ? std::min(reached, whole.end) : whole.start;
  if (next + kBatchRows < whole.rows.size()) until = std::min(until, time_of(whole.rows[next + kBatchRows - 1]));
  rests_until_ = until == reached ? now + kRest : now;
  return {.reading = encode(Reading(until))};
}

void Player::on_reading(std::string_view reading, Context& context) {
  const auto until = decode<Reading>(reading);
  if (!until) {
    context.finish();
    return;
  }
  const Recording& whole = recording();
  if (!played_) {
    for (const std::string& warning : whole.warnings) context.warn(warning);
    BatchBuilder faults(Schema({schema_[0], {std::string(kReasonColumn), Type::kText}}));
    for (const std::string& fault : whole.faults) faults.add({whole.start, fault});
    context.emit(kRejectedPort, faults.finish());
  }
  BatchBuilder rows(schema_);
  for (std::size_t row = rows_until(played_), end = rows_until(until); row < end; ++row) rows.add(whole.rows[row]);
  context.emit(rows.finish());
  played_ = until;
  context.advance_watermark(*until);
}

}  // namespace bennu::mobility
