#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "base/error.hpp"
#include "operators/lift/interfaces.hpp"

namespace bennu::lift {

using DataObject = Event;
using DataId = std::uint64_t;
constexpr std::string_view kObjectDataKey = "objectData";
constexpr std::string_view kMetaDataKey = "metaData";

// A filter's objects, each until its expiry. Its time is that of the events that it listens to, so a replay expires
// the same objects.
class Storage final : public StreamListener {
 public:
  static constexpr Timestamp kNoExpiry = Timestamp::max();

  explicit Storage(std::size_t most_objects = 1'000'000) : most_objects_(most_objects) {}

  // Removes what has expired by the event's timestamp.
  void update(const Event& event) override {
    now_ = std::max(now_, event.timestamp().value_or(now_));
    expire();
  }

  // Throws an Error if it is full.
  DataId store(DataObject object, Timestamp expiry = kNoExpiry) {
    if (objects_.size() >= most_objects_) {
      throw Error("the storage is full, with " + std::to_string(most_objects_) + " objects");
    }
    objects_.emplace(++last_id_, std::pair(std::move(object), expiry));
    set_expiration(last_id_, expiry);
    return last_id_;
  }

  std::optional<DataObject> retrieve(DataId id) const {
    const auto found = objects_.find(id);
    return found == objects_.end() ? std::nullopt : std::optional(found->second.first);
  }

  // In the order of storing.
  std::vector<DataId> retrieve() const {
    std::vector<DataId> ids;
    ids.reserve(objects_.size());
    for (const auto& entry : objects_) ids.push_back(entry.first);
    return ids;
  }

  // These return false if there is no such object, or it has expired.
  bool update(DataId id, DataObject object) {
    const auto found = objects_.find(id);
    if (found != objects_.end()) found->second.first = std::move(object);
    return found != objects_.end();
  }

  bool set_expiration(DataId id, Timestamp expiry) {
    const auto found = objects_.find(id);
    if (found == objects_.end()) return false;
    by_expiry_.erase({std::exchange(found->second.second, expiry), id});
    by_expiry_.emplace(expiry, id);
    expire();
    return true;
  }

  bool remove(DataId id) { return set_expiration(id, kNoWatermark); }

  // Every object that equals it.
  bool remove(const DataObject& object) {
    bool removed = false;
    for (const DataId id : retrieve()) removed |= objects_.at(id).first == object && remove(id);
    return removed;
  }

  void clear() {
    objects_.clear();
    by_expiry_.clear();
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(now_, last_id_, objects_, by_expiry_); }

 private:
  void expire() {
    for (; !by_expiry_.empty() && by_expiry_.begin()->first <= now_; by_expiry_.erase(by_expiry_.begin())) {
      objects_.erase(by_expiry_.begin()->second);
    }
  }

  std::size_t most_objects_;
  Timestamp now_ = kNoWatermark;
  DataId last_id_ = 0;
  std::map<DataId, std::pair<DataObject, Timestamp>> objects_;
  std::set<std::pair<Timestamp, DataId>> by_expiry_;
};

}  // namespace bennu::lift
