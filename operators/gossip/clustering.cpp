#include "operators/gossip/clustering.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>
#include <utility>

namespace bennu::gossip {
namespace {

constexpr int kRestarts = 10;
constexpr int kMostIterations = 100;
constexpr double kInfinity = std::numeric_limits<double>::infinity();
// As a share of the variance of all points. Without it, a Gaussian would shrink onto one value that a meter repeats.
constexpr double kLeastVariance = 1e-3;
// In the log-likelihood of a point.
constexpr double kLeastGain = 1e-4;

using Labels = std::vector<std::size_t>;  // Each point's cluster.

double squared_distance(const Point& one, const Point& other) {
  double sum = 0;
  for (std::size_t axis = 0; axis < one.size(); ++axis) sum += (one[axis] - other[axis]) * (one[axis] - other[axis]);
  return sum;
}

// k-means++. Fewer than k if there are not so many different points.
std::vector<Point> spread_seeds(const std::vector<Point>& points, std::size_t k, Random& random) {
  std::vector<Point> seeds{points[static_cast<std::size_t>(random.below(points.size()))]};
  std::vector<double> gaps(points.size(), kInfinity);
  std::vector<double> running(points.size());
  while (seeds.size() < k) {
    for (std::size_t at = 0; at < points.size(); ++at) {
      gaps[at] = std::min(gaps[at], squared_distance(points[at], seeds.back()));
    }
    std::partial_sum(gaps.begin(), gaps.end(), running.begin());
    const auto drawn = std::ranges::upper_bound(running, random.fraction() * running.back());
    if (drawn == running.end()) break;
    seeds.push_back(points[static_cast<std::size_t>(drawn - running.begin())]);
  }
  return seeds;
}

// Each to its nearest centre. A cluster that is then too small takes the nearest points that others can spare.
Labels assign(const std::vector<Point>& points, const std::vector<Point>& centres, std::size_t smallest) {
  Labels labels;
  labels.reserve(points.size());
  std::vector<std::size_t> sizes(centres.size());
  for (const Point& point : points) ++sizes[labels.emplace_back(nearest(centres, point))];
  for (std::size_t cluster = 0; cluster < centres.size(); ++cluster) {
    for (; sizes[cluster] < smallest; ++sizes[cluster]) {
      std::pair<double, std::size_t> closest(kInfinity, 0);
      for (std::size_t at = 0; at < points.size(); ++at) {
        if (sizes[labels[at]] > smallest)
          closest = std::min(closest, {squared_distance(points[at], centres[cluster]), at});
      }
      --sizes[std::exchange(labels[closest.second], cluster)];
    }
  }
  return labels;
}

std::vector<Point> means_of(const std::vector<Point>& points, const Labels& labels, std::size_t clusters) {
  std::vector<Point> means(clusters, Point(points.front().size()));
  std::vector<double> sizes(clusters);
  for (std::size_t at = 0; at < points.size(); ++at) {
    Point& mean = means[labels[at]];
    const double size = ++sizes[labels[at]];
    // A running mean, which is exact for points that are all the same.
    for (std::size_t axis = 0; axis < mean.size(); ++axis) mean[axis] += (points[at][axis] - mean[axis]) / size;
  }
  return means;
}

struct Gaussian {
  double weight = 0;
  Point mean;
  Point variance;  // Along each axis.
};

using Shares = std::vector<std::vector<double>>;  // For each Gaussian, how much of each point is its own.

Gaussian fit(const std::vector<Point>& points, const std::vector<double>& shares, const Point& least_variance) {
  const double total = std::max(std::accumulate(shares.begin(), shares.end(), 0.0), std::numeric_limits<double>::min());
  Gaussian fitted{.weight = total / static_cast<double>(points.size())};
  for (std::size_t axis = 0; axis < least_variance.size(); ++axis) {
    double mean = 0;
    for (std::size_t at = 0; at < points.size(); ++at) mean += shares[at] / total * points[at][axis];
    double variance = 0;
    for (std::size_t at = 0; at < points.size(); ++at) {
      variance += shares[at] / total * (points[at][axis] - mean) * (points[at][axis] - mean);
    }
    fitted.mean.push_back(mean);
    fitted.variance.push_back(std::max(variance, least_variance[axis]));
  }
  return fitted;
}

// One step of maximisation and one of expectation. Returns the log-likelihood.
double improve(const std::vector<Point>& points, const Point& least_variance, Shares& shares) {
  for (std::vector<double>& own : shares) {
    const Gaussian gaussian = fit(points, own, least_variance);
    double scale = std::log(gaussian.weight);
    for (const double variance : gaussian.variance) scale -= std::log(2 * std::numbers::pi * variance) / 2;
    for (std::size_t at = 0; at < points.size(); ++at) {
      own[at] = scale;
      for (std::size_t axis = 0; axis < least_variance.size(); ++axis) {
        const double offset = points[at][axis] - gaussian.mean[axis];
        own[at] -= offset * offset / (2 * gaussian.variance[axis]);
      }
    }
  }
  double likelihood = 0;
  for (std::size_t at = 0; at < points.size(); ++at) {
    double highest = -kInfinity;
    for (const std::vector<double>& own : shares) highest = std::max(highest, own[at]);
    double total = 0;
    for (std::vector<double>& own : shares) total += own[at] = std::exp(own[at] - highest);
    for (std::vector<double>& own : shares) own[at] /= total;
    likelihood += highest + std::log(total);
  }
  return likelihood;
}

double likelihood_from(const std::vector<Point>& centres, const std::vector<Point>& points,
                       const Point& least_variance) {
  Shares shares(centres.size(), std::vector<double>(points.size()));
  for (std::size_t at = 0; at < points.size(); ++at) shares[nearest(centres, points[at])][at] = 1;
  double likelihood = -kInfinity;
  for (int iteration = 0; iteration < kMostIterations; ++iteration) {
    const double before = std::exchange(likelihood, improve(points, least_variance, shares));
    if (likelihood - before < kLeastGain * static_cast<double>(points.size())) break;
  }
  return likelihood;
}

}  // namespace

std::size_t nearest(const std::vector<Point>& centres, const Point& point) {
  std::pair<double, std::size_t> closest(kInfinity, 0);
  for (std::size_t at = 0; at < centres.size(); ++at) {
    closest = std::min(closest, {squared_distance(centres[at], point), at});
  }
  return closest.second;
}

std::vector<Point> k_means(const std::vector<Point>& points, std::size_t k, std::size_t smallest, Random& random) {
  std::vector<Point> best;
  double least_error = kInfinity;
  for (int restart = 0; restart < kRestarts; ++restart) {
    std::vector<Point> centres = spread_seeds(points, std::min(k, points.size() / smallest), random);
    Labels labels;
    for (int iteration = 0; iteration < kMostIterations; ++iteration) {
      Labels next = assign(points, centres, smallest);
      if (next == labels) break;
      labels = std::move(next);
      centres = means_of(points, labels, centres.size());
    }
    double error = 0;
    for (const Point& point : points) error += squared_distance(point, centres[nearest(centres, point)]);
    if (error < least_error) best = std::move(centres);
    least_error = std::min(least_error, error);
  }
  std::ranges::sort(best);
  best.erase(std::unique(best.begin(), best.end()), best.end());
  return best;
}

std::size_t likeliest_k(const std::vector<Point>& points, std::size_t most, Random& random) {
  const std::size_t dimensions = points.front().size();
  Point least_variance = fit(points, std::vector<double>(points.size(), 1), Point(dimensions)).variance;
  for (std::size_t axis = 0; axis < dimensions; ++axis) {
    const bool varies = std::ranges::any_of(points, [&](const Point& each) { return each[axis] != points[0][axis]; });
    least_variance[axis] = varies ? std::max(least_variance[axis] * kLeastVariance, 1 / kLargestValue) : 1;
  }
  std::pair<double, std::size_t> best(kInfinity, 1);
  for (std::size_t k = 1; k <= most; ++k) {
    const std::vector<Point> centres = k_means(points, k, 1, random);
    if (centres.size() < k) break;
    const auto parameters = static_cast<double>(k * (2 * dimensions + 1) - 1);
    const double criterion = parameters * std::log(static_cast<double>(points.size())) -
                             2 * likelihood_from(centres, points, least_variance);
    best = std::min(best, {criterion, k});
  }
  return best.second;
}

}  // namespace bennu::gossip
