#include "layer/taps.hpp"

#include "base/containers.hpp"

namespace bennu {
namespace {

constexpr Duration kLease = 5s;
constexpr std::uint64_t kKeptBytes = 8 * kMiB;
constexpr std::size_t kKeptBatches = 10'000;
constexpr std::uint64_t kAnswerBytes = 1 * kMiB;
// Of a fast edge, a Watcher gets only samples, so that sending them costs its host next to nothing.
constexpr std::uint64_t kKeptEdgeBytes = 256 * kKiB;
constexpr std::size_t kMaxTapsForEdges = 1024;

}  // namespace

void Taps::Tap::add(std::uint64_t row, const Batch& rows, std::uint64_t kept_bytes) {
  if (row != next_row) *this = {.expires_at = expires_at, .first_row = row};
  next_row = row + rows.rows();
  bytes += batches.emplace_back(rows).byte_size();
  while (batches.size() > 1 && (bytes > kept_bytes || batches.size() > kKeptBatches)) {
    first_row += batches.front().rows();
    bytes -= batches.front().byte_size();
    batches.pop_front();
  }
}

void Taps::offer(const InstanceId& id, std::uint64_t first_row, const Batch& rows) {
  if (Tap* tap = lookup(taps_, Key(id, std::nullopt))) tap->add(first_row, rows, kKeptBytes);
}

void Taps::offer(const InstanceId& id, EdgeIndex edge, std::uint64_t first_row, const Batch& rows) {
  if (Tap* tap = lookup(taps_, Key(id, edge))) tap->add(first_row, rows, kKeptEdgeBytes);
}

std::optional<TapRows> Taps::answer(const TapRequest& request, std::optional<std::uint64_t> next_row) {
  const Key key(request.instance, std::nullopt);
  if (next_row) taps_.try_emplace(key, Tap{.first_row = *next_row, .next_row = *next_row});
  Tap* tap = lookup(taps_, key);
  if (tap == nullptr) return std::nullopt;
  return read(request.instance, *tap, request.from_row.value_or(tap->next_row));
}

std::optional<EdgeTapRows> Taps::answer(const EdgeTapRequest& request) {
  const Key key(request.instance, request.edge);
  if (taps_.size() >= kMaxTapsForEdges && !taps_.contains(key)) return std::nullopt;
  EdgeTapRows answer{request.edge, read(request.instance, taps_[key], request.from_row)};
  if (answer.rows.batches.empty()) return std::nullopt;
  return answer;
}

TapRows Taps::read(const InstanceId& id, Tap& tap, std::uint64_t from) {
  tap.expires_at = clock_.now() + kLease;
  alarm_.at(tap.expires_at);

  TapRows answer{.instance = id, .first_row = tap.first_row};
  std::uint64_t bytes = 0;
  for (const Batch& batch : tap.batches) {
    if (answer.batches.empty() && answer.first_row + batch.rows() <= from) {
      answer.first_row += batch.rows();
    } else if (bytes < kAnswerBytes) {
      bytes += answer.batches.emplace_back(batch).byte_size();
    }
  }
  return answer;
}

void Taps::expire() {
  std::erase_if(taps_, [now = clock_.now()](const auto& entry) { return entry.second.expires_at <= now; });
  for (const auto& [key, tap] : taps_) alarm_.at(tap.expires_at);
}

}  // namespace bennu
