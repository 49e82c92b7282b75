#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <set>

#include "operators/api/harness.hpp"
#include "operators/api/keyed_state.hpp"
#include "operators/stream/stream.hpp"

// Keys, keyed state and the aggregating operators on random input, against plain computations.
namespace bennu {
namespace {

using Int = std::int64_t;

Registry stream_operators() {
  Registry registry;
  add_stream_operators(registry);
  return registry;
}

struct Row {
  Int time_ms = 0;
  std::vector<Value> key;
  std::optional<double> value;
};

const NamedTexts kCompute = {{"rows", "count(*)"},   {"n", "count(v)"},           {"sum", "sum(v)"},
                             {"avg", "avg(v)"},      {"min", "min(v)"},           {"max", "max(v)"},
                             {"var", "variance(v)"}, {"dev", "stddev(v)"},        {"first", "first(v)"},
                             {"last", "last(v)"},    {"range", "max(v) - min(v)"}};

// In the order of kCompute. NaN stands for a missing result.
std::vector<double> aggregates_of(const std::vector<Row>& rows) {
  std::vector<double> values;
  for (const Row& row : rows) {
    if (row.value) values.push_back(*row.value);
  }
  const auto n = static_cast<double>(values.size());
  std::vector<double> results = {static_cast<double>(rows.size()), n};
  if (!values.empty()) {
    const double sum = std::accumulate(values.begin(), values.end(), 0.0);
    double squares = 0;
    for (const double value : values) squares += std::pow(value - (sum / n), 2);
    const double variance = n > 1 ? squares / (n - 1) : std::nan("");
    const auto [low, high] = std::ranges::minmax(values);
    results.insert(results.end(),
                   {sum, sum / n, low, high, variance, std::sqrt(variance), values.front(), values.back(), high - low});
  }
  results.resize(kCompute.size(), std::nan(""));
  return results;
}

void expect_aggregates(const Harness& op, const std::vector<std::vector<double>>& expected) {
  for (std::size_t index = 0; index < kCompute.size(); ++index) {
    const std::vector<Value> found = op.column(kCompute[index].first);
    ASSERT_EQ(found.size(), expected.size());
    for (std::size_t row = 0; row < found.size(); ++row) {
      ASSERT_EQ(is_missing(found[row]), std::isnan(expected[row][index])) << kCompute[index].first << " in row " << row;
      if (is_missing(found[row])) continue;
      ASSERT_NEAR(std::stod(to_text(found[row])), expected[row][index], 1e-8)
          << kCompute[index].first << " in row " << row;
    }
  }
}

// Rows up to kDisorder out of order, whose values are integers at first and doubles later.
class Input {
 public:
  static constexpr Int kDisorder = 30;

  explicit Input(std::uint64_t seed) : random_(seed), by_(Names{"number", "text"}) {
    by_.resize(seed % 3);
    const Int spacing = seed % 2 == 0 ? 1 : 1'000'003;
    const double gaps = seed % 4 < 2 ? 0 : 0.1;
    for (Int now = -200; rows_.size() < 400; now += below(4)) {
      Row& row = rows_.emplace_back(Row{now + below(kDisorder)});
      row.key = {random_.chance(gaps) ? Value() : (below(12) - 6) * spacing, std::string(random_.below(3), '\0')};
      if (!random_.chance(gaps)) row.value = static_cast<double>(below(100) - 50) / (rows_.size() > kIntegers ? 8 : 1);
    }
  }

  Int below(Int bound) { return static_cast<Int>(random_.below(static_cast<std::uint64_t>(bound))); }
  const std::vector<Row>& rows() const { return rows_; }
  const Names& by() const { return by_; }
  std::vector<Value> key_of(const Row& row) const { return {row.key.begin(), row.key.begin() + std::ssize(by_)}; }

  void feed(Harness& op) {
    for (std::size_t first = 0; first < rows_.size();) {
      const bool whole = first < kIntegers;
      const std::size_t end = std::min(first + 1 + random_.below(80), whole ? kIntegers : rows_.size());
      BatchBuilder batch(Schema({{"timestamp", Type::kTimestamp},
                                 {"number", Type::kInt},
                                 {"text", Type::kText},
                                 {"v", whole ? Type::kInt : Type::kDouble}}));
      for (; first < end; ++first) {
        const Row& row = rows_[first];
        Value value = row.value ? Value(*row.value) : Value();
        if (whole && row.value) value = static_cast<Int>(*row.value);
        batch.add({Timestamp(1ms * row.time_ms), row.key[0], row.key[1], value});
      }
      op.feed(batch.finish());
      op.watermark(Timestamp(1ms * (rows_[end - 1].time_ms - kDisorder)));
      if (random_.chance(0.3)) op.checkpoint();
      if (random_.chance(0.3)) op.restart();
    }
    op.end();
  }

 private:
  static constexpr std::size_t kIntegers = 200;
  Random random_;
  Names by_;
  std::vector<Row> rows_;
};

TEST(Aggregates, WindowsMatchAPlainComputation) {
  for (std::uint64_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    Input input(seed);
    const Int size = 1 + input.below(150);
    const Int slide = seed % 5 < 2 ? size : 15 + input.below(100);
    Harness op(stream_operators(), "window",
               {{"size", std::to_string(size) + "ms"},
                {"slide", std::to_string(slide) + "ms"},
                {"by", input.by()},
                {"compute", kCompute}});
    input.feed(op);

    std::vector<Row> by_time = input.rows();
    std::ranges::stable_sort(by_time, {}, &Row::time_ms);
    std::map<std::pair<Int, std::vector<Value>>, std::vector<Row>> windows;
    for (Int start = -400 * slide; start <= by_time.back().time_ms; start += slide) {
      for (const Row& row : by_time) {
        if (row.time_ms >= start && row.time_ms < start + size) windows[{start, input.key_of(row)}].push_back(row);
      }
    }
    std::vector<std::vector<double>> results;
    std::map<std::string, std::vector<Value>> labels;
    for (const auto& [label, rows] : windows) {
      results.push_back(aggregates_of(rows));
      labels["timestamp"].emplace_back(Timestamp(1ms * label.first));
      for (std::size_t index = 0; index < input.by().size(); ++index)
        labels[input.by()[index]].push_back(label.second[index]);
    }
    for (const auto& [name, column] : labels) ASSERT_TRUE(op.column(name) == column) << name;
    ASSERT_NO_FATAL_FAILURE(expect_aggregates(op, results));
  }
}

TEST(Aggregates, RunningTotalsMatchAPlainComputation) {
  for (std::uint64_t seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Input input(seed);
    Harness op(stream_operators(), "accumulate", {{"by", input.by()}, {"compute", kCompute}});
    input.feed(op);
    std::map<std::vector<Value>, std::vector<Row>> so_far;
    std::vector<std::vector<double>> results;
    for (const Row& row : input.rows()) {
      so_far[input.key_of(row)].push_back(row);
      results.push_back(aggregates_of(so_far[input.key_of(row)]));
    }
    ASSERT_NO_FATAL_FAILURE(expect_aggregates(op, results));
  }
}

TEST(Aggregates, TheTelemetryWorkloadGivesItsKnownAnswers) {
  const Registry registry = stream_operators();
  Harness source(registry, "generate", {{"count", "10000000"}, {"step", "100us"}});
  Harness map(
      registry, "map",
      {{"set", NamedTexts{{"sensor", "i % 1000"}, {"value", "(i * 2654435761 % 4294967296) / 4294967296 * 100"}}}});
  Harness filter(registry, "filter", {{"where", "value > 10"}});
  Harness window(
      registry, "window",
      {{"size", "10s"},
       {"by", "sensor"},
       {"compute", NamedTexts{{"n", "count(*)"}, {"avg", "avg(value * 1.8 + 32)"}, {"max", "max(value * 1.8 + 32)"}}}});
  while (source.poll()) {
    for (const auto& [from, to] : {std::pair(&source, &map), std::pair(&map, &filter), std::pair(&filter, &window)}) {
      for (const Batch& batch : from->batches()) to->feed(batch);
      to->watermark(from->output_watermark());
      from->clear();
    }
  }
  window.end();
  const auto total = [&]<class T>(const char* name, T sum) {
    for (const Value& value : window.column(name)) sum += std::get<T>(value);
    return sum;
  };
  EXPECT_EQ(window.column("n").size(), 100'000U);
  EXPECT_EQ(total("n", Int{0}), 8'999'999);
  EXPECT_NEAR(total("avg", 0.0), 13'100'002.63, 0.01);
  EXPECT_NEAR(total("max", 0.0), 21'093'365.43, 0.01);
}

Bytes key_of(const Value& value) {
  const Batch row = batch_of({{"k", is_missing(value) ? Type::kInt : type_of(value)}}, {{value}});
  return Bytes(KeyReader(row, {"k"}).key(0));
}

TEST(Keys, SortAsTheirValuesAndDecodeToThem) {
  constexpr Int kMax = std::numeric_limits<Int>::max();
  const std::vector<Value> ascending = {{},
                                        false,
                                        true,
                                        -HUGE_VAL,
                                        -kMax - 1,
                                        -kMax,
                                        -1.5,
                                        -1,
                                        0,
                                        0.25,
                                        Int{1} << 53U,
                                        (Int{1} << 53U) + 1,
                                        kMax - 1,
                                        kMax,
                                        0x1p63,
                                        HUGE_VAL,
                                        Timestamp(-1us),
                                        Timestamp(0us),
                                        "",
                                        std::string(1, '\0'),
                                        "a",
                                        "ab",
                                        "é",
                                        Blob{"a"},
                                        std::vector<double>(),
                                        std::vector{1.5}};
  for (std::size_t index = 0; index < ascending.size(); ++index) {
    std::vector<Value> decoded;
    decode_key(key_of(ascending[index]) + key_of("next"), decoded);
    EXPECT_TRUE(decoded == (std::vector<Value>{ascending[index], "next"})) << index;
    EXPECT_TRUE(index == 0 || key_of(ascending[index - 1]) < key_of(ascending[index])) << index;
  }
  EXPECT_EQ(key_of(7), key_of(7.0));
  EXPECT_EQ(key_of(0), key_of(-0.0));
  EXPECT_EQ(key_of({}), key_of(std::nan("")));
}

TEST(Keys, TheirBytesAndGroupsNeverChange) {
  EXPECT_EQ(to_text(Blob{key_of(7) + key_of("a")}), "03c01c000000000000800005610000");
  EXPECT_EQ(key_group(key_of(7)), 58U);
  EXPECT_EQ(key_group(key_of("a")), 13U);
}

TEST(Keys, AreSplitEvenlyWhateverTheirTypeOrBatch) {
  Buffer<Int> integers(3000);
  std::iota(integers.begin(), integers.end(), 0);
  const Batch rows = Batch().with("k", Column::of_ints(integers));
  const std::vector<Selection> shares = split_by_key(rows, {"k"}, 3);
  EXPECT_TRUE(shares == split_by_key(rows.with("k", Column::of_doubles({integers.begin(), integers.end()})), {"k"}, 3));
  for (std::size_t instance = 0; instance < shares.size(); ++instance) {
    EXPECT_NEAR(static_cast<double>(shares[instance].size()), 1000, 120);
    EXPECT_EQ(split_by_key(rows.select(shares[instance]), {"k"}, 3)[instance].size(), shares[instance].size());
  }
}

TEST(KeyTable, GivesEachIntegerOneSlotHoweverTheyAreSpread) {
  for (std::uint64_t seed = 0; seed < 200; ++seed) {
    Random random(seed);
    const std::uint64_t centre = seed % 2 == 0 ? seed << 62U : random.next();
    const std::uint64_t spacing = seed % 3 == 0 ? random.next() : 1;
    Buffer<Int> values(3000);
    for (Int& value : values) value = static_cast<Int>(centre + ((random.below(1 + (seed * 5)) - seed) * spacing));
    const Batch rows = Batch().with("k", Column::of_ints(values));
    KeyReader keys(rows, {"k"});
    KeyTable table;
    Selection slots(values.size());
    ASSERT_EQ(table.touch_rows(keys, 0, slots, slots.size()), slots.size());
    for (std::size_t row = 0; row < slots.size(); ++row) ASSERT_EQ(table.find(keys.key(row)), slots[row]) << seed;
  }
}

// With shared starts of many lengths, and zero bytes.
Batch some_names(Random& random, std::size_t rows) {
  ColumnBuilder names(Type::kText);
  for (std::size_t row = 0; row < rows; ++row) {
    std::string name(std::min<std::size_t>(random.below(400), 8 * random.below(40)), 'n');
    for (std::uint64_t left = random.below(7); left > 0; --left) name += static_cast<char>(random.below(4) * 85);
    names.add_text(name);
  }
  return Batch().with("k", names.finish());
}

TEST(KeyTable, FindsErasesAndSortsManyNames) {
  Random random(1);
  KeyTable table;
  std::set<Bytes> expected;
  for (int round = 0; round < 4; ++round) {
    const Batch rows = some_names(random, 20'000);
    KeyReader keys(rows, {"k"});
    Selection slots(rows.rows());
    ASSERT_EQ(table.touch_rows(keys, 0, slots, kNoSlot), slots.size());
    std::vector<ColumnBuilder> decoded = {ColumnBuilder(Type::kText)};
    for (std::size_t row = 0; row < slots.size(); ++row) {
      expected.emplace(keys.key(row));
      decode_key(table.key(slots[row]), decoded);
    }
    ASSERT_TRUE(encode(decoded[0].finish()) == encode(rows.column(0)));
    for (int left = 5000; left > 0; --left) {
      const auto slot = static_cast<Slot>(random.below(table.size()));
      const Bytes key = table.key(slot);
      table.erase(slot);
      expected.erase(key);
      ASSERT_FALSE(table.find(key));
    }
    for (Slot slot = 0; slot < table.size(); ++slot) ASSERT_EQ(table.find(table.key(slot)), slot);
    ASSERT_TRUE(std::ranges::equal(table.in_key_order(), expected, {}, [&](Slot slot) { return table.key(slot); }));
  }
}

TEST(KeyedState, MatchesAMapAcrossCheckpoints) {
  Random random(1);
  KeyedState<std::string> state;
  std::map<Bytes, std::string> expected;
  StateParts stored;
  for (int round = 0; round < 2000; ++round) {
    const Bytes key = key_of(static_cast<Int>(random.below(200)));
    if (random.chance(0.4)) {
      state.erase(key);
      expected.erase(key);
    } else {
      state[key] += 'x';
      expected[key] += 'x';
    }
    ASSERT_EQ(state.find(key) != nullptr, expected.contains(key));
    const StateParts changed = state.save_changed();
    ASSERT_LE(changed.size(), 1U);
    for (const auto& [group, part] : changed) stored[group] = part;
    if (random.chance(0.05)) state.load(stored);
    std::vector<std::pair<const Bytes, std::string>> found;
    state.for_each([&](const Bytes& name, const std::string& value) { found.emplace_back(name, value); });
    ASSERT_TRUE(std::ranges::equal(found, expected)) << round;
  }
}

}  // namespace
}  // namespace bennu
