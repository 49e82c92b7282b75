#include "random_query.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace bennu::test {
namespace {

using Texts = std::vector<std::string>;

std::string joined(const Texts& parts, std::string_view between = ", ") {
  return fmt::format("{}", fmt::join(parts, between));
}

// Its expressions mean the same in both languages, and its doubles are multiples of 1/64, so that sums are exact.
class Maker {
 public:
  explicit Maker(Random& random) : random_(random) {}

  RandomQuery query() {
    RandomQuery made;
    const std::int64_t columns = between(1, 3);
    made.cql = select(made.selects.emplace_back(), columns);
    if (chance(0.15)) {
      made.drops_repeats = chance(0.5);
      made.cql += made.drops_repeats ? "\nUNION " : "\nUNION ALL ";
      made.cql += select(made.selects.emplace_back(), columns);
    }
    made.cql.insert(0, views_);
    return made;
  }

 private:
  bool chance(double share) { return random_.chance(share); }
  std::int64_t between(std::int64_t least, std::int64_t most) {
    return least + static_cast<std::int64_t>(random_.below(static_cast<std::uint64_t>(most - least + 1)));
  }
  // The braces fix the order in which the choices are drawn.
  std::string one_of(const Texts& choices) { return choices[static_cast<std::size_t>(random_.below(choices.size()))]; }
  static std::string all_of(const Texts& parts) { return joined(parts, ""); }

  std::string column(const Texts& names) { return all_of({one_of(prefixes_), one_of(names)}); }
  std::string small() { return std::to_string(between(-2, 6)); }

  std::string number(int depth) {
    switch (depth <= 0 ? between(0, 2) : between(0, 10)) {
      case 3:
      case 4:
        return all_of({"(", number(depth - 1), one_of({" + ", " - ", " * "}), number(0), ")"});
      case 5:
        return all_of({"(", number(depth - 1), one_of({" + ", " - ", " * "}), one_of({"2", "1.5", "-3", "0.25"}), ")"});
      case 6:
        return all_of({column({"a", "id"}), " % ", one_of({"2", "3"})});
      case 7:
        return all_of({one_of({"abs(", "-("}), number(depth - 1), ")"});
      case 8:
        return all_of({"coalesce(", number(depth - 1), ", ", small(), ")"});
      case 9:
        return all_of({"case when ", condition(depth - 1), " then ", number(depth - 1), " else ", number(0), " end"});
      case 10:
        return all_of({"(", number(0), " / 4.0)"});
      default:
        return column({"a", "x", "id", "a", "x"});
    }
  }

  std::string condition(int depth) {
    switch (depth <= 0 ? between(0, 5) : between(0, 9)) {
      case 2:
        return all_of({number(0), one_of({" is not null", " is not null", " is null"})});
      case 3:
        return all_of({column({"a", "id"}), one_of({" in", " not in"}), " (1, 2, ", small(), ")"});
      case 4:
        return all_of({number(0), one_of({" between 0 and 4", " not between 1 and 2"})});
      case 5:
        return all_of({column({"tag"}), one_of({" = 'red'", " <> 'blue'", " like '%e%'"})});
      case 6:
      case 7:
        return all_of({"(", condition(depth - 1), one_of({" and ", " or ", " or "}), condition(depth - 1), ")"});
      case 8:
        return all_of({"not (", condition(depth - 1), ")"});
      default:
        return all_of(
            {number(depth - 1), one_of({" < ", " >= ", " > ", " <> ", " <= "}), chance(0.7) ? small() : number(0)});
    }
  }

  std::string aggregate() {
    if (chance(0.2)) return "count(*)";
    if (chance(0.08)) return all_of({"count(distinct ", column({"a", "tag"}), ")"});
    return all_of({one_of({"count(", "sum(", "avg(", "min(", "max("}), number(1), ")"});
  }

  // Its name in CQL, and its rows in SQL.
  std::pair<std::string, std::string> stream() {
    const std::string base = one_of({"n", "n", "s"});
    if (!chance(0.3)) return {base, base};
    prefixes_ = {""};
    const std::string list = all_of(
        {"id, ", one_of({"a", "a + id AS a", "id AS a"}), ", ", one_of({"x", "x * 2 AS x", "a / 2.0 AS x"}), ", tag"});
    const std::string rest = all_of({" FROM ", base, chance(0.7) ? " WHERE " + condition(0) : ""});
    const std::string sql = fmt::format("(SELECT ts, seq, {}{})", list, rest);
    if (chance(0.3)) return {fmt::format("(SELECT {}{})", list, rest), sql};
    const std::string name = fmt::format("v{}", ++view_count_);
    views_ += fmt::format("CREATE STREAM {} AS SELECT {}{};\n", name, list, rest);
    return {name, sql};
  }

  // In CQL, and as SQL over `rows`.
  std::pair<std::string, std::string> window(const RandomSelect& select, bool must_hop, const std::string& rows) {
    const std::string so_far = fmt::format("SELECT * FROM {} WHERE ts <= :at", rows);
    const auto within = [&](std::int64_t microseconds) {
      return fmt::format("{} AND ts > :at - {}", so_far, microseconds);
    };
    if (must_hop || (select.slide > 0 && chance(0.6))) {
      return {fmt::format("[RANGE {} SECONDS SLIDE {} SECONDS]", select.range, select.slide),
              within(select.range * 1'000'000)};
    }
    const std::int64_t size = between(1, 4);
    const std::string key = one_of({"id", "tag", "id, tag"});
    switch (between(0, 5)) {
      case 0:
        return {"[NOW]", within(1)};
      case 1:
        return {fmt::format("[ROWS {}]", size), fmt::format("{} ORDER BY seq DESC LIMIT {}", so_far, size)};
      case 2:
        return {fmt::format("[PARTITION BY {} ROWS {}]", key, 1 + (size / 3)),
                fmt::format("SELECT * FROM (SELECT *, row_number() OVER (PARTITION BY {} ORDER BY seq DESC) AS age "
                            "FROM ({})) WHERE age <= {}",
                            key, so_far, 1 + (size / 3))};
      case 3:
        return {one_of({"", "[RANGE UNBOUNDED]"}), so_far};
      default:
        return {fmt::format("[RANGE {} SECONDS]", size), within(size * 1'000'000)};
    }
  }

  struct From {
    Texts cql;
    Texts sql;
    Texts conditions;
    bool repeats = false;  // Without a word, it is an RSTREAM.
  };

  From from(RandomSelect& select) {
    From made;
    Texts arrivals;
    const std::int64_t inputs = chance(0.6) ? 1 : 2 + static_cast<int>(chance(0.2));
    for (std::int64_t input = 0; input < inputs; ++input) {
      if (input > 0 && chance(0.9))
        made.conditions.push_back(fmt::format("i{}.{} = i0.id", input, one_of({"id", "id", "a"})));
      if (input > 0 && chance(0.35)) {
        made.cql.push_back(fmt::format("t AS i{}", input));
        made.sql.push_back(made.cql.back());
        continue;
      }
      const auto [name, rows] = stream();
      const auto [brackets, contents] = window(select, input == 0 && select.slide > 0, rows);
      made.cql.push_back(fmt::format("{} {} AS i{}", name, brackets, input));
      made.sql.push_back(fmt::format("({}) AS i{}", contents, input));
      made.repeats = made.repeats || brackets == "[NOW]" || select.slide > 0;
      arrivals.push_back(fmt::format("SELECT 1 FROM {} WHERE ts = :at", rows));
    }
    select.arrivals = joined(arrivals, " UNION ALL ");
    prefixes_ = inputs == 1 ? Texts{"", "", "i0."} : Texts();
    for (std::int64_t input = 0; inputs > 1 && input < inputs; ++input) prefixes_.push_back(fmt::format("i{}.", input));
    return made;
  }

  std::string select(RandomSelect& select, std::int64_t columns) {
    if (chance(0.45)) std::tie(select.range, select.slide) = std::pair{between(1, 6), between(1, 4)};
    From inputs = from(select);
    while (chance(0.45)) inputs.conditions.push_back(condition(1));
    const bool is_grouped = chance(0.6);
    Texts keys;
    while (is_grouped && keys.size() < 2 && chance(0.5))
      keys.push_back(chance(0.8) ? column({"id", "a", "x", "tag"}) : column({"a", "id"}) + " % 2");
    Texts items;
    for (std::int64_t index = 0; index < columns; ++index) {
      const auto place = static_cast<std::size_t>(index);
      const bool shows_key = index + 1 < columns && place < keys.size() && !keys[place].ends_with("tag");
      std::string value = is_grouped ? aggregate() : number(2);
      if (is_grouped && chance(0.2)) value += " - " + aggregate();
      items.push_back(fmt::format("{} AS c{}", shows_key ? keys[place] : value, index));
    }
    const std::string having =
        is_grouped && chance(0.25) ? all_of({aggregate(), one_of({" > ", " <= "}), small()}) : "";
    const std::string word = chance(0.5) ? "" : one_of({"ISTREAM ", "DSTREAM ", "RSTREAM "});
    select.emit = word.empty() ? "IR"[inputs.repeats ? 1 : 0] : word.front();
    const std::string list = (chance(0.15) ? "DISTINCT " : "") + joined(items);
    const std::string rest = (inputs.conditions.empty() ? "" : " WHERE " + joined(inputs.conditions, " AND ")) +
                             (keys.empty() ? "" : " GROUP BY " + joined(keys));
    // SQL has a row for an empty window, and CQL has none.
    select.relation = fmt::format("SELECT {} FROM {}{}{}{}", list, joined(inputs.sql), rest,
                                  is_grouped ? " HAVING count(*) > 0" : "", having.empty() ? "" : " AND " + having);
    return fmt::format("SELECT {}{} FROM {}{}{}", word, list, joined(inputs.cql), rest,
                       having.empty() ? "" : " HAVING " + having);
  }

  Random& random_;
  Texts prefixes_;  // Of the columns that can be named.
  std::string views_;
  int view_count_ = 0;
};

}  // namespace

RandomQuery random_query(Random& random) { return Maker(random).query(); }

}  // namespace bennu::test
