#pragma once

#include <map>
#include <optional>
#include <vector>

#include "fleet/site_messages.hpp"

namespace bennu {

class Repository;

constexpr std::size_t kMaxKeys = 100'000;  // With the revoked ones.
constexpr std::size_t kMaxInvitations = 10'000;
constexpr Duration kLongestInvitation = std::chrono::days(30);

// The core's register of keys and invitations. A change shows at once, and is written in the disk's order. Each call
// throws a UsageError for what cannot be done, and may be repeated.
class Authority {
 public:
  Authority(World& world, SigningKeys signing);

  // Whether a key was ever enrolled or revoked with this disk.
  static bool has_register(Disk& disk);

  void invite(const Invite& invite);
  // `core` is the core's own id.
  const Member& enrol(const Enrol& enrol, const Key& key, NodeId core, const Repository& repository);
  // Returns the key, unless it was revoked already. Also withdraws invitations to that name.
  std::optional<Key> revoke(const std::string& name);

  // The one of that name that is not revoked, or null.
  const Member* holder(const std::string& name) const;
  bool knows(const Key& key) const { return members_.contains(key); }
  std::vector<Member> members() const;
  const std::vector<Key>& revoked() const { return revoked_; }

 private:
  struct Invited {
    Invite invite;
    Timestamp expires;
    std::optional<Key> used_by;

    void serialize(auto& archive, unsigned /*version*/) { archive(invite, expires, used_by); }
  };

  void add(const Member& member);
  void require_free(const std::string& name) const;
  void require_own(NodeId node, const std::string& name, NodeId core, const Repository& repository) const;
  // Returns how many.
  std::size_t withdraw(const std::function<bool(const Invited&)>& is_over, Transaction& change);

  World& world_;
  SigningKeys signing_;
  std::map<Key, Member> members_;
  std::map<std::string, Key> holders_;
  std::vector<Key> revoked_;
  std::map<Key, Invited> invited_;
};

}  // namespace bennu
