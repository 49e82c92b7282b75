#include "fleet/authority.hpp"

#include <fmt/core.h>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "coreservices/repository.hpp"
#include "coreservices/storage.hpp"
#include "processes/rules.hpp"

namespace bennu {
namespace {

constexpr char kMember = 'K';
constexpr char kInvitation = 'T';

constexpr const char* kInviteAgain = "Ask an admin for a new one: bennu keys invite NAME";

}  // namespace

Authority::Authority(World& world, SigningKeys signing) : world_(world), signing_(std::move(signing)) {
  for (const Member& member : load_all<Member>(world.disk, kMember)) {
    if (!member.certificate.is_signed_by(signing_.site())) {
      throw UsageError("this core's keys are not those of the site whose metadata it has",
                       "Give every core a copy of the same node.key.");
    }
    add(member);
  }
  if (!knows(signing_.founder.key)) add({signing_.founder});
  for (const Invited& invited : load_all<Invited>(world.disk, kInvitation)) invited_[invited.invite.digest] = invited;
}

bool Authority::has_register(Disk& disk) { return !disk.read_now(keys_under({kMember})).empty(); }

void Authority::add(const Member& member) {
  const Certificate& certificate = member.certificate;
  members_[certificate.key] = member;
  if (member.revoked) {
    revoked_.push_back(certificate.key);
  } else {
    holders_[certificate.name] = certificate.key;
  }
}

const Member* Authority::holder(const std::string& name) const {
  const Key* key = lookup(holders_, name);
  return key == nullptr ? nullptr : &members_.at(*key);
}

std::vector<Member> Authority::members() const {
  std::vector<Member> all;
  all.reserve(members_.size());
  for (const auto& [name, key] : holders_) all.push_back(members_.at(key));
  for (const Key& key : revoked_) all.push_back(members_.at(key));
  return all;
}

void Authority::require_free(const std::string& name) const {
  if (holder(name) == nullptr) return;
  throw UsageError(name + " has a key already", "To replace it, first run: bennu keys revoke " + name);
}

std::size_t Authority::withdraw(const std::function<bool(const Invited&)>& is_over, Transaction& change) {
  return std::erase_if(invited_, [&](const auto& entry) {
    if (!is_over(entry.second)) return false;
    change.erase.push_back(only_key(storage_key(kInvitation, entry.first)));
    return true;
  });
}

void Authority::invite(const Invite& invite) {
  if (invited_.contains(invite.digest)) return;
  check_node_name(invite.name);
  if (invite.role >= KeyRole::kCore) throw UsageError("a key is for a device, a viewer or an admin");
  if (invite.valid_for <= Duration::zero() || invite.valid_for > kLongestInvitation) {
    throw UsageError("a token is valid for more than no time, and at most " + format_duration(kLongestInvitation));
  }
  require_free(invite.name);
  const Timestamp now = world_.clock.wall_time();
  Transaction change;
  const std::size_t expired = withdraw([now](const Invited& each) { return each.expires < now; }, change);
  if (expired == 0 && invited_.size() >= kMaxInvitations) {
    throw UsageError(fmt::format("{} tokens have not expired yet, which is the limit", kMaxInvitations));
  }
  const Invited& invited = invited_[invite.digest] = {invite, now + invite.valid_for};
  change.put.emplace_back(storage_key(kInvitation, invite.digest), encode(invited));
  world_.disk.write(std::move(change), [] {});
}

// A certificate makes its bearer that node, so the id must be nobody else's.
void Authority::require_own(NodeId node, const std::string& name, NodeId core, const Repository& repository) const {
  const bool is_node_id = (static_cast<std::uint64_t>(node) & 1U) != 0;
  const bool is_anothers = repository.nodes().contains(node) && repository.name_of(node) != name;
  const bool is_certified = std::ranges::any_of(members_, [&](const auto& entry) {
    return entry.second.certificate.node == node && entry.second.certificate.name != name;
  });
  if (!is_node_id || node == core || is_anothers || is_certified) {
    throw UsageError("this state folder is another node's", "Give each device a folder of its own, never a copy.");
  }
}

const Member& Authority::enrol(const Enrol& enrol, const Key& key, NodeId core, const Repository& repository) {
  Invited* invited = lookup(invited_, digest_of(enrol.secret));
  if (invited != nullptr && invited->used_by == key) return members_.at(key);
  if (invited == nullptr || invited->expires < world_.clock.wall_time()) {
    throw UsageError("the token is unknown, withdrawn or expired", kInviteAgain);
  }
  if (invited->used_by) throw UsageError("the token has been used", kInviteAgain);
  const Invite& invite = invited->invite;
  require_free(invite.name);
  if (knows(key)) throw UsageError("this key has been enrolled before");
  if (members_.size() >= kMaxKeys) throw UsageError(fmt::format("the site has reached its limit of {} keys", kMaxKeys));
  const bool is_device = invite.role == KeyRole::kDevice;
  if (is_device) require_own(enrol.node, invite.name, core, repository);

  invited->used_by = key;
  const Member member{signing_.sign({key, invite.role, invite.name, is_device ? enrol.node : NodeId::kNone})};
  add(member);
  world_.disk.write({.put = {{storage_key(kMember, key), encode(member)},
                             {storage_key(kInvitation, invite.digest), encode(*invited)}}},
                    [] {});
  return members_.at(key);
}

std::optional<Key> Authority::revoke(const std::string& name) {
  const Member* held = holder(name);
  Transaction change;
  const std::size_t withdrawn = withdraw([&](const Invited& each) { return each.invite.name == name; }, change);
  const auto is_namesake = [&](const Key& key) { return members_.at(key).certificate.name == name; };
  if (held == nullptr && withdrawn == 0 && std::ranges::none_of(revoked_, is_namesake)) {
    Names names;
    for (const auto& [known, key] : holders_) names.push_back(known);
    throw UsageError("there is no key named " + in_quotes(name), suggest(name, names));
  }
  std::optional<Key> key;
  if (held != nullptr) {
    const Member revoked{held->certificate, true};
    key = revoked.certificate.key;
    holders_.erase(name);
    add(revoked);
    change.put.emplace_back(storage_key(kMember, *key), encode(revoked));
  }
  world_.disk.write(std::move(change), [] {});
  return key;
}

}  // namespace bennu
