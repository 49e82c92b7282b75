#pragma once

#include <functional>

#include "coreservices/core_link.hpp"
#include "layer/directory.hpp"
#include "layer/observer.hpp"
#include "layer/peers.hpp"
#include "layer/post_office.hpp"
#include "layer/replica_store.hpp"
#include "layer/taps.hpp"

namespace bennu {

class Instance;

constexpr std::string_view kZoneAttribute = "zone";

struct LayerOptions {
  std::string name;
  Names core_addresses;  // None for a layer that runs alone.
  Names tags;
  Attributes attributes;        // For ${node.KEY}.
  bool protect = true;          // Without it there is no journal and no checkpoint.
  bool allow_programs = false;  // Whether workflows may run programs here.
  bool simulated = false;
  Observer* observer = nullptr;  // Optional.
};

// The parts of a layer that all its instances share.
struct Services {
  World& world;
  const Registry& registry;
  const LayerOptions& options;
  NodeId self;
  Mail& mail;
  Directory& directory;
  Peers& peers;
  ReplicaStore& store;
  CoreLink& core;
  Taps& taps;
  PostOffice& post_office;
  Observer& observer;
  std::function<void(const Record&)> learn;                   // Takes a record that the core has answered with.
  std::function<Instance*(const InstanceId&)> find_instance;  // Null unless it runs here.
  Task state_changed;                                         // Of an instance.
};

}  // namespace bennu
