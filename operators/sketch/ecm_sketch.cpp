#include "operators/sketch/ecm_sketch.hpp"

#include <fmt/core.h>

#include <limits>

#include "base/containers.hpp"
#include "base/error.hpp"

namespace bennu::sketch {

void ExponentialHistogram::add(Timestamp time, std::int64_t count, double error) {
  if (!buckets_.empty() && buckets_.back().last >= time) {
    invariant(buckets_.back().last == time, "a histogram takes its events in the order of time");
    buckets_.back().count = capped_sum(buckets_.back().count, count);
    return;
  }
  if (buckets_.size() >= compact_at_) compact(error);
  buckets_.push_back({time, time, count});
}

void ExponentialHistogram::compact(double error) {
  std::vector<Bucket> kept{buckets_.back()};
  double newer = 0;
  for (auto older = buckets_.rbegin() + 1; older != buckets_.rend(); ++older) {
    Bucket& next = kept.back();
    const std::int64_t both = capped_sum(older->count, next.count);
    if (static_cast<double>(both) <= 2 * error * newer) {
      next = {older->first, next.last, both};
    } else {
      newer += static_cast<double>(next.count);
      kept.push_back(*older);
    }
  }
  buckets_.assign(kept.rbegin(), kept.rend());
  // Growing by a share between compactions keeps the cost of an event constant.
  compact_at_ = static_cast<std::uint32_t>(kFewestToCompact + kept.size() + kept.size() / 4);
}

void ExponentialHistogram::forget_before(Timestamp time) {
  buckets_.erase(buckets_.begin(), std::ranges::lower_bound(buckets_, time, {}, &Bucket::last));
}

double ExponentialHistogram::count_since(Timestamp time) const {
  double count = 0;
  for (auto bucket = buckets_.rbegin(); bucket != buckets_.rend() && bucket->last >= time; ++bucket) {
    count += static_cast<double>(bucket->count) / (bucket->first >= time ? 1 : 2);
  }
  return count;
}

void EcmSketch::add(std::string_view key, Timestamp time, std::int64_t count) {
  invariant(time >= now_, "a sketch takes its events in the order of time");
  now_ = time;
  for (std::uint32_t row = 0; row < grid_.depth && count > 0; ++row) {
    ExponentialHistogram& cell = cells_[grid_.cell(key, row)];
    cell.forget_before(now_ - window_);
    cell.add(time, count, own_error_);
  }
}

void EcmSketch::advance_to(Timestamp time) {
  now_ = std::max(now_, time);
  for (auto& [place, cell] : cells_) cell.forget_before(now_ - window_);
  std::erase_if(cells_, [](const auto& cell) { return cell.second.buckets().empty(); });
}

// A bucket becomes half of its events at each of its ends, which is what a query takes it for.
double EcmSketch::replay_into(Events& events) const {
  bool exact = true;
  for (const auto& [place, cell] : cells_) {
    for (const ExponentialHistogram::Bucket& bucket : cell.buckets()) {
      const std::int64_t early = bucket.first == bucket.last ? 0 : bucket.count / 2;
      exact = exact && bucket.first == bucket.last;
      if (early > 0) events[place].emplace_back(bucket.first, early);
      events[place].emplace_back(bucket.last, bucket.count - early);
    }
  }
  return exact ? inherited_error_ : time_error();
}

void EcmSketch::merge(std::span<const EcmSketch* const> parts) {
  Events events;
  double error = inherited_error_;
  for (const EcmSketch* part : parts) {
    invariant(part->shape() == shape(), "merged sketches have one shape");
    error = std::max(error, part->replay_into(events));
    now_ = std::max(now_, part->now_);
  }
  const auto reaches_back = [this](const Events::value_type& news) {
    const ExponentialHistogram* cell = lookup(cells_, news.first);
    return cell != nullptr && std::ranges::min(news.second).first < cell->buckets().back().last;
  };
  if (std::ranges::any_of(events, reaches_back)) {
    error = std::max(error, replay_into(events));
    cells_.clear();
  }
  inherited_error_ = error;
  for (auto& [place, news] : events) {
    std::ranges::sort(news);
    ExponentialHistogram& cell = cells_[place];
    for (const auto& [time, count] : news) cell.add(time, count, own_error_);
  }
  advance_to(now_);
}

Estimate EcmSketch::around(double value) const {
  const double error = time_error();
  return {value, value / (1 + error), error < 1 ? value / (1 - error) : std::numeric_limits<double>::infinity()};
}

Estimate EcmSketch::count(std::string_view key, Duration range) const {
  double least = std::numeric_limits<double>::infinity();
  for (std::uint32_t row = 0; row < grid_.depth; ++row) {
    const ExponentialHistogram* cell = lookup(cells_, grid_.cell(key, row));
    least = std::min(least, cell == nullptr ? 0 : cell->count_since(start_of(range)));
  }
  Estimate estimate = around(least);
  estimate.low = std::max(0.0, estimate.low - grid_.error() * total(range).high);
  return estimate;
}

Estimate EcmSketch::total(Duration range) const {
  double sum = 0;
  for (auto cell = cells_.begin(); cell != cells_.end() && cell->first < grid_.width; ++cell) {
    sum += cell->second.count_since(start_of(range));
  }
  return around(sum);
}

std::size_t EcmSketch::buckets() const {
  std::size_t buckets = 0;
  for (const auto& [place, cell] : cells_) buckets += cell.buckets().size();
  return buckets;
}

std::string EcmSketch::shape() const {
  return fmt::format("an ECM sketch of {}, a window of {}s and a time error of {}", grid_.text(),
                     std::chrono::duration<double>(window_).count(), own_error_);
}

void EcmSketch::serialize(Writer& archive, unsigned /*version*/) const {
  archive(grid_, window_, own_error_, inherited_error_, now_, cells_);
}

void EcmSketch::serialize(Reader& archive, unsigned /*version*/) {
  archive(grid_, window_, own_error_, inherited_error_, now_, cells_);
  Reader::require(grid_.is_valid() && window_ > 0us && window_ < kReach / 2 && own_error_ > 0 && own_error_ <= 0.5 &&
                      inherited_error_ >= 0 && now_ >= Timestamp(-kReach) && now_ <= Timestamp(kReach),
                  "a sketch is out of range");
  for (const auto& [place, cell] : cells_) {
    Reader::require(place < grid_.cells() && !cell.buckets().empty(), "a sketch's counter is out of range");
    Timestamp before = Timestamp::min();
    for (const ExponentialHistogram::Bucket& bucket : cell.buckets()) {
      Reader::require(before < bucket.first && bucket.first <= bucket.last && bucket.last <= now_ && bucket.count > 0 &&
                          bucket.count <= kMaxCount,
                      "a sketch's bucket is out of range");
      before = bucket.last;
    }
  }
}

}  // namespace bennu::sketch
