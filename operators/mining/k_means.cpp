#include "operators/mining/k_means.hpp"

#include <algorithm>
#include <limits>

#include "base/random.hpp"

namespace bennu::mining {
namespace {

constexpr int kStarts = 5;
constexpr int kMostRounds = 100;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

double square_between(const Point& a, const Point& b) {
  double sum = 0;
  for (std::size_t axis = 0; axis < a.size(); ++axis) sum += (a[axis] - b[axis]) * (a[axis] - b[axis]);
  return sum;
}

// Each further centre is drawn in proportion to the square of its distance from those so far (k-means++).
std::vector<Cluster> seeds(const std::deque<Point>& points, std::size_t k, Random& random) {
  std::vector<Cluster> clusters = {{points[static_cast<std::size_t>(random.below(points.size()))]}};
  std::vector<double> nearest(points.size(), kInfinity);
  while (clusters.size() < k) {
    double total = 0;
    for (std::size_t index = 0; index < points.size(); ++index) {
      total += nearest[index] = std::min(nearest[index], square_between(points[index], clusters.back().centre));
    }
    if (total == 0) break;
    std::size_t drawn = 0;
    for (double left = total * random.fraction(); drawn + 1 < points.size() && left >= nearest[drawn]; ++drawn) {
      left -= nearest[drawn];
    }
    clusters.push_back({points[drawn]});
  }
  return clusters;
}

// Moves each centre to the mean of the points that are nearest to it. False if none has moved.
bool improve(std::vector<Cluster>& clusters, const std::deque<Point>& points) {
  std::vector<Cluster> next(clusters.size(), {Point(points.front().size())});
  for (const Point& point : points) {
    const auto distance = [&](const Cluster& cluster) { return square_between(point, cluster.centre); };
    const auto nearest = std::ranges::min_element(clusters, {}, distance);
    Cluster& own = next[static_cast<std::size_t>(nearest - clusters.begin())];
    ++own.size;
    own.squares += distance(*nearest);
    for (std::size_t axis = 0; axis < point.size(); ++axis) own.centre[axis] += point[axis];
  }
  std::erase_if(next, [](const Cluster& cluster) { return cluster.size == 0; });
  for (Cluster& cluster : next) {
    for (double& sum : cluster.centre) sum /= static_cast<double>(cluster.size);
  }
  const bool has_moved = !std::ranges::equal(clusters, next, {}, &Cluster::centre, &Cluster::centre);
  clusters = std::move(next);
  return has_moved;
}

}  // namespace

std::vector<Cluster> k_means(const std::deque<Point>& points, std::size_t k) {
  Random random;
  std::vector<Cluster> best;
  double least = kInfinity;
  for (int start = 0; start < kStarts; ++start) {
    std::vector<Cluster> clusters = seeds(points, k, random);
    for (int round = 0; round < kMostRounds && improve(clusters, points);) ++round;
    double squares = 0;
    for (const Cluster& cluster : clusters) squares += cluster.squares;
    if (!best.empty() && squares >= least) continue;
    least = squares;
    best = std::move(clusters);
  }
  std::ranges::sort(best, [](const Cluster& a, const Cluster& b) { return a.centre < b.centre; });
  return best;
}

}  // namespace bennu::mining
