#pragma once

#include <cstddef>
#include <vector>

#include "base/random.hpp"
#include "operators/gossip/point.hpp"

// Distances are Euclidean. Each function needs at least one point.
namespace bennu::gossip {

std::size_t nearest(const std::vector<Point>& centres, const Point& point);

// Up to k different centres, in ascending order, each the mean of at least `smallest` points. There must be so many.
std::vector<Point> k_means(const std::vector<Point>& points, std::size_t k, std::size_t smallest, Random& random);

// The number of Gaussians, up to `most`, whose mixture has the best Bayesian information criterion after expectation
// maximisation.
std::size_t likeliest_k(const std::vector<Point>& points, std::size_t most, Random& random);

}  // namespace bennu::gossip
