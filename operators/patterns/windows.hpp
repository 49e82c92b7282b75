#pragma once

#include <cstdint>
#include <list>
#include <set>
#include <string_view>
#include <utility>

#include "operators/api/keyed_state.hpp"
#include "operators/patterns/window_size.hpp"

namespace bennu::patterns {

// The open windows of each key, for events that come in the order of their times. A count window starts at an event,
// and a time window at a multiple of the slide since 1970. A `close` takes a Window that has ended.
template <class Content>
class KeyedWindows final : public PartedState {
 public:
  struct Window {
    Timestamp start;
    std::uint32_t events = 0;
    Content content;

    void serialize(auto& archive, unsigned /*version*/) { archive(start, events, content); }
  };

  // The two are of one kind, and the slide is not the longer one.
  KeyedWindows(WindowSize size, WindowSize slide) : size_(size), slide_(slide) {}

  std::size_t keys() const { return open_.size(); }
  std::uint64_t events() const { return events_; }
  Timestamp first_start() const { return by_start_.empty() ? Timestamp::max() : by_start_.begin()->first; }
  // Of the key's oldest window; 0 if it has none.
  std::uint32_t events_of(std::string_view key) const {
    const std::list<Window>* windows = open_.find(key);
    return windows != nullptr ? windows->front().events : 0;
  }

  // Calls `visit(window, elapsed)` for each window that the event is in, with the share of it that has then passed:
  // exactly 1 for the event that fills it. Call `close_ended` first.
  void add(std::string_view key, Timestamp time, const auto& visit, const auto& close) {
    std::list<Window>& windows = open_[key];
    const bool is_new = windows.empty();
    open_for(time, windows);
    if (is_new) by_start_.emplace(windows.front().start, key);
    for (Window& window : windows) {
      ++window.events;
      ++events_;
      const std::int64_t passed = size_.is_count() ? window.events : (time - window.start).count();
      visit(window, static_cast<float>(static_cast<double>(passed) / static_cast<double>(size_.length())));
    }
    if (size_.is_count() && windows.front().events >= size_.count) close_first(Bytes(key), close);
  }

  // No event before `time` can come any more. From kLatest on, that ends the count windows too.
  void close_ended(Timestamp time, const auto& close) {
    while (!by_start_.empty() && (size_.is_count() ? stream::kLatest : first_start() + size_.span) <= time) {
      close_first(Bytes(by_start_.begin()->second), close);
    }
  }
  void close_all(const auto& close) { close_ended(Timestamp::max(), close); }

  // Takes over another's keys.
  void absorb(KeyedWindows& other) {
    open_.absorb(other.open_, [this](const Bytes& key, const std::list<Window>& windows) { index(key, windows); });
  }

  void mark_all_changed() override { open_.mark_all_changed(); }
  StateParts save_changed() override { return open_.save_changed(); }

  void load(const StateParts& parts) override {
    open_.load(parts);
    by_start_.clear();
    events_ = 0;
    open_.for_each([this](const Bytes& key, const std::list<Window>& windows) { index(key, windows); });
  }

 private:
  void index(const Bytes& key, const std::list<Window>& windows) {
    Reader::require(!windows.empty(), "a key has no open window");
    by_start_.emplace(windows.front().start, key);
    for (const Window& window : windows) events_ += window.events;
  }

  void open_for(Timestamp time, std::list<Window>& windows) const {
    if (size_.is_count()) {
      if (windows.empty() || windows.back().events == slide_.count) windows.push_back({.start = time});
      return;
    }
    const stream::WindowGrid grid{size_.span, slide_.span};
    Timestamp start = windows.empty() ? grid.first_ending_after(time) : windows.back().start + grid.slide;
    for (; start <= time; start += grid.slide) windows.push_back({.start = start});
  }

  void close_first(const Bytes& key, const auto& close) {
    std::list<Window>& windows = open_[key];
    Window window = std::move(windows.front());
    windows.pop_front();
    by_start_.erase({window.start, key});
    events_ -= window.events;
    if (windows.empty()) {
      open_.erase(key);
    } else {
      by_start_.emplace(windows.front().start, key);
    }
    close(window);
  }

  WindowSize size_;
  WindowSize slide_;
  KeyedState<std::list<Window>> open_;              // Oldest first, and never empty.
  std::set<std::pair<Timestamp, Bytes>> by_start_;  // Of each key's oldest.
  std::uint64_t events_ = 0;
};

}  // namespace bennu::patterns
