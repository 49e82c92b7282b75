#include <algorithm>
#include <array>

#include "operators/stream/expiring_state.hpp"
#include "operators/stream/held_rows.hpp"
#include "operators/stream/kept_columns.hpp"
#include "operators/stream/matching.hpp"
#include "operators/stream/operators.hpp"

namespace bennu::stream {
namespace {

constexpr std::string_view kLeftPort = "left";
constexpr std::string_view kRightPort = "right";
constexpr std::string_view kPrefix = "right_";

// The times of the right rows that match a left row.
class Range {
 public:
  explicit Range(const Params& params) : as_of_(params.flag("as_of")) {
    if (params.has("window")) window_ = {params.duration("window"), params.duration("window")};
    if (params.has("within")) within_ = params.duration("within");
    if (window_ && (within_ || as_of_)) {
      throw UsageError({.key = "window", .cause = "it cannot go with `within` or `as_of`", .fix = "Remove one."});
    }
    if (!window_ && !within_ && !as_of_) {
      throw UsageError("nothing says which times match", "Set `within`, `window` or `as_of: true`.");
    }
  }

  bool latest_only() const { return as_of_; }

  Timestamp first(Timestamp left) const {
    if (window_) return window_->start_at_or_before(left);
    return within_ ? left - *within_ : kEarliest;
  }

  Timestamp last(Timestamp left) const {
    if (window_) return first(left) + window_->size - 1us;
    return as_of_ ? left : left + within_.value_or(0us);
  }

  // The time of the oldest left row for which a match can still come.
  Timestamp oldest_open(Timestamp watermark) const { return as_of_ ? watermark : first(watermark); }

 private:
  bool as_of_;
  std::optional<WindowGrid> window_;
  std::optional<Duration> within_;
};

// A left row waits until all its matches are known, so the order of arrival cannot matter.
class Join final : public Stateful<Join> {
 public:
  static OperatorSpec spec() {
    using enum ParamKind;
    ParamSpec within = span_param("within", "Rows match if their times are at most this far apart.");
    within.min = 0;
    return {.type = "join",
            .help = "Adds to each row of `left` the columns of each row of `right` that matches in key and time.",
            .params = {Keys::by_param(),
                       within,
                       span_param("window", "Rows match if they are in the same tumbling window of this size."),
                       {.name = "as_of",
                        .kind = kFlag,
                        .help = "Only the latest right row at or before the left row's time matches.",
                        .initial = "false"},
                       kind_param("inner"),
                       {.name = "columns", .kind = kColumns, .help = "The right columns to add; all if absent."},
                       {.name = "max_matches",
                        .kind = kInteger,
                        .help = "A left row with more matches is rejected.",
                        .initial = "10000",
                        .min = 1,
                        .max = 1e9},
                       Keys::max_keys_param(),
                       HeldRows::max_rows_param()},
            .inputs = {kLeftPort, kRightPort},
            .key_param = "by",
            .uses_watermarks = true,
            .tunable = {"kind", "max_matches", "max_keys", "max_rows"},
            .rescales = true,
            .examples = examples};
  }

  explicit Join(const Params& params)
      : keys_(params),
        range_(params),
        keeps_unmatched_(params.text("kind") == "left"),
        wanted_(params.names("columns")),
        max_matches_(static_cast<std::size_t>(params.integer("max_matches"))),
        max_kept_(static_cast<std::uint64_t>(params.integer("max_rows"))),
        too_many_matches_(fmt::format("the row has more than {} matches (max_matches)", max_matches_)),
        too_many_kept_(fmt::format("more than {} right rows may still match (max_rows)", max_kept_)),
        left_(params),
        right_(params),
        columns_(wanted_, keys_.by()) {}

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    const std::optional<Schema> left = keys_.check(inputs, kLeftPort);
    const std::optional<Schema> right = keys_.check(inputs, kRightPort);
    if (!right) return std::nullopt;
    KeptColumns columns(wanted_, keys_.by());
    columns.admit(*right);
    if (!left) return std::nullopt;
    check_matchable(keys_.by(), *left, *right);
    return columns.beside(*left, kPrefix);
  }

  void on_batch(const Batch& rows, Context& context) override {
    key_types_.watch(keys_.read(rows, context), keys_.by(), &context);
    if (context.input() == kLeftPort) {
      left_.add(rows, context);
      return;
    }
    for (const std::string& name : wanted_) {
      if (rows.find(name) == nullptr) expr::warn_of_column(name, rows.schema(), "columns", context);
    }
    expr::Faults faults;
    columns_.admit(rows, faults);
    right_.add(rows, context, std::move(faults));
  }

  void on_watermark(Timestamp watermark, Context& context) override {
    const Timestamp open = range_.oldest_open(within_reach(watermark));
    right_.release(within_reach(watermark) - 1us, [&](const Batch& rows) { keep(rows, context); });
    left_.release(open - 1us, [&](const Batch& rows) { match(rows, context); });
    forget_before(range_.first(open));
  }

  void on_end(Context& context) override { on_watermark(Timestamp::max(), context); }

  Timestamp output_watermark(Timestamp input) const override {
    return std::min(input, range_.oldest_open(within_reach(input)));
  }

  void absorb(Operator& earlier, KeyGroupSet groups) override {
    auto& other = dynamic_cast<Join&>(earlier);
    left_.absorb(other.left_, keys_.by(), groups);
    right_.absorb(other.right_, keys_.by(), groups);
    partners_.absorb(other.partners_, [this, place = columns_.absorb(other.columns_)](auto& partners) {
      for (auto& [time, row] : partners) place(row);
      kept_rows_ += partners.size();
    });
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(left_, right_, columns_, key_types_, kept_rows_); }

 private:
  using Partner = std::pair<Timestamp, KeptRow>;
  using Partners = std::vector<Partner>;  // In the order of their times, and never empty.

  static std::vector<Example> examples() {
    const Batch left = example_readings();
    const Batch right = left.select(std::to_array<std::uint32_t>({0, 1, 9, 10, 11, 40, 41, 77, 90, 91, 92, 150, 198}));
    const std::map<std::string, Batch> inputs = {{std::string(kLeftPort), left}, {std::string(kRightPort), right}};
    return {{.with = {{"by", "sensor"}, {"within", "2s"}, {"max_matches", "1"}}, .inputs = inputs},
            {.with = {{"window", "3s"}, {"kind", "left"}, {"columns", "temp"}}, .inputs = inputs},
            {.with = {{"by", "zone"}, {"as_of", "true"}}, .inputs = inputs},
            {.with = {{"as_of", "true"}, {"within", "1s"}, {"kind", "left"}}, .inputs = inputs}};
  }

  PartedState* keyed_state() override { return &partners_; }

  // As in SQL, a missing key matches nothing.
  void keep(const Batch& rows, Context& context) {
    KeyReader keys(rows, keys_.by());
    const std::vector<const Column*> columns = columns_.find_in(rows);
    const Times times(rows);
    expr::Faults faults;
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      if (missing_in_key(keys, row) > 0) continue;
      const std::string_view key = keys.key(row);
      const Partners* known = partners_.find(key);
      if (known == nullptr && partners_.size() >= keys_.most()) {
        faults.add(rows.rows(), row, keys_.too_many());
      } else if (kept_rows_ >= max_kept_) {
        faults.add(rows.rows(), row, too_many_kept_);
      } else {
        // A key is due when its oldest row is of no more use, which for `as_of` is as soon as there is a newer one.
        Timestamp due = times[row];
        if (known != nullptr) due = range_.latest_only() ? Timestamp::min() : known->front().first;
        partners_.renew(key, due).emplace_back(times[row], KeptColumns::row_of(columns, row));
        ++kept_rows_;
      }
    }
    faults.reject(rows, context);
  }

  std::span<const Partner> partners_of(std::string_view key, Timestamp time) const {
    const Partners* known = partners_.find(key);
    if (known == nullptr) return {};
    const std::span<const Partner> found(std::ranges::lower_bound(*known, range_.first(time), {}, &Partner::first),
                                         std::ranges::upper_bound(*known, range_.last(time), {}, &Partner::first));
    return range_.latest_only() && !found.empty() ? found.last(1) : found;
  }

  void match(const Batch& rows, Context& context) const {
    KeyReader keys(rows, keys_.by());
    const Times times(rows);
    expr::Faults faults;
    Selection lefts;
    std::vector<const KeptRow*> rights;
    const auto flush = [&] {
      if (!lefts.empty()) context.emit(columns_.beside(rows.select(lefts), rights, kPrefix));
      lefts.clear();
      rights.clear();
    };
    for (std::uint32_t row = 0; row < rows.rows(); ++row) {
      const std::span<const Partner> found = partners_of(keys.key(row), times[row]);
      if (found.size() > max_matches_) {
        faults.add(rows.rows(), row, too_many_matches_);
        continue;
      }
      if (found.empty() && keeps_unmatched_) rights.push_back(nullptr);
      for (const Partner& partner : found) rights.push_back(&partner.second);
      lefts.resize(rights.size(), row);
      if (lefts.size() >= kBatchRows) flush();
    }
    flush();
    faults.reject(rows, context);
  }

  void forget_before(Timestamp needed) {
    while (partners_.first_due() < needed) {
      auto [key, rows] = partners_.take_first();
      auto first = std::ranges::lower_bound(rows, needed, {}, &Partner::first);
      if (range_.latest_only() && first != rows.end()) first = std::prev(rows.end());
      kept_rows_ -= static_cast<std::uint64_t>(first - rows.begin());
      rows.erase(rows.begin(), first);
      if (rows.empty()) continue;
      Partners& place = partners_.renew(key, rows.front().first);
      place = std::move(rows);
    }
  }

  Keys keys_;
  Range range_;
  bool keeps_unmatched_;
  Names wanted_;
  std::size_t max_matches_;
  std::uint64_t max_kept_;
  std::string too_many_matches_;
  std::string too_many_kept_;

  HeldRows left_;
  HeldRows right_;
  KeptColumns columns_;
  KeyTypes key_types_;
  ExpiringState<Partners> partners_;  // The right rows that the watermark has passed.
  std::uint64_t kept_rows_ = 0;       // In all of them.
};

}  // namespace

void add_join(Registry& registry) { registry.add<Join>(); }

}  // namespace bennu::stream
