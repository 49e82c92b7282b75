#pragma once

#include <cstddef>
#include <deque>
#include <vector>

namespace bennu::mining {

using Point = std::vector<double>;

struct Cluster {
  Point centre;
  std::size_t size = 0;
  double squares = 0;  // Of its points' distances from the centre.
};

// Up to `k` clusters, in the order of their centres. The same points give the same clusters. There must be a point.
std::vector<Cluster> k_means(const std::deque<Point>& points, std::size_t k);

}  // namespace bennu::mining
