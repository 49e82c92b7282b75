#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "base/archive.hpp"
#include "operators/relation/changes.hpp"
#include "operators/relation/window_clause.hpp"
#include "operators/stream/window_grid.hpp"

namespace bennu::relation {

// The contents of every input's window. It tells how their join changes, and when an instant is over.
class Windows {
 public:
  struct Input {
    std::string name;
    WindowClause window;
    Names columns;  // Those that are kept.
  };
  // Two columns that a joined row must have equal, by their places in it.
  using Equality = std::pair<std::size_t, std::size_t>;
  using Output = std::function<void(Change)>;

  Windows() = default;
  // A joined row has the columns of one input after those of the other. Throws a UsageError.
  Windows(std::vector<Input> inputs, const std::vector<Equality>& equalities);

  std::size_t size() const { return sides_.size(); }
  const Input& input(std::size_t index) const { return sides_[index].input; }
  std::size_t first_column(std::size_t index) const { return sides_[index].first_column; }
  std::size_t rows_kept(std::size_t index) const { return sides_[index].rows.size(); }

  // A table's rows come first, and the others in the order of their times.
  void insert(std::size_t index, Timestamp time, Row row, const Output& output);
  // Ends every instant before `time`.
  void close_before(Timestamp time, const Output& output);
  // The earliest time that an instant can have once those before `watermark` have ended.
  Timestamp earliest_after(Timestamp watermark) const;

  void serialize(auto& archive, unsigned /*version*/) {
    for (Side& side : sides_) archive(side.rows);
    archive(arrivals_, due_);
  }
  // After loading. Throws a DecodeError unless the rows fit.
  void rebuild(const Layout& joined);

 private:
  struct Kept {
    Timestamp time;
    Row row;

    void serialize(auto& archive, unsigned /*version*/) { archive(time, row); }
  };
  using Places = std::vector<std::size_t>;
  using Index = std::map<Row, std::set<std::uint64_t>, RowLess>;

  // One step from a row to its partners: those of `side` whose `columns` equal `known` of the joined row so far.
  struct Probe {
    std::size_t side = 0;
    Places columns;
    Places known;
  };

  struct Side {
    Input input;
    std::size_t first_column = 0;
    bool keeps_rows = false;
    Places partition;
    std::vector<Probe> probes;

    std::map<std::uint64_t, Kept> rows;  // By arrival.
    std::map<Places, Index> indexes;
    std::map<Row, std::deque<std::uint64_t>, RowLess> partitions;
  };

  void plan_probes(std::size_t from, const std::vector<Equality>& equalities);
  std::size_t side_of(std::size_t column) const;
  static void enter(Side& side, std::uint64_t arrival, const Row& row);
  void remove(Side& side, std::uint64_t arrival, const Output& output);
  void announce(const Side& side, std::uint64_t arrival, const Kept& kept, int sign, const Output& output) const;
  void extend(std::span<const Probe> probes, Change& partial, const Output& output) const;
  std::optional<Timestamp> next_instant() const;
  void close(Timestamp instant, const Output& output);

  std::vector<Side> sides_;
  std::size_t columns_ = 0;
  std::optional<stream::WindowGrid> grid_;  // If a window hops, the instants are the last microseconds of its hops.

  std::uint64_t arrivals_ = 0;
  std::optional<Timestamp> due_;  // The next instant at which an RSTREAM is put out.
};

}  // namespace bennu::relation
