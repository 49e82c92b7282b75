#include "lab/scenario/scenario.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>

#include "base/text.hpp"
#include "base/units.hpp"
#include "lab/scenario/draft.hpp"
#include "lab/scenario/fit.hpp"
#include "lab/scenario/node_lists.hpp"
#include "processes/compile.hpp"
#include "processes/parameters.hpp"
#include "processes/rules.hpp"
#include "processes/workflow.hpp"
#include "processes/yaml_form.hpp"

namespace bennu {
namespace {

// In the order of FaultKind.
constexpr auto kFaultNames =
    std::to_array<std::string_view>({"kill", "restart", "wipe", "freeze", "thaw", "cut", "heal", "slow", "lossy"});

// Summed over all nodes and all faults, so that a short file cannot fill the memory.
constexpr std::size_t kMaxSpelledOutBytes = 64 * kMiB;

std::size_t bytes_in(const Names& names) {
  std::size_t bytes = 0;
  for (const std::string& name : names) bytes += sizeof(std::string) + name.size();
  return bytes;
}

std::size_t bytes_in(const ScenarioNode& node) {
  std::size_t bytes = bytes_in(node.tags);
  for (const auto& [key, value] : node.attributes) bytes += bytes_in(Names{key, value});
  return bytes;
}

bool uses(const Yaml& value, const std::string& param) {
  return value.text.find("${" + param + "}") != std::string::npos ||
         std::ranges::any_of(value.items, [&param](const Yaml& item) { return uses(item, param); });
}

// Each step throws a UsageError at the first thing that is wrong.
class ScenarioReader {
 public:
  ScenarioReader(const std::string& path, const Overrides& overrides)
      : root_(read_yaml(path)), problems_(path), form_(problems_), params_(declared_params(), overrides, problems_) {}

  Scenario read(const Overrides& overrides, const Registry& registry, const Draft* draft = nullptr) {
    read_plan(overrides, registry, draft);
    const Yaml& nodes = required("nodes", "List them, as in nodes: {gateway: {}, server: {}}.");
    for (const Yaml* entry : form_.entries(nodes)) {
      step({.line = entry->line, .key = entry->key}, [&] { read_nodes(*entry); });
    }
    step(form_.place(nodes), [&] {
      if (scenario_.nodes.empty()) throw UsageError("there are none", "A scenario needs at least one node.");
    });
    if (const Yaml* duration = root_.find("duration")) scenario_.duration = parsed(*duration, parse_duration);
    if (const Yaml* faults = root_.find("faults")) read_faults(*faults);
    if (draft != nullptr) add_missing_nodes(scenario_);
    check_fit(scenario_, with_workflow_type(registry), nodes.line, problems_);
    stop_at_error(problems_);
    for (Problem& warning : problems_.warnings()) scenario_.warnings.push_back(std::move(warning));
    return std::move(scenario_);
  }

 private:
  static void stop_at_error(const Problems& problems) {
    if (problems.failed()) throw UsageError(problems.errors().front());
  }

  void step(const Place& place, const auto& work) {
    stop_at_error(problems_);
    problems_.attempt(place, work);
    stop_at_error(problems_);
  }

  template <class T>
  std::optional<T> parsed(const Yaml& value, T (*parse)(std::string_view)) {
    std::optional<T> result;
    step(form_.place(value), [&] {
      if (const auto text = params_.text(form_.one(value))) result = parse(*text);
    });
    return result;
  }

  Names names_in(const Yaml& values) {
    Names names;
    for (const Written& value : form_.several(values)) {
      if (auto text = params_.text(value)) names.push_back(std::move(*text));
    }
    return names;
  }

  void spend(std::size_t bytes) {
    spelled_out_bytes_ += bytes;
    if (spelled_out_bytes_ > kMaxSpelledOutBytes) {
      throw UsageError("written out for every node, the scenario passes the limit of " +
                       format_size(kMaxSpelledOutBytes));
    }
  }

  const Yaml& required(const std::string& key, const char* fix) const {
    const Yaml* value = root_.find(key);
    if (value == nullptr)
      throw UsageError(Problem{.file = problems_.file(), .cause = "the scenario has no `" + key + "`", .fix = fix});
    return *value;
  }

  std::vector<Written> declared_params() {
    if (form_.has_known_format(root_, "scenario") && root_.find("operators") != nullptr) {
      problems_.error({}, "this is a process, not a scenario",
                      "Give it to `bennu run`, or name it as `process` in a scenario.");
    }
    stop_at_error(problems_);
    form_.entries(root_, {"bennu", "description", "process", "params", "nodes", "faults", "duration", "layout"});
    const Yaml* params = root_.find("params");
    return params != nullptr ? form_.named(*params) : std::vector<Written>();
  }

  std::string process_path() {
    const Yaml& process = required("process", "Name its process file, as in process: health.yaml.");
    std::filesystem::path path;
    step(form_.place(process), [&] {
      const Override written = params_.plain(form_.one(process)).value_or(Override());
      path = std::filesystem::path(written.folder) / written.value;
      std::error_code error;
      if (written.value.empty()) throw UsageError("it is empty", "Name the process file.");
      if (!exists(path, error)) throw UsageError("there is no file " + in_quotes(path.string()));
    });
    return path;
  }

  void read_plan(const Overrides& overrides, const Registry& registry, const Draft* draft) {
    Problems problems(draft != nullptr ? draft->path : process_path());
    const Yaml yaml = draft != nullptr ? parse_yaml(draft->text, draft->path) : read_yaml(problems.file());
    const ProcessModel process = read_process(yaml, problems);
    stop_at_error(problems);

    const Names own = params_.names();
    std::set<std::string> declared(own.begin(), own.end());
    Overrides passed;
    for (const Written& param : process.params) {
      if (!declared.insert(param.key).second) {
        passed[param.key] =
            params_.plain({.key = param.key, .text = "${" + param.key + "}"}).value_or(Override{.value = "null"});
      } else if (overrides.contains(param.key)) {
        passed[param.key] = overrides.at(param.key);
      }
    }
    check_overrides(overrides, Names(declared.begin(), declared.end()), problems_);
    stop_at_error(problems_);

    if (draft != nullptr && !draft->takes_params) {
      // The process and its nodes must agree on those that make the nodes, such as their number.
      const Yaml* nodes = root_.find("nodes");
      std::erase_if(passed, [nodes](const auto& param) { return nodes == nullptr || !uses(*nodes, param.first); });
    }
    scenario_.plan = compile(process, passed, registry, Paths::kHere, problems);
    stop_at_error(problems);
    scenario_.warnings = problems.warnings();
    // Attributes are written in the scenario, so a path in one is the scenario's.
    const std::string folder = resolve_path(std::filesystem::path(problems_.file()).parent_path(), ".");
    for (PlannedOperator& op : scenario_.plan.operators) {
      for (auto& entry : op.path_folders) entry.second = folder;
    }
  }

  static std::vector<Attributes> members_of(const std::string& key, const Override& value) {
    if (key == "files") return nodes_from_files(value.folder, value.value);
    if (key == "table") return nodes_from_table(resolve_path(value.folder, value.value));
    if (key == "columns") return nodes_from_columns(resolve_path(value.folder, value.value));
    check_setting({.name = "count", .kind = ParamKind::kInteger, .min = 0, .max = kMaxScenarioNodes}, value.value);
    return std::vector<Attributes>(static_cast<std::size_t>(parse_integer(value.value)));
  }

  void read_nodes(const Yaml& entry) {
    ScenarioNode common{.name = entry.key};
    std::optional<std::vector<Attributes>> members;
    std::optional<std::vector<Attributes>> counted;  // For when there is no file to go by.
    Names tables;
    for (const Yaml* setting : form_.entries(entry)) {
      step(form_.place(*setting), [&] {
        const std::string& key = setting->key;
        if (key == "tags") {
          common.tags = names_in(*setting);
          std::for_each(common.tags.begin(), common.tags.end(), check_node_name);
        } else if (const auto value = params_.plain(form_.one(*setting)); !value) {
          return;
        } else if (key == "count") {
          counted = members_of(key, *value);
        } else if (key == "lookup") {
          const bool is_pattern = value->value.find('*') != std::string::npos;
          tables = is_pattern ? files_matching(value->folder, value->value)
                              : Names{resolve_path(value->folder, value->value)};
        } else if (key != "files" && key != "table" && key != "columns") {
          common.attributes[key] = value->value;
        } else if (members) {
          throw UsageError("only one of `files`, `table` and `columns` can be used");
        } else {
          members = members_of(key, *value);
        }
      });
    }
    if (!members) members = std::move(counted);
    for (const std::string& table : tables) {
      if (!members) throw UsageError("`lookup` is for a group of nodes", "Add `count`, `files` or `columns`.");
      if (look_up(table, *members) || members->empty()) continue;
      problems_.warning(form_.place(entry), "no row of " + in_quotes(table) + " is for a node of this group",
                        "Its first column must hold each node's `stem`, or else its `column`, or else its `number`.");
    }
    if (members) {
      add_group(common, std::move(*members));
    } else {
      add_node(std::move(common));
    }
  }

  void claim_name(const std::string& name, Names members) {
    check_node_name(name);
    if (name == kCoreName) throw UsageError("this name stands for the core services' own device", "Choose another.");
    if (!members_by_name_.emplace(name, std::move(members)).second)
      throw UsageError("two nodes are named " + in_quotes(name), "Rename one of them.");
  }

  void add_node(ScenarioNode node) {
    if (scenario_.nodes.size() == kMaxScenarioNodes)
      throw UsageError(fmt::format("a scenario may have at most {} nodes", kMaxScenarioNodes));
    spend(bytes_in(node));
    claim_name(node.name, {node.name});
    scenario_.nodes.push_back(std::move(node));
  }

  void add_group(const ScenarioNode& common, std::vector<Attributes> members) {
    Names names;
    for (Attributes& attributes : members) {
      const std::string number = std::to_string(names.size() + 1);
      for (const auto& own : common.attributes) {
        const auto is_its_heading = [&](const auto& field) { return lower_case(field.first) == lower_case(own.first); };
        if (std::ranges::none_of(attributes, is_its_heading)) attributes.insert(own);
      }
      attributes.emplace("number", number);
      names.push_back(common.name + number);
      add_node({.name = names.back(), .tags = common.tags, .attributes = std::move(attributes)});
    }
    claim_name(common.name, std::move(names));
  }

  Names targets_of(const Yaml& written) {
    Names targets;
    for (const std::string& name : names_in(written)) {
      const auto found = members_by_name_.find(name);
      if (found == members_by_name_.end()) {
        Names known;
        for (const auto& entry : members_by_name_) known.push_back(entry.first);
        throw UsageError("there is no node " + in_quotes(name), suggest(name, known));
      }
      spend(bytes_in(found->second));
      targets.insert(targets.end(), found->second.begin(), found->second.end());
    }
    return targets;
  }

  // Everything but its kind and its nodes. Nothing if its time is null.
  std::optional<Fault> read_fault_settings(const Yaml& entry) {
    Fault fault;
    if (const Yaml* delay = entry.find("delay")) {
      if (entry.find("slow") == nullptr) throw UsageError("`delay` goes with `slow` only");
      fault.delay = parsed(*delay, parse_duration).value_or(fault.delay);
    }
    if (const Yaml* loss = entry.find("loss")) {
      if (entry.find("lossy") == nullptr) throw UsageError("`loss` goes with `lossy` only");
      fault.loss = parsed(*loss, parse_number).value_or(fault.loss);
      if (fault.loss < 0 || fault.loss > 1)
        throw UsageError("`loss` is out of range", "Write a share from 0 to 1, as in 0.2.");
    }
    const Yaml* written_at = entry.find("at");
    if (written_at == nullptr) throw UsageError("the fault has no time", "Add `at`, as in {at: 5s, kill: phone}.");
    const std::optional<Duration> at = parsed(*written_at, parse_duration);
    if (!at) return std::nullopt;
    fault.at = *at;
    return fault;
  }

  void read_fault(const Yaml& entry) {
    Names keys(kFaultNames.begin(), kFaultNames.end());
    keys.insert(keys.end(), {"at", "delay", "loss"});
    const std::vector<const Yaml*> settings = form_.entries(entry, keys);
    stop_at_error(problems_);
    const std::optional<Fault> common = read_fault_settings(entry);
    bool has_kind = false;
    for (const Yaml* setting : settings) {
      const auto* kind = std::find(kFaultNames.begin(), kFaultNames.end(), setting->key);
      if (kind == kFaultNames.end()) continue;
      has_kind = true;
      Fault fault = common.value_or(Fault());
      fault.kind = static_cast<FaultKind>(kind - kFaultNames.begin());
      step(form_.place(*setting), [&] { fault.nodes = targets_of(*setting); });
      if (common && !fault.nodes.empty()) scenario_.faults.push_back(std::move(fault));
    }
    if (!has_kind)
      throw UsageError("the fault does nothing", fmt::format("Add one of: {}.", fmt::join(kFaultNames, ", ")));
  }

  void read_faults(const Yaml& faults) {
    step(form_.place(faults), [&] {
      if (faults.kind != Yaml::Kind::kList && faults.kind != Yaml::Kind::kNull) {
        throw UsageError("it takes a list", "Start each fault with a dash: - {at: 5s, kill: phone}");
      }
    });
    members_by_name_[std::string(kCoreName)] = {std::string(kCoreName)};
    for (const Yaml& entry : faults.items) step({.line = entry.line, .key = faults.key}, [&] { read_fault(entry); });
    std::stable_sort(scenario_.faults.begin(), scenario_.faults.end(),
                     [](const Fault& a, const Fault& b) { return a.at < b.at; });
  }

  Yaml root_;
  Problems problems_;
  FormReader form_;
  Parameters params_;
  Scenario scenario_;
  std::map<std::string, Names> members_by_name_;  // Of each node, itself; of each group, its nodes.
  std::size_t spelled_out_bytes_ = 0;
};

}  // namespace

std::string_view fault_name(FaultKind kind) { return kFaultNames.at(static_cast<std::size_t>(kind)); }

Scenario load_scenario(const std::string& path, const Overrides& overrides, const Registry& registry) {
  return ScenarioReader(path, overrides).read(overrides, registry);
}

Scenario load_draft_scenario(const std::string& path, const Draft& draft, const Registry& registry) {
  return ScenarioReader(path, {}).read({}, registry, &draft);
}

}  // namespace bennu
