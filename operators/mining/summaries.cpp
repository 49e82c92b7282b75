#include <fmt/format.h>

#include <algorithm>

#include "base/containers.hpp"
#include "operators/mining/columns.hpp"
#include "operators/mining/itemsets.hpp"
#include "operators/mining/k_means.hpp"
#include "operators/mining/operators.hpp"
#include "operators/stream/held_rows.hpp"
#include "operators/stream/keys.hpp"
#include "operators/stream/operators.hpp"

// mining.patterns and mining.clusters: each sums up the latest rows, every so many rows.
namespace bennu::mining {
namespace {

using Columns = std::vector<const Column*>;

ParamSpec count_param(std::string_view name, std::string_view help, std::string_view initial, double most) {
  return {.name = name, .kind = ParamKind::kInteger, .help = help, .initial = initial, .min = 1, .max = most};
}

// `Method` makes an `Item` of a row, and rows of its `schema` of the latest items.
template <class Method>
class Summary final : public stream::InTimeOrder<Summary<Method>> {
 public:
  static OperatorSpec spec() {
    OperatorSpec spec = Method::spec();
    spec.params.push_back(count_param("window", "How many of the latest rows count.", "1000", 1e6));
    spec.params.push_back(count_param("slide", "After how many rows it reports; `window` if absent.", "", 1e9));
    spec.params.push_back(stream::HeldRows::max_rows_param());
    spec.uses_watermarks = true;
    return spec;
  }

  explicit Summary(const Params& params)
      : stream::InTimeOrder<Summary>(params),
        of_(params.names("of")),
        method_(params),
        window_(static_cast<std::size_t>(params.integer("window"))),
        slide_(params.integer(params.has("slide") ? "slide" : "window")) {
    if (of_.empty()) throw UsageError(Problem{.key = "of", .cause = "it names no column"});
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    if (const Schema* input = lookup(inputs, kInPort)) {
      stream::check_timestamp(*input);
      for (const std::string& name : of_) Method::check(name, *input);
    }
    return method_.schema;
  }

  void serialize(auto& archive, unsigned /*version*/) {
    archive(this->held(), items_, unreported_, latest_);
    if (archive.kLoading) Reader::require(method_.fits(items_), "the state is that of other columns");
  }

 private:
  void take(const Batch& rows, Context& context) override {
    static const std::string kUnfit = "it has no value that can be summed up";
    Columns columns;
    for (const std::string& name : of_) columns.push_back(column_for("of", name, rows, context));
    const stream::Times times(rows);
    expr::Faults faults;
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      std::optional<typename Method::Item> item = method_.item(columns, row);
      if (!item) {
        faults.add(rows.rows(), row, kUnfit);
        continue;
      }
      items_.push_back(std::move(*item));
      if (items_.size() > window_) items_.pop_front();
      latest_ = times[row];
      if (++unreported_ >= slide_) report(context);
    }
    faults.reject(rows, context);
  }

  void reach(Timestamp time, Context& context) override {
    if (time > stream::kLatest && unreported_ > 0 && !items_.empty()) report(context);
  }

  Timestamp oldest_unfinished() const override { return unreported_ > 0 ? latest_ : Timestamp::max(); }

  void report(Context& context) {
    unreported_ = 0;
    BatchBuilder rows(method_.schema);
    method_.report(items_, latest_, rows, context);
    context.emit(rows.finish());
  }

  Names of_;
  Method method_;
  std::size_t window_;
  std::int64_t slide_;

  std::deque<typename Method::Item> items_;
  std::int64_t unreported_ = 0;
  Timestamp latest_;
};

struct Patterns {
  using Item = Names;

  static OperatorSpec spec() {
    using enum ParamKind;
    return {
        .type = "mining.patterns",
        .help = "Puts out the sets of values that are frequent in the latest rows.",
        .params = {{.name = "of", .kind = kColumns, .help = "The columns that give a row's items.", .required = true},
                   {.name = "separator", .help = "Splits each value into several items."},
                   {.name = "support",
                    .kind = kNumber,
                    .help = "The share of the rows that a pattern must be in.",
                    .initial = "0.1",
                    .min = 0,
                    .max = 1},
                   count_param("max_items", "Of one pattern.", "4", 64),
                   count_param("max_patterns", "With more, it reports none, and warns.", "10000", 1e6)},
        .examples = [] {
          return std::vector<Example>{{.with = {{"of", Names{"sensor", "zone"}}, {"window", "40"}, {"slide", "30"}},
                                       .inputs = {{std::string(kInPort), stream::example_readings()}}}};
        }};
  }

  explicit Patterns(const Params& params)
      : of(params.names("of")),
        separator(params.has("separator") ? params.text("separator") : ""),
        support(params.number("support")),
        longest(static_cast<std::size_t>(params.integer("max_items"))),
        most(static_cast<std::size_t>(params.integer("max_patterns"))) {}

  static void check(const std::string& name, const Schema& input) { check_column("of", name, input); }
  static bool fits(const std::deque<Item>& /*items*/) { return true; }

  std::optional<Item> item(const Columns& columns, std::size_t row) const {
    Names items;
    for (std::size_t index = 0; index < columns.size(); ++index) {
      if (columns[index] == nullptr) continue;
      const std::string text = to_text(columns[index]->value(row));
      for (std::size_t first = 0; first < text.size();) {
        const std::size_t end = separator.empty() ? text.size() : std::min(text.size(), text.find(separator, first));
        const std::string part(trim(std::string_view(text).substr(first, end - first)));
        if (!part.empty()) items.push_back(columns.size() > 1 ? of[index] + '=' + part : part);
        first = end + separator.size();
      }
    }
    return items;
  }

  void report(const std::deque<Item>& items, Timestamp time, BatchBuilder& rows, Context& context) const {
    const auto baskets = static_cast<double>(items.size());
    // Less a little, as 0.07 * 100 is a little more than 7.
    const auto least = static_cast<std::size_t>(std::max(1.0, std::ceil((support * baskets) - 1e-9)));
    const std::optional<std::vector<Itemset>> found = frequent_itemsets(items, least, longest, most);
    if (!found) {
      context.warn(fmt::format("a window has more than {} patterns (max_patterns), so none is reported", most));
      return;
    }
    for (const Itemset& set : *found) {
      rows.add({time, fmt::format("{}", fmt::join(set.items, " & ")), static_cast<std::int64_t>(set.items.size()),
                static_cast<std::int64_t>(set.count), static_cast<double>(set.count) / baskets});
    }
  }

  Names of;
  std::string separator;
  double support;
  std::size_t longest;
  std::size_t most;
  Schema schema{{{std::string(kTimestampColumn), Type::kTimestamp},
                 {"pattern", Type::kText},
                 {"items", Type::kInt},
                 {"count", Type::kInt},
                 {"support", Type::kDouble}}};
};

struct Clusters {
  using Item = Point;

  static OperatorSpec spec() {
    return {.type = "mining.clusters",
            .help = "Puts out the centres of the clusters that the latest rows form, by k-means.",
            .params = {{.name = "of", .kind = ParamKind::kColumns, .help = "The coordinates.", .required = true},
                       count_param("k", "How many clusters.", "3", 1000)},
            .examples = [] {
              return std::vector<Example>{{.with = {{"of", Names{"temp", "zone"}}, {"window", "40"}, {"slide", "30"}},
                                           .inputs = {{std::string(kInPort), stream::example_readings()}}}};
            }};
  }

  explicit Clusters(const Params& params)
      : axes(params.names("of").size()), k(static_cast<std::size_t>(params.integer("k"))) {
    std::vector<Field> fields = {{std::string(kTimestampColumn), Type::kTimestamp},
                                 {"cluster", Type::kInt},
                                 {"count", Type::kInt},
                                 {"spread", Type::kDouble}};
    for (const std::string& name : params.names("of")) {
      const bool is_taken = std::ranges::find(fields, name, &Field::name) != fields.end();
      fields.push_back({is_taken ? "mean_" + name : name, Type::kDouble});
    }
    schema = Schema(std::move(fields));
  }

  static void check(const std::string& name, const Schema& input) { check_numbers("of", name, input); }
  static bool is_in_range(double coordinate) { return std::abs(coordinate) <= 1e100; }
  bool fits(const std::deque<Item>& items) const {
    return std::ranges::all_of(
        items, [&](const Point& point) { return point.size() == axes && std::ranges::all_of(point, is_in_range); });
  }

  static std::optional<Item> item(const Columns& columns, std::size_t row) {
    Point point;
    for (const Column* column : columns) {
      const std::optional<double> coordinate = number_at(column, row);
      if (!coordinate || !is_in_range(*coordinate)) return std::nullopt;
      point.push_back(*coordinate);
    }
    return point;
  }

  void report(const std::deque<Item>& items, Timestamp time, BatchBuilder& rows, Context& /*context*/) const {
    std::int64_t number = 0;
    for (const Cluster& cluster : k_means(items, k)) {
      std::vector<Value> row = {time, ++number, static_cast<std::int64_t>(cluster.size),
                                std::sqrt(cluster.squares / static_cast<double>(cluster.size))};
      row.insert(row.end(), cluster.centre.begin(), cluster.centre.end());
      rows.add(row);
    }
  }

  std::size_t axes;
  std::size_t k;
  Schema schema;
};

}  // namespace

void add_summaries(Registry& registry) {
  registry.add<Summary<Patterns>>();
  registry.add<Summary<Clusters>>();
}

}  // namespace bennu::mining
