#pragma once

#include <functional>
#include <memory>
#include <string>

#include "cli/running.hpp"
#include "fleet/etcd/gateway.hpp"
#include "fleet/monitor.hpp"

// What the core and the layer share, as programs that are left running.
namespace bennu::cli {

// The subcommand's own, and then those for addresses, logs and metrics.
std::vector<Option> with_serving_options(std::vector<Option> own);
// With the keys in the state folder, if it has any.
RealWorldOptions serving_world(const Arguments& arguments);
// Null without --metrics.
std::unique_ptr<Monitor> monitor_for(const Arguments& arguments, World& world, std::function<std::string()> metrics);

constexpr Option kInsecure{.name = "--insecure", .help = "Accepts that others can reach it without a key or a token."};
constexpr Option kEtcd{.name = "--etcd", .value = "URL[,...]", .help = "Keeps the metadata in this etcd cluster."};

std::vector<Option> with_etcd_options(std::vector<Option> own);
// No members without --etcd.
etcd::Options etcd_options(const Arguments& arguments);

}  // namespace bennu::cli
