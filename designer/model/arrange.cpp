#include "designer/model/arrange.hpp"

#include <algorithm>
#include <cmath>
#include <ranges>

namespace bennu::designer {
namespace {

using Boxes = std::vector<std::size_t>;

constexpr int kSweeps = 6;
constexpr std::size_t kBandColumns = 5;
constexpr int kSqueeze = 6;  // Of the gap between two boxes, for the sake of a level arrow.
// The share of a failure branch, or of an arrow that skips columns, in where a box wants to be.
constexpr double kSideWeight = 0.02;

// Layered drawing, as by Sugiyama, Tagawa and Toda: columns by the longest path, then sweeps that put each box at the
// mean of its neighbours.
class Arranger {
 public:
  Arranger(const Drawing& drawing, const std::vector<bool>& loose)
      : drawing_(drawing), in_(loose.size()), out_(loose.size()), column_(loose.size()), y_(loose.size()) {
    for (const Link& link : drawing.links) {
      if (link.feedback || !loose[link.from] || !loose[link.to]) continue;
      out_[link.from].push_back(&link);
      in_[link.to].push_back(&link);
    }
    assign_columns();
  }

  // The boxes that arrows join with this one, in the order written.
  Boxes group_of(std::size_t first, std::vector<bool>& open) const {
    Boxes group{first};
    open[first] = false;
    for (std::size_t next = 0; next < group.size(); ++next) {
      const auto add = [&](std::size_t box) {
        if (open[box]) group.push_back(box);
        open[box] = false;
      };
      const std::size_t box = group[next];
      for (const Link* link : out_[box]) add(link->to);
      for (const Link* link : in_[box]) add(link->from);
    }
    std::ranges::sort(group);
    return group;
  }

  // Returns the size that they take.
  Point place(const Boxes& group, Point corner, std::vector<Point>& places) {
    std::vector<Boxes> columns;
    for (const std::size_t box : group) {
      columns.resize(std::max(columns.size(), column_[box] + 1));
      columns[column_[box]].push_back(box);
    }
    for (Boxes& column : columns) {
      std::ranges::stable_sort(column, {}, [&](std::size_t box) { return -weight(box); });
      spread(column);
    }
    for (int sweep = 0; sweep < kSweeps; ++sweep) {
      for (Boxes& column : std::views::reverse(columns)) settle(column, out_, in_);
      for (Boxes& column : columns) settle(column, in_, out_);
    }
    for (const Boxes& column : columns) straighten(column, in_);
    for (const Boxes& column : std::views::reverse(columns)) straighten(column, out_);
    Point size;
    for (std::size_t first = 0, last = 0; first < columns.size(); first = last) {
      last = band_end(columns, first);
      Boxes band;
      for (std::size_t column = first; column < last; ++column)
        band.insert(band.end(), columns[column].begin(), columns[column].end());
      const double top = y_[std::ranges::min(band, {}, [&](std::size_t box) { return y_[box]; })];
      const int start = first == 0 ? 0 : size.y + kRowGap / 2;
      for (const std::size_t box : band) {
        const Point at{.x = static_cast<int>(column_[box] - first) * (kBoxWidth + kColumnGap),
                       .y = start + static_cast<int>(std::lround(y_[box] - top))};
        places[box] = {.x = corner.x + at.x, .y = corner.y + at.y};
        size = {.x = std::max(size.x, at.x + kBoxWidth + kColumnGap), .y = std::max(size.y, at.y + room(box))};
      }
    }
    return size;
  }

  int room(std::size_t box) const { return drawing_.boxes[box].height() + kRowGap; }

 private:
  using Links = std::vector<std::vector<const Link*>>;

  // A long, thin process is wrapped like a text, so that it can be read when all of it is in view. It is cut only where
  // a single arrow goes on.
  std::size_t band_end(const std::vector<Boxes>& columns, std::size_t first) const {
    const bool is_thin = std::ranges::all_of(columns, [](const Boxes& column) { return column.size() <= 3; });
    const std::size_t width = std::max(kBandColumns, static_cast<std::size_t>(std::sqrt(columns.size())));
    if (!is_thin || columns.size() - first <= width + 1) return columns.size();
    std::vector<bool> in_group(column_.size());
    for (const std::size_t box : std::views::join(columns)) in_group[box] = true;
    for (std::size_t cut = first + width; cut >= first + width - 2; --cut) {
      const auto crosses = [&](const Link& link) {
        return in_group[link.from] && in_group[link.to] && (column_[link.from] < cut) != (column_[link.to] < cut);
      };
      if (std::ranges::count_if(drawing_.links, crosses) == 1) return cut;
    }
    return columns.size();
  }

  void assign_columns() {
    std::vector<std::size_t> awaited(in_.size());
    Boxes order;
    for (std::size_t box = 0; box < in_.size(); ++box) {
      awaited[box] = in_[box].size();
      if (awaited[box] == 0) order.push_back(box);
    }
    for (std::size_t next = 0; next < order.size(); ++next) {
      for (const Link* link : out_[order[next]]) {
        column_[link->to] = std::max(column_[link->to], column_[link->from] + 1);
        if (--awaited[link->to] == 0) order.push_back(link->to);
      }
    }
    // A source moves up to its first receiver.
    for (const std::size_t box : order) {
      if (!in_[box].empty() || out_[box].empty()) continue;
      column_[box] =
          column_[std::ranges::min(out_[box], {}, [&](const Link* link) { return column_[link->to]; })->to] - 1;
    }
  }

  double weight(const Link& link) const {
    return is_failure_port(link.arrow.from_port) || column_[link.to] > column_[link.from] + 1 ? kSideWeight : 1;
  }

  // Of its weightiest input. A source, or a box on a side branch, gives way to the others.
  double weight(std::size_t box) const {
    double most = kSideWeight;
    for (const Link* link : in_[box]) most = std::max(most, weight(*link));
    return most;
  }

  // Where the box at one end of the arrow makes it level.
  double level(std::size_t box, const Link& link) const {
    const int drop = port_offset(link.from_row) - port_offset(link.to_row);
    return link.to == box ? y_[link.from] + drop : y_[link.to] - drop;
  }

  // Each box goes to the mean of where its `first` arrows are level, or without any, its `second` ones.
  void settle(Boxes& column, const Links& first, const Links& second) {
    for (const std::size_t box : column) {
      double sum = 0;
      double weights = 0;
      for (const Link* link : first[box].empty() ? second[box] : first[box]) {
        sum += weight(*link) * level(box, *link);
        weights += weight(*link);
      }
      if (weights > 0) y_[box] = sum / weights;
    }
    // Side branches go below.
    std::ranges::stable_sort(column, {},
                             [&](std::size_t box) { return std::lround(y_[box] + (weight(box) < 1 ? kRowGap : 0)); });
    spread(column);
  }

  // A mean leaves every arrow slightly bent. So one of them is made level, where there is room and none is bent by it.
  void straighten(const Boxes& column, const Links& links) {
    for (std::size_t i = 0; i < column.size(); ++i) {
      const std::size_t box = column[i];
      // A sender with no other receiver will follow.
      const auto holds_it = [&](const Link* link) {
        const auto leads_elsewhere = [&](const Link* other) { return other->to != box && weight(*other) == 1; };
        return std::abs(level(box, *link) - y_[box]) < 0.01 && std::ranges::any_of(out_[link->from], leads_elsewhere);
      };
      if (&links == &out_ && std::ranges::any_of(in_[box], holds_it)) continue;
      for (const Link* link : links[box]) {
        const double y = level(box, *link);
        const bool fits = (i == 0 || y >= y_[column[i - 1]] + room(column[i - 1]) - kSqueeze) &&
                          (i + 1 == column.size() || y + room(box) - kSqueeze <= y_[column[i + 1]]);
        if (!fits || (weight(*link) < 1 && links[box].size() > 1)) continue;
        y_[box] = y;
        break;
      }
    }
  }

  // Moves the boxes apart, in their order, as little as will do: neighbours that overlap are pooled around their mean.
  void spread(const Boxes& column) {
    struct Pool {
      std::size_t boxes;
      double weight;
      double top;
      double height;
    };
    std::vector<Pool> pools;
    for (const std::size_t box : column) {
      Pool pool{.boxes = 1, .weight = weight(box), .top = y_[box], .height = static_cast<double>(room(box))};
      for (; !pools.empty() && pools.back().top + pools.back().height > pool.top; pools.pop_back()) {
        const Pool& above = pools.back();
        const double share = pool.weight / (pool.weight + above.weight);
        pool = {.boxes = above.boxes + pool.boxes,
                .weight = above.weight + pool.weight,
                .top = std::lerp(above.top, pool.top - above.height, share),
                .height = above.height + pool.height};
      }
      pools.push_back(pool);
    }
    auto box = column.begin();
    for (Pool& pool : pools) {
      for (; pool.boxes > 0; --pool.boxes, ++box) {
        y_[*box] = pool.top;
        pool.top += room(*box);
      }
    }
  }

  const Drawing& drawing_;
  Links in_;
  Links out_;
  std::vector<std::size_t> column_;
  std::vector<double> y_;
};

}  // namespace

std::vector<Point> arrange(const Drawing& drawing, const std::vector<bool>& loose, Point corner) {
  std::vector<Point> places;
  Arranger arranger(drawing, loose);
  double area = 0;
  for (std::size_t box = 0; box < loose.size(); ++box) {
    places.push_back(drawing.boxes[box].at);
    if (loose[box]) area += arranger.room(box) * (kBoxWidth + kColumnGap);
  }
  // Groups that no arrow joins are stacked, and a stack that has grown tall gets another beside it.
  const double tallest = std::max(800.0, std::sqrt(area * 0.7));
  std::vector<bool> open = loose;
  Point next = corner;
  int right = corner.x;
  for (std::size_t box = 0; box < open.size(); ++box) {
    if (!open[box]) continue;
    if (next.y - corner.y > tallest) next = {.x = right, .y = corner.y};
    const Point size = arranger.place(arranger.group_of(box, open), next, places);
    right = std::max(right, next.x + size.x);
    next.y += size.y;
  }
  return places;
}

}  // namespace bennu::designer
