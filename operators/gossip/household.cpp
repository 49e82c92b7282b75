#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "operators/api/pacer.hpp"
#include "operators/gossip/operators.hpp"
#include "operators/io/record_reader.hpp"

// gossip.household: one household's meter, from a table with a row for each, or made up.
namespace bennu::gossip {
namespace {

constexpr std::string_view kHistoryPort = "history";
constexpr std::size_t kMadeUpPerDay = 48;

using Readings = std::vector<std::optional<double>>;

// A base load, a morning and an evening at the household's own hours, and now and then an appliance.
Readings made_up(std::size_t household, std::size_t count) {
  Random random(Random(household).next());
  const auto between = [&random](double low, double high) { return low + (high - low) * random.fraction(); };
  const double size = between(0.4, 1.6);
  const double morning = between(6, 9);
  const double evening = between(17.5, 21);
  Readings readings;
  for (std::size_t step = 0; step < count; ++step) {
    const double hour = 24.0 * static_cast<double>(step % kMadeUpPerDay) / kMadeUpPerDay;
    const auto peak = [hour](double at, double width) { return std::max(0.0, 1 - std::abs(hour - at) / width); };
    const double usual = (0.15 + 0.4 * peak(morning, 2) + 0.7 * peak(evening, 3.5)) * between(0.7, 1.3);
    const double appliance = random.chance(0.06) ? between(0.3, 1.2) : 0;
    readings.emplace_back(std::round(1000 * (size * usual + appliance)) / 1000);
  }
  return readings;
}

// A table whose first column names the household, and whose others are its readings in order.
class MeterTable {
 public:
  explicit MeterTable(const std::string& path)
      // With `step`, the reader asks for no column of times.
      : path_(path),
        options_(Params(ReadOptions::declared(), {{"path", path}, {"step", "1s"}})),
        layout_(find_layout(path, options_)) {}

  // Households beyond the last row start from the first again, with the next `count` readings.
  Readings read(std::size_t household, std::size_t count) const {
    std::size_t rows = 0;
    if (std::optional<Readings> readings = read_row(household, 0, count, rows)) return *readings;
    if (rows == 0) refuse(0, "the table has no rows", "Write a header, and below it a line for each household.");
    const std::size_t households = rows;
    return read_row(household % households, household / households * count, count, rows).value_or(Readings());
  }

 private:
  [[noreturn]] void refuse(std::uint64_t line, std::string cause, std::string fix = "") const {
    throw UsageError(Problem{
        .file = path_, .line = static_cast<std::uint32_t>(line), .cause = std::move(cause), .fix = std::move(fix)});
  }

  // If there is no such row, `rows` is left at how many there are.
  std::optional<Readings> read_row(std::size_t wanted, std::size_t first, std::size_t count, std::size_t& rows) const {
    RecordReader reader(layout_, options_, 64 * kKiB);
    for (rows = 0; reader.next();) {
      if ((reader.problem().empty() && is_all_words(reader.cells())) || rows++ < wanted) continue;
      const std::uint64_t line = reader.lines().line();
      if (!reader.problem().empty()) refuse(line, reader.problem());
      const std::span<const Cell> cells = std::span(reader.cells()).subspan(1);
      if (cells.size() < first + count) {
        refuse(line,
               fmt::format("the row has {} readings after its first field, and {} are needed", cells.size(),
                           first + count),
               first == 0 ? "Give each household one row, with a column for each reading."
                          : "There are more nodes than households, and too few readings to share. Use fewer nodes.");
      }
      return numbers_in(cells.subspan(first, count), decimal_of(cells), line);
    }
    return std::nullopt;
  }

  // Such as a row of units.
  static bool is_all_words(std::span<const Cell> cells) {
    const auto is_word = [](const Cell& cell) {
      return read_number(cell.text, Decimal::kEither).kind == Number::Kind::kNone;
    };
    const auto is_gap = [](const Cell& cell) { return stands_for_missing(cell.text); };
    return !cells.empty() && std::ranges::all_of(cells.subspan(1), is_word) &&
           !std::ranges::all_of(cells.subspan(1), is_gap);
  }

  // A comma in a number is a decimal one, unless the row shows that it cannot be.
  static Decimal decimal_of(std::span<const Cell> cells) {
    const auto fits = [cells](Decimal decimal) {
      return std::ranges::count_if(cells,
                                   [decimal](const Cell& cell) { return read_number(cell.text, decimal).valid(); });
    };
    return fits(Decimal::kComma) > fits(Decimal::kPlain) ? Decimal::kComma : Decimal::kPlain;
  }

  Readings numbers_in(std::span<const Cell> cells, Decimal decimal, std::uint64_t line) const {
    Readings readings;
    for (const Cell& cell : cells) {
      const Number number = read_number(cell.text, decimal);
      if (!number.valid() && !stands_for_missing(cell.text)) {
        refuse(line, fmt::format("{} in the column {} is no number", in_quotes(cell.text), in_quotes(cell.key)));
      }
      readings.push_back(number.valid() ? std::optional(number.real) : std::nullopt);
    }
    return readings;
  }

  std::string path_;
  ReadOptions options_;
  Layout layout_;
};

// Its first step puts out the history, and each further one a reading.
class Household final : public Stateful<Household, Source> {
 public:
  explicit Household(const Params& params)
      : path_(params.has("path") ? params.text("path") : ""),
        household_(static_cast<std::size_t>(params.integer("household"))),
        combine_(static_cast<std::size_t>(params.integer("combine"))),
        intervals_(static_cast<std::size_t>(params.integer("intervals"))),
        history_(static_cast<std::size_t>(params.integer("history"))),
        interval_(params.duration("interval")),
        start_after_(params.duration("start_after")) {}

  std::optional<Schema> describe(const InputSchemas& /*inputs*/) const override { return schema(); }

  void begin(Beginning /*why*/) override {
    const std::size_t count = std::max(intervals_, history_);
    if (path_.empty()) {
      readings_ = made_up(household_, count);
      return;
    }
    const Readings parts = MeterTable(path_).read(household_, count * combine_);
    readings_.assign(parts.size() / combine_, 0.0);
    for (std::size_t part = 0; part < parts.size(); ++part) {
      std::optional<double>& sum = readings_[part / combine_];
      sum = sum && parts[part] ? std::optional(*sum + *parts[part]) : std::nullopt;
    }
  }

  Poll poll(Instant now) override {
    const Duration due = steps_ == 0 ? Duration() : start_after_ + time_of(steps_ - 1).time_since_epoch();
    if (pacer_.reached(now, due) < due) return {.again_at = pacer_.due_at(due)};
    return {.reading = Bytes()};
  }

  void on_reading(std::string_view /*reading*/, Context& context) override {
    if (steps_ == 0) {
      context.emit(kHistoryPort, rows(0, history_));
    } else {
      context.emit(rows(steps_ - 1, steps_));
      context.advance_watermark(time_of(steps_ - 1));
    }
    if (steps_++ >= intervals_) context.finish();
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(readings_, steps_); }

 private:
  static Schema schema() { return Schema({{std::string(kTimestampColumn), Type::kTimestamp}, {"kwh", Type::kDouble}}); }

  Timestamp time_of(std::size_t reading) const { return Timestamp(interval_ * static_cast<std::int64_t>(reading)); }

  Batch rows(std::size_t first, std::size_t end) const {
    BatchBuilder builder(schema());
    for (std::size_t at = first; at < std::min(end, readings_.size()); ++at) {
      builder.add({time_of(at), readings_[at] ? Value(*readings_[at]) : Value()});
    }
    return builder.finish();
  }

  std::string path_;
  std::size_t household_;
  std::size_t combine_;
  std::size_t intervals_;
  std::size_t history_;
  Duration interval_;
  Duration start_after_;
  Pacer pacer_{1};

  Readings readings_;
  std::size_t steps_ = 0;
};

std::vector<Example> examples() {
  return {{.with = {{"household", "3"}, {"intervals", "6"}}},
          {.with = {{"path", "meters.csv"}, {"household", "1"}, {"combine", "2"}, {"intervals", "2"}, {"history", "2"}},
           .files = {{"meters.csv", "id,a,b,c,d\nx,1,2,3,4\ny,0.5,0.25,,1\n"}}}};
}

}  // namespace

OperatorSpec household_spec() {
  using enum ParamKind;
  const auto count = [](std::string_view name, std::string_view help, std::string_view initial, double min,
                        double max) {
    return ParamSpec{.name = name, .kind = kInteger, .help = help, .initial = initial, .min = min, .max = max};
  };
  const auto span = [](std::string_view name, std::string_view help, std::string_view initial, double min) {
    return ParamSpec{
        .name = name, .kind = kDuration, .help = help, .initial = initial, .min = min, .max = 366 * 86'400};
  };
  return {
      .type = "gossip.household",
      .help = "Plays one household's meter as the column `kwh`, from a table or made up.",
      .role = Role::kSource,
      .params =
          {{.name = "path", .kind = kPath, .help = "A table with a row for each household: its id, then its readings."},
           count("household", "The row, from 0. Past the last, the rows repeat with their later readings.", "0", 0,
                 1e6),
           count("combine", "So many of the table's readings are added up to one.", "1", 1, 1000),
           count("intervals", "How many readings it plays.", "48", 1, 100'000),
           count("history", "So many of its first readings go to `history` at once, for training.", "48", 0, 100'000),
           span("interval", "Between readings, by the clock and in event time from 1970.", "30m", 1e-3),
           span("start_after", "The wait for the first.", "0s", 0)},
      .outputs = {kOutPort, kHistoryPort},
      .local = true,
      .examples = examples,
      .create = [](const Params& params) { return std::make_unique<Household>(params); }};
}

}  // namespace bennu::gossip
