#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "operators/api/operator.hpp"
#include "operators/api/params.hpp"

namespace bennu {

enum class Role : std::uint8_t {
  kSource,  // Derives from Source, and has no inputs.
  kTransform,
  kSink,       // Acts on a target that holds no position: after a failure, its last steps may be repeated.
  kExactSink,  // Checks its position in the target, so that a repeated step writes nothing twice.
  kAgent,      // Derives from Agent.
};

// What the conformance test runs an operator with.
struct Example {
  Settings with;                        // A relative path is in the folder that holds `files`.
  std::map<std::string, Bytes> files;   // By name.
  std::map<std::string, Batch> inputs;  // By port, each in the order of its timestamps.
  std::vector<Bytes> readings;          // For a source that only the world can feed: what `poll` might return.
  // For a sink whose files may differ and yet hold the same: what the folder holds, as lines.
  std::function<Names(const std::string& folder)> contents;
};

// An operator type's declaration.
struct OperatorSpec {
  std::string_view type;
  std::string_view help;
  Role role = Role::kTransform;
  std::vector<ParamSpec> params;
  std::vector<std::string_view> inputs = {kInPort};    // Ignored for a source.
  std::vector<std::string_view> outputs = {kOutPort};  // Without the failure ports. Ignored for a sink.
  std::vector<std::string_view> needs;                 // Tags that its node must have.
  std::string_view key_param;                          // Names the columns by which `parallelism` may split it.
  std::string_view ports_param;  // A map whose names are further outputs, with the columns that `describe` gives.
  std::string_view delay_param;  // A duration that the `max_delay` of the sources before it is raised to.
  // Outputs that are used with `emit_to`. Between two `each` groups their channels open at first use, carry no
  // watermark, and may join any two nodes; other edges between groups of one tag stay on their node.
  std::vector<std::string_view> addressed;
  bool stateless = false;  // Then `parallelism` needs no key.
  bool uses_timers = false;
  bool uses_watermarks = false;
  bool local = false;  // It uses its node's files or devices, so it is pinned wherever it starts.
  // The parameters that a live update may change while the state is kept. Of a stateless type, any may change.
  std::vector<std::string_view> tunable;
  bool rescales = false;  // It has `absorb`, so a live update may change its `parallelism` or `pin`.
  std::function<std::vector<Example>()> examples;
  std::function<std::unique_ptr<Operator>(const Params&)> create;  // Filled in by Registry::add<T>().
};

class Registry {
 public:
  // T has `static OperatorSpec spec()` and a constructor from `const Params&`.
  template <class T>
  void add() {
    OperatorSpec spec = T::spec();
    spec.create = [](const Params& params) { return std::make_unique<T>(params); };
    add(std::move(spec));
  }
  // Throws an Error if the type's name is taken.
  void add(OperatorSpec spec);

  const OperatorSpec* find(std::string_view type) const;  // Null if there is none.
  // Throws a UsageError with a suggestion if there is none.
  const OperatorSpec& at(std::string_view type) const;
  Names types() const;  // In alphabetical order.

  // Checks the settings, and constructs the operator.
  std::unique_ptr<Operator> create(std::string_view type, Settings settings) const;

 private:
  std::map<std::string, OperatorSpec, std::less<>> specs_;
};

}  // namespace bennu
