#include "layer/post_office.hpp"

#include <mutex>
#include <set>

#include "base/containers.hpp"
#include "layer/services.hpp"
#include "operators/api/postbox.hpp"

namespace bennu {
namespace {

// What it takes to keep a letter, beyond its body.
constexpr std::size_t kLetterOverheadBytes = 64;

// The first is its neighbour in a ring, so no part of the group is left to itself. The others shorten the ways.
std::set<std::uint32_t> contacts_of(std::uint32_t index, std::uint32_t group_size, std::size_t count) {
  std::set<std::uint32_t> chosen;
  if (count == 0 || group_size < 2) return chosen;
  chosen.insert((index + group_size - 1) % group_size);
  Random random(index);
  while (chosen.size() < std::min<std::size_t>(count, group_size - 1)) {
    chosen.insert(static_cast<std::uint32_t>((index + 1 + random.below(group_size - 1)) % group_size));
  }
  return chosen;
}

}  // namespace

class PostOffice::Box final : public Postbox {
 public:
  Box(Services& services, const InstanceId& owner)
      : services_(services),
        owner_(owner),
        address_{owner.index, static_cast<std::uint64_t>(services.self), services.world.network.address()} {
    // A group that grows later changes nobody's contacts: each newcomer has its own.
    const auto deployment = services.directory.deployment(owner.deployment);
    if (deployment != nullptr) group_size_ = deployment->group_sizes.at(owner.op);
  }

  // `ring` has `serve` called on the node's thread.
  void set_doorbell(Task ring) { ring_ = std::move(ring); }

  const PeerAddress& address() const override { return address_; }

  void send(std::vector<Letter> letters) override {
    if (letters.empty()) return;
    {
      const std::scoped_lock lock(mutex_);
      outgoing_.push_back(std::move(letters));
    }
    ring_();
  }

  std::vector<Bytes> collect() override {
    const std::scoped_lock lock(mutex_);
    waiting_bytes_ = 0;
    return std::exchange(waiting_, {});
  }

  std::vector<PeerAddress> contacts(std::size_t count) override {
    std::vector<PeerAddress> known;
    {
      const std::scoped_lock lock(mutex_);
      contacts_wanted_ = count;
      known = contacts_;
    }
    ring_();
    return known;
  }

  void receive(Bytes body) {
    const std::scoped_lock lock(mutex_);
    if (waiting_bytes_ + body.size() > kMaxWaitingBytes) return;
    waiting_bytes_ += body.size() + kLetterOverheadBytes;
    waiting_.push_back(std::move(body));
  }

  void serve() {
    const std::scoped_lock lock(mutex_);
    if (services_.options.core_addresses.empty()) outgoing_.clear();  // A layer that runs alone has no network.
    for (std::vector<Letter>& letters : outgoing_) {
      for (Letter& letter : letters) {
        const InstanceId receiver{owner_.deployment, owner_.op, letter.to.index};
        services_.world.network.send_datagram({NodeId{letter.to.node}, std::move(letter.to.where)},
                                              frame_of(Datagram{receiver, std::move(letter.body)}));
      }
    }
    outgoing_.clear();
    if (contacts_wanted_ > 0) look_up_contacts(std::exchange(contacts_wanted_, 0));
  }

 private:
  void look_up_contacts(std::size_t count) {
    contacts_.clear();
    Directory& directory = services_.directory;
    for (const std::uint32_t index : contacts_of(owner_.index, group_size_, count)) {
      const InstanceId contact{owner_.deployment, owner_.op, index};
      const Record* record = directory.record(contact);
      if (const NodeInfo* host = record == nullptr ? nullptr : directory.node(record->host)) {
        contacts_.push_back({index, static_cast<std::uint64_t>(host->id), host->address});
      } else if (record == nullptr && !directory.wanted().contains(contact)) {
        directory.want(contact);
        services_.state_changed();
      }
    }
  }

  Services& services_;  // Only for the node's thread.
  InstanceId owner_;
  PeerAddress address_;
  std::uint32_t group_size_ = 0;
  Task ring_;

  std::mutex mutex_;
  std::vector<std::vector<Letter>> outgoing_;
  std::vector<Bytes> waiting_;
  std::size_t waiting_bytes_ = 0;
  std::size_t contacts_wanted_ = 0;
  std::vector<PeerAddress> contacts_;
};

std::shared_ptr<Postbox> PostOffice::open(Services& services, const InstanceId& owner) {
  std::erase_if(boxes_, [](const auto& entry) { return entry.second.expired(); });
  const auto box = std::make_shared<Box>(services, owner);
  box->set_doorbell(services.world.workers.doorbell(lifetime_.guard([weak = std::weak_ptr(box)] {
    if (const auto kept = weak.lock()) kept->serve();
  })));
  boxes_[owner] = box;
  return box;
}

void PostOffice::deliver(Datagram datagram) {
  const std::weak_ptr<Box>* known = lookup(boxes_, datagram.receiver);
  if (const auto box = known == nullptr ? nullptr : known->lock()) box->receive(std::move(datagram.body));
}

}  // namespace bennu
