#include <fmt/core.h>

#include <algorithm>

#include "base/vectorised.hpp"
#include "operators/stream/held_rows.hpp"
#include "operators/stream/keys.hpp"
#include "operators/stream/operators.hpp"
#include "operators/stream/panes.hpp"
#include "operators/stream/window_grid.hpp"
#include "operators/stream/window_rows.hpp"
#include "operators/stream/zone_days.hpp"

namespace bennu::stream {
namespace {

constexpr std::int64_t kMaxOverlap = 10'000;

// How many of the first times lie in [from, to). It looks at a block at once, as most lie in the same pane.
std::size_t leading_within(std::span<const std::int64_t> times, Timestamp from, Timestamp to) {
  const auto outside = [low = from.time_since_epoch().count(), high = to.time_since_epoch().count()](
                           std::int64_t time) { return std::uint64_t{time < low} | std::uint64_t{time >= high}; };
  return vectorised([times, outside] {
    constexpr std::size_t kBlock = 32;
    std::size_t count = 0;
    for (; count + kBlock <= times.size(); count += kBlock) {
      std::uint64_t any = 0;
      for (std::size_t row = 0; row < kBlock; ++row) any |= outside(times[count + row]);
      if (any != 0) break;
    }
    while (count < times.size() && outside(times[count]) == 0) ++count;
    return count;
  });
}

class Window final : public Stateful<Window> {
 public:
  static OperatorSpec spec() {
    std::vector<ParamSpec> params = Aggregation::params(
        {span_param("size", "How long a window is; with `gap` or `count`, how long at most."),
         span_param("slide", "From the start of one window to that of the next; `size` if absent."),
         {.name = "zone",
          .help = "For windows of whole days, whose midnight counts: Europe/Zurich, or +01:00. UTC if absent."},
         span_param("gap", "For sessions: a key's window ends once it has had no row for this long."),
         {.name = "count",
          .kind = ParamKind::kInteger,
          .help = "A key's window ends with this many rows.",
          .unit = "rows",
          .min = 1}});
    params.push_back(HeldRows::max_rows_param());
    params.back().help = "With `gap` or `count`: how many rows may wait for the watermark. Further ones are rejected.";
    return {.type = "window",
            .help = "Puts out a row of aggregates for each key and window of event time, once the window has closed.",
            .params = std::move(params),
            .key_param = "by",
            .uses_watermarks = true,
            .tunable = {"max_keys", "max_rows"},
            .rescales = true,
            .examples = examples,
            .create = create};
  }

  explicit Window(const Params& params)
      : grid_{params.duration("size"), params.duration(params.has("slide") ? "slide" : "size")},
        aggregation_(params),
        panes_(aggregation_) {
    if ((grid_.size - 1us) / grid_.slide >= kMaxOverlap) {
      throw UsageError({.key = "slide",
                        .cause = fmt::format("a row would be in more than {} windows", kMaxOverlap),
                        .fix = "Use a longer slide or a shorter size."});
    }
    if (params.has("zone")) zone_.emplace(params.text("zone"));
    if (zone_ && (grid_.size % 24h != 0us || grid_.slide % 24h != 0us)) {
      throw UsageError({.key = "zone",
                        .cause = "it needs a size and a slide of whole days",
                        .fix = "Use `size: 1d`, or remove `zone`."});
    }
    check_window_columns(aggregation_);
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    return describe_windows(aggregation_, inputs);
  }

  void on_batch(const Batch& rows, Context& context) override {
    Step step{rows.rows(), aggregation_.read(rows, context), KeyReader(rows, aggregation_.by()),
              Selection(rows.rows())};
    if (step.input.retyped) panes_.retype();
    step.times = event_times(rows, step.input.faults);
    for_sound_ranges(step.input.faults, step.rows, [&](std::size_t first, std::size_t end) {
      while (first < end) first += add_to_one_pane(step, first, end);
    });
    if (!step.late.empty()) context.emit(kLatePort, rows.select(step.late));
    step.input.faults.reject(rows, context);
  }

  void on_watermark(Timestamp watermark, Context& context) override {
    close_before(grid_.first_ending_after(on_grid(within_reach(watermark))), context);
  }

  void on_end(Context& context) override { on_watermark(Timestamp::max(), context); }

  Timestamp output_watermark(Timestamp input) const override {
    return open_from_ == kNoWatermark ? kNoWatermark : std::min(input, in_utc(open_from_));
  }

  void absorb(Operator& earlier, KeyGroupSet /*groups*/) override {
    auto& other = dynamic_cast<Window&>(earlier);
    aggregation_.absorb(other.aggregation_);
    panes_.absorb(other.panes_);
    open_from_ = std::exchange(has_absorbed_, true) ? std::min(open_from_, other.open_from_) : other.open_from_;
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(aggregation_, open_from_); }

 private:
  // One batch on its way into the panes.
  struct Step {
    std::size_t rows;
    Aggregation::Input input;
    KeyReader keys;
    Selection slots;
    std::span<const std::int64_t> times;
    Selection late;
  };

  static std::unique_ptr<Operator> create(const Params& params) {
    if (params.has("gap") || params.has("count")) return make_row_window(params);
    if (params.has("size")) return std::make_unique<Window>(params);
    throw UsageError(
        {.key = "size", .cause = "it is required", .fix = "Set `size`, or `gap` for sessions, or `count`."});
  }

  static std::vector<Example> examples() {
    const std::map<std::string, Batch> inputs = {{std::string(kInPort), example_readings()}};
    const NamedTexts compute = example_aggregates();
    return {{.with = {{"size", "5s"}, {"by", Names{"sensor", "zone"}}, {"compute", compute}}, .inputs = inputs},
            {.with = {{"size", "5s"}, {"slide", "2s"}, {"by", "zone"}, {"compute", compute}}, .inputs = inputs},
            {.with = {{"size", "1s"}, {"slide", "3s"}, {"compute", compute}}, .inputs = inputs},
            {.with = {{"size", "1d"}, {"zone", "Europe/London"}, {"compute", compute}}, .inputs = inputs},
            {.with = {{"gap", "1s"}, {"size", "4s"}, {"by", "sensor"}, {"compute", compute}}, .inputs = inputs},
            {.with = {{"count", "7"}, {"by", "zone"}, {"compute", compute}}, .inputs = inputs}};
  }

  PartedState* keyed_state() override { return &panes_; }

  // With a zone, the grid counts that zone's days as if each had 24 hours.
  Timestamp on_grid(Timestamp time) const { return zone_ ? zone_->day_of(time) : time; }
  Timestamp in_utc(Timestamp on_grid) const { return zone_ ? zone_->start_of(on_grid) : on_grid; }

  // Deals with row `first`, and with those after it that lie in the same pane. Returns how many that were.
  std::size_t add_to_one_pane(Step& step, std::size_t first, std::size_t end) {
    const Timestamp stamp{Duration(step.times[first])};
    if (stamp < kEarliest || stamp >= kLatest) {
      step.input.faults.add(step.rows, first, time_out_of_range());
      return 1;
    }
    const Timestamp time = on_grid(stamp);
    const WindowGrid::Pane pane = grid_.pane_of(time);
    const std::size_t count =
        leading_within(step.times.subspan(first, end - first), std::max(in_utc(pane.start), kEarliest),
                       std::min(in_utc(pane.end), kLatest));
    const Timestamp first_window = grid_.first_ending_after(time);
    if (first_window > time) return count;
    if (first_window < open_from_) {
      for (std::size_t row = first; row < first + count; ++row) step.late.push_back(static_cast<std::uint32_t>(row));
      return count;
    }
    for (std::size_t row = first; row < first + count; ++row) {
      const auto slots = std::span(step.slots).first(first + count - row);
      row += panes_.add(pane.start, step.keys, step.input.arguments, row, slots, step.times.data());
      if (row < first + count) step.input.faults.add(step.rows, row, aggregation_.too_many_keys());
    }
    return count;
  }

  void close_before(Timestamp still_open, Context& context) {
    if (still_open <= open_from_) return;
    WindowRows out(aggregation_, context);
    while (!panes_.by_start().empty()) {
      const Timestamp start = std::max(open_from_, grid_.first_ending_after(panes_.by_start().begin()->first));
      if (start >= still_open) break;
      put_window(start, out);
      open_from_ = start + grid_.slide;
      panes_.drop_before(open_from_);
    }
    open_from_ = still_open;
    out.flush();
  }

  // The window holds the first pane, and perhaps more.
  void put_window(Timestamp start, WindowRows& out) const {
    auto pane = panes_.by_start().begin();
    const auto end = panes_.by_start().lower_bound(start + grid_.size);
    if (std::next(pane) == end) {
      out.add(in_utc(start), pane->second);
      return;
    }
    AggregateTable whole(aggregation_, pane->second.keys().size());
    for (; pane != end; ++pane) whole.merge(pane->second);
    out.add(in_utc(start), whole);
  }

  WindowGrid grid_;
  std::optional<ZoneDays> zone_;
  Aggregation aggregation_;
  Panes panes_;
  Timestamp open_from_ = kNoWatermark;  // The start of the first window that has not closed.
  bool has_absorbed_ = false;
};

}  // namespace

void add_window(Registry& registry) { registry.add(Window::spec()); }

}  // namespace bennu::stream
