#include "cli/json_report.hpp"

#include <boost/json/serialize.hpp>

#include "cli/terminal.hpp"
#include "wire/keys/keys.hpp"

namespace bennu::cli {
namespace {

namespace json = boost::json;

json::array to_json(const Names& names) {
  json::array items;
  for (const std::string& name : names) items.emplace_back(name);
  return items;
}

json::object to_json(const InstanceStatus& instance) {
  const Vitals& vitals = instance.vitals;
  return {{"operator", instance.op},
          {"index", instance.id.index},
          {"node", instance.node},
          {"backups", to_json(instance.backups)},
          {"pinned", instance.pinned},
          {"state", state_name(vitals.state)},
          {"problem", vitals.problem},
          {"rows_in", vitals.rows.in},
          {"rows_out", vitals.rows.out},
          {"rows_late", vitals.rows.late},
          {"rows_rejected", vitals.rows.rejected},
          {"rows_missing", vitals.rows.missing},
          {"rows_bypassed", vitals.rows.bypassed},
          {"rows_dropped", vitals.rows.dropped},
          {"gaps", vitals.gaps},
          {"restores", vitals.restores},
          {"checkpoint_bytes", vitals.checkpoint_bytes},
          {"retained_bytes", vitals.retained_bytes}};
}

json::object to_json(const NodeStatus& node) {
  return {{"name", node.info.name},
          {"state", node.up ? "up" : "down"},
          {"tags", to_json(node.info.tags)},
          {"address", without_key(node.info.address)},
          {"draining", node.info.draining},
          {"instances", node.instances},
          {"load", node.load},
          {"dropped_frames", node.dropped_frames}};
}

}  // namespace

json::value to_json(const ProcessStatus& process) {
  json::array instances;
  for (const InstanceStatus& instance : process.instances) instances.emplace_back(to_json(instance));
  return json::object{{"name", process.name},
                      {"state", state_name(process.state)},
                      {"problem", process.problem},
                      {"instances", std::move(instances)}};
}

json::value to_json(const Status& status) {
  json::array nodes;
  for (const NodeStatus& node : status.nodes) nodes.emplace_back(to_json(node));
  json::array processes;
  for (const ProcessStatus& process : status.processes) processes.push_back(to_json(process));
  return json::object{
      {"nodes", std::move(nodes)}, {"processes", std::move(processes)}, {"dropped_frames", status.dropped_frames}};
}

void write_json(const json::value& value) { write_result(json::serialize(value) + "\n"); }

}  // namespace bennu::cli
