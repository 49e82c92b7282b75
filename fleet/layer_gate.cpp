#include "fleet/layer_gate.hpp"

#include <fmt/core.h>

#include "coreservices/storage.hpp"
#include "fleet/permissions.hpp"

namespace bennu {
namespace {

constexpr char kRevoked = 'k';

}  // namespace

LayerGate::LayerGate(RealWorld& real, const KeyRing& keys, const std::string& node_name) : real_(real) {
  const Certificate& own = *keys.certificate;
  if (own.role != KeyRole::kDevice || own.name != node_name) {
    throw UsageError(fmt::format("the key in the state folder is that of the {} {}, not of node {}",
                                 role_name(own.role), own.name, node_name));
  }
  if (next_identity(real.world(), "node " + node_name).id != own.node) {
    throw UsageError("the key was enrolled with another state folder, or this one has lost its state",
                     "Remove node.key, have the key revoked, and enrol the device again.");
  }
  for (const Key& key : load_all<Key>(real.world().disk, kRevoked)) real.network().revoke(key);
  real.network().guard_with(*this);
}

bool LayerGate::admits(const Bearer& from, std::string_view frame) {
  // The layer checks the frame again, so the bulk of the traffic passes on its family alone.
  if (from.is_layer() && frame.size() > 1 && static_cast<Family>(frame[1]) == Family::kBetweenLayers) return true;
  const Unframed message = open_frame(frame);
  if (message.family == Family::kBetweenLayers) {
    Reader::require(may_tell_layer(from, message), "only a device may say that");
    return true;
  }
  Reader::require(from.is(KeyRole::kCore), "only a core may speak as one");
  if (message.family != kSiteFamily) return true;

  const auto decoded = decode<SiteMessage>(message.payload);
  const auto* revocations = std::get_if<Revocations>(&decoded);
  Reader::require(revocations != nullptr, "it is not meant for a layer");
  Transaction change;
  for (const Key& key : revocations->keys) {
    real_.network().revoke(key);
    change.put.emplace_back(storage_key(kRevoked, key), encode(key));
  }
  const Bytes stored = site_frame(RevocationsStored{revocations->keys.size()});
  real_.world().disk.write(std::move(change), [this, core = from.node, stored] {
    real_.network().send({core}, Lane::kControl, Traffic::kControl, stored);
  });
  return false;
}

}  // namespace bennu
