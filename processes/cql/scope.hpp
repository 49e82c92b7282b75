#pragma once

#include <functional>

#include "processes/cql/binder.hpp"

// What the parts of the binder share.
namespace bennu::cql {

// A stream, and what is known of it.
struct Bound {
  Step step;
  std::optional<Names> visible;  // The columns that a query can name, if they are known.
  // Columns that a view passes on even if it does not select them, for the synopses after it. Empty if there is none.
  std::string sensor;
  std::string degree;
  const Stream* network = nullptr;
  bool is_table = false;
};

constexpr const char* kHowToGiveTimes =
    "A file is a table if no column is seen to hold times. Give CREATE STREAM its `time` and `time_format`, or a "
    "`step`.";

// One script or view that is being bound.
class Site {
 public:
  Site(std::string_view text, const Registry& registry, std::size_t& steps)
      : text_(text), registry_(&registry), steps_(&steps) {}

  std::string_view text() const { return text_; }
  const Registry& registry() const { return *registry_; }
  Site for_view(std::string_view text) const { return {text, *registry_, *steps_}; }

  [[noreturn]] void fail(std::size_t position, const std::string& cause, std::string fix = "") const;
  // Runs `work`. Its UsageError is placed at the option that it names, or else at `position`.
  void attempt(std::size_t position, const std::function<void()>& work, const std::vector<Option>& options = {}) const;
  // Counts the step and finds its columns.
  Step checked(Step step, std::size_t position, const std::vector<Option>& options = {}) const;
  // Each option once, and only those that are declared.
  Settings settings(const std::vector<Option>& options, const std::vector<ParamSpec>& declared) const;

 private:
  std::string_view text_;
  const Registry* registry_;
  std::size_t* steps_;
};

// The one that is spelled so, or else the only one that differs in nothing but letter case.
std::optional<std::string> matching(const Names& names, const std::string& typed);
// Throws if the stream's columns are known, and it has no such one.
std::string column_of(const Bound& bound, const Word& typed, const Site& site);

// `mentioned` are the columns that the SELECT names, as typed.
Bound bind_synopsis(const Synopsis& synopsis, Bound input, const ColumnSet& mentioned, const Catalogue& catalogue,
                    const Site& site);
// `inputs` are those of its FROM, with their synopses.
Bound bind_select(const Select& select, std::vector<Bound> inputs, const Site& site);

// Of rows with these columns that are equal, and have the same time, it keeps one.
Step distinct_at_each_instant(Step input, const Names& columns, std::size_t position, const Site& site);

// The inputs of one SELECT. With several, a column is named as in `readings.temp` from here on.
class Scope {
 public:
  struct Entry {
    std::string alias;
    Bound bound;
    WindowClause window;
  };

  Scope(const Select& select, std::vector<Bound> inputs, const Site& site);

  std::vector<Entry>& entries() { return entries_; }
  const std::vector<Entry>& entries() const { return entries_; }
  std::size_t streams() const;
  // Of USING.
  const std::vector<Syntax>& equalities() const { return equalities_; }
  // Of the inputs whose columns are known.
  const Schema& columns() const { return columns_; }

  bool has(const std::string& typed) const { return !holders(typed).empty(); }
  std::string name_in(const Entry& entry, const std::string& column) const;
  // The entry and its own name for a column that `resolve` gave. Null for the instant.
  std::pair<const Entry*, std::string> origin_of(const std::string& resolved) const;
  // Among several streams, a plain `timestamp` outside aggregates may stand for the instant, and then stays as it is.
  Syntax resolve(Syntax syntax, bool may_be_instant = false) const;
  // Of * or NAME.*. Nothing if they are not known.
  std::optional<std::vector<Syntax>> all_columns(const Word& input) const;

 private:
  void add(const Input& input, Bound bound);
  void share(const Word& name);
  std::vector<const Entry*> holders(const std::string& typed) const;
  const Entry* aliased(const std::string& typed) const;
  std::string resolve_column(const Word& typed, bool may_be_instant) const;

  const Site& site_;
  std::vector<Entry> entries_;
  bool is_join_;
  Schema columns_;
  std::vector<Syntax> equalities_;
  ColumnSet repeated_;  // The second column of each equality.
};

}  // namespace bennu::cql
