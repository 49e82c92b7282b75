#pragma once

#include <fmt/core.h>

#include <map>
#include <string>
#include <vector>

#include "base/error.hpp"
#include "lab/scenario/scenario.hpp"
#include "operators/api/harness.hpp"
#include "tests/rig/test_operators.hpp"
#include "tests/support/files.hpp"

namespace bennu::test {

// A copy of one of the examples in processes/examples/lift, with a test's settings and changes.
class ExampleCopy {
 public:
  using Values = std::map<std::string, std::string>;

  ExampleCopy(std::string name, Values values) : name_(std::move(name)), values_(std::move(values)) {
    for (const std::string& file : {name_ + ".yaml", name_ + ".scenario.yaml"}) {
      folder_.write(file, read_file(source_path("processes/examples/lift/" + file)));
    }
  }

  const std::string& name() const { return name_; }
  std::string path(const std::string& file) const { return folder_.path(file); }
  std::string key_path() const { return path("out/scanners.key"); }
  void set(const std::string& key, const std::string& value) { values_[key] = value; }

  // Everywhere in the process.
  void replace(const std::string& old, const std::string& with) {
    std::string text = process();
    invariant(text.find(old) != std::string::npos, "the example has the text to replace");
    for (auto at = text.find(old); at != std::string::npos; at = text.find(old, at + with.size())) {
      text.replace(at, old.size(), with);
    }
    folder_.write(name_ + ".yaml", text);
  }

  // Leaves the devices only their source, whose rows all go to a coordinator that counts them.
  void send_everything() {
    const std::string text = process();
    const std::string source = scenario().plan.operators.front().name;
    const std::string kept = text.substr(0, text.rfind(":\n", text.find("\n    type:", text.find("\n    with:"))));
    folder_.write(name_ + ".yaml",
                  fmt::format("{}\n    release: true\n  central: {{type: accumulate, from: {}, needs: [server], "
                              "prefer: server, with: {{compute: {{n: 'count(*)'}}}}}}\n",
                              kept.substr(0, kept.rfind('\n')), source));
  }

  Scenario scenario() const {
    Overrides overrides;
    for (const auto& [key, value] : values_) overrides[key] = {value};
    return load_scenario(path(name_ + ".scenario.yaml"), overrides, test_registry());
  }

  Harness first_instance(const std::string& name) const {
    const Scenario whole = scenario();
    const PlannedOperator& planned = *std::ranges::find(whole.plan.operators, name, &PlannedOperator::name);
    return {test_registry(), planned.type, instance_settings(planned, 0, "first", {})};
  }

  // What each device's source puts out.
  std::vector<std::vector<Batch>> raw_rows() const {
    const Scenario whole = scenario();
    const PlannedOperator& source = whole.plan.operators.front();
    std::vector<std::vector<Batch>> devices;
    for (const ScenarioNode& node : whole.nodes) {
      if (node.tags != Names{source.placement.each}) continue;
      Settings with = instance_settings(source, static_cast<std::uint32_t>(devices.size()), node.name, node.attributes);
      with["speed"] = "max";
      Harness player(test_registry(), source.type, with);
      player.drain();
      devices.push_back(player.batches());
    }
    return devices;
  }

 private:
  std::string process() const { return read_file(path(name_ + ".yaml")); }

  std::string name_;
  Values values_;
  TempFolder folder_;
};

}  // namespace bennu::test
