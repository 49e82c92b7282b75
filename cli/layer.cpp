#include "layer/layer.hpp"

#include "cli/loading.hpp"
#include "cli/plugins.hpp"
#include "cli/serving.hpp"
#include "cli/subcommands.hpp"
#include "fleet/layer_gate.hpp"
#include "lab/local/plug.hpp"
#include "layer/workflows/workflows.hpp"
#include "processes/rules.hpp"

namespace bennu::cli {
namespace {

LayerOptions layer_options(const Arguments& arguments) {
  LayerOptions options{.name = arguments.text("--name"),
                       .core_addresses = core_addresses(arguments),
                       .tags = arguments.all("--tag"),
                       .allow_programs = arguments.has(kAllowPrograms.name)};
  arguments.parsed("--name", check_node_name);
  arguments.parsed("--tag", [&](const std::string& /*last*/) {
    for (const std::string& tag : options.tags) check_node_name(tag);
  });
  for (const auto& [key, value] : arguments.pairs("--attribute")) options.attributes[key] = value;
  if (arguments.has("--zone")) {
    arguments.parsed("--zone", check_node_name);
    options.attributes[std::string(kZoneAttribute)] = arguments.text("--zone");
  }
  return options;
}

std::string metrics_of(const Layer& layer) {
  return single_metric("layer_instances", "The instances that it hosts.", layer.tenures().size()) +
         single_metric("layer_copies", "The instances whose state it holds.", layer.store().copies().size()) +
         single_metric("layer_dropped_frames_total", "Wrong or forbidden frames.", layer.dropped_frames());
}

Exit run_layer(const Arguments& arguments) {
  const LayerOptions options = layer_options(arguments);
  const Registry registry = with_workflows(operator_types(arguments));
  RealWorldOptions world = serving_world(arguments);
  world.print_style = arguments.has("--labelled") ? PrintStyle::kLabelled : PrintStyle::kPlain;
  RealWorld real(world);
  std::optional<LayerGate> gate;
  if (world.keys) gate.emplace(real, *world.keys, options.name);
  Plug plug(real.world(), arguments.text("--cut-while"));
  Layer layer(arguments.has("--cut-while") ? plug.world() : real.world(), registry, options);
  std::unique_ptr<Monitor> monitor;
  const HaltGuard guard(real);
  monitor = monitor_for(arguments, real.world(), [&layer] { return metrics_of(layer); });
  return serve(real, "node " + options.name);
}

}  // namespace

Subcommand layer_command() {
  return {
      .name = "layer",
      .help = "Runs a device's layer, which hosts operators and their backups.",
      .options = with_serving_options(
          {{.name = "--name", .value = "NODE", .help = "The node's name.", .required = true},
           kCore,
           {.name = "--listen",
            .value = "HOST:PORT",
            .help = "Where to listen; port 0 picks a free one.",
            .initial = "127.0.0.1:0"},
           {.name = "--state", .value = "DIR", .help = "The folder for journals and checkpoints.", .required = true},
           {.name = "--tag",
            .value = "TAG",
            .help = "What the device has, for `needs` and `each`. May be repeated.",
            .repeated = true},
           {.name = "--zone",
            .value = "ZONE",
            .help = "Names the nodes that may fail together. Backups go to other zones."},
           {.name = "--attribute",
            .value = "KEY=VALUE",
            .help = "A value for ${node.KEY}. May be repeated.",
            .repeated = true},
           {.name = "--labelled", .help = "Writes each printed line as JSON, with its operator and row number."},
           {.name = "--cut-while", .value = "FILE", .help = "For trials: loses all traffic while this file exists."},
           kPlugin,
           kAllowPrograms}),
      .run = run_layer};
}

}  // namespace bennu::cli
