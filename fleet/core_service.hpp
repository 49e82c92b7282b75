#pragma once

#include <map>
#include <memory>
#include <optional>

#include "coreservices/core.hpp"
#include "fleet/authority.hpp"
#include "fleet/chronicle.hpp"
#include "fleet/query_desk.hpp"
#include "wire/real/real_world.hpp"
#include "wire/real/zmq_network.hpp"

namespace bennu {

// The core as a site runs it: behind its gate, with its register of keys and its history.
class CoreService final : private Gate {
 public:
  // `keys` are those of the world, or null. Throws a UsageError if they are not the store's.
  CoreService(RealWorld& real, Disk& store, const KeyRing* keys);

  Status status() const { return core_.status(); }

 private:
  struct Told {
    std::uint64_t stored = 0;  // Revocations.
    Instant again_at;
  };

  bool admits(const Bearer& from, std::string_view frame) override;
  bool admits_to_core(const Bearer& from, const ToCore& message);
  void on_site_message(const Bearer& from, const SiteMessage& message);
  SiteAnswer answer(const Bearer& from, const SiteQuestion& question);
  Authority& authority();
  void revoke(const std::string& name);
  void remove_node(const std::string& name);
  void tell_revocations(NodeId layer, Told& told);
  void watch();

  RealNetwork& network_;
  World world_;
  Instant started_at_;
  // These three read the store, which must come before the core's first write.
  std::optional<Authority> authority_;
  Chronicle chronicle_;
  QueryDesk queries_;
  Core core_;
  std::map<NodeId, Told> layers_;
  Alarm alarm_;
};

}  // namespace bennu
