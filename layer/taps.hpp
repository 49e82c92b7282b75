#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>

#include "layer/messages.hpp"
#include "wire/alarm.hpp"

namespace bennu {

// The latest committed rows of the instances that `bennu tail` is following, and of the edges that a Watcher is. What
// nobody follows keeps none.
class Taps {
 public:
  explicit Taps(Clock& clock) : clock_(clock), alarm_(clock, [this] { expire(); }) {}

  void offer(const InstanceId& id, std::uint64_t first_row, const Batch& rows);
  // `next_row` is the instance's, if it runs here.
  std::optional<TapRows> answer(const TapRequest& request, std::optional<std::uint64_t> next_row);

  bool is_tapped(const InstanceId& id, EdgeIndex edge) const { return taps_.contains({id, edge}); }
  void offer(const InstanceId& id, EdgeIndex edge, std::uint64_t first_row, const Batch& rows);
  // Nothing unless there are new rows.
  std::optional<EdgeTapRows> answer(const EdgeTapRequest& request);

 private:
  using Key = std::pair<InstanceId, std::optional<EdgeIndex>>;

  struct Tap {
    Instant expires_at;
    std::uint64_t first_row = 0;
    std::uint64_t next_row = 0;
    std::uint64_t bytes = 0;
    std::deque<Batch> batches;

    void add(std::uint64_t row, const Batch& rows, std::uint64_t kept_bytes);
  };

  TapRows read(const InstanceId& id, Tap& tap, std::uint64_t from);
  void expire();

  Clock& clock_;
  std::map<Key, Tap> taps_;
  Alarm alarm_;
};

}  // namespace bennu
