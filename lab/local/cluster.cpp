#include "lab/local/cluster.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <csignal>
#include <optional>

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

#include "base/text.hpp"
#include "lab/local/descriptor.hpp"
#include "lab/local/reserved_port.hpp"

namespace bennu {
namespace {

PrintedLine parse_labelled(const std::string& line) {
  try {
    const boost::json::value json = boost::json::parse(line, {}, {.allow_invalid_utf8 = true});
    const boost::json::value& row = json.at("row");
    return {.op = std::string(json.at("operator").as_string()),
            .instance = json.at("instance").to_number<std::uint32_t>(),
            .row = row.is_null() ? std::nullopt : std::optional(row.to_number<std::uint64_t>()),
            .text = std::string(json.at("text").as_string())};
  } catch (const std::exception&) {
    throw Error("a layer printed a line that is no sink's: " + in_quotes(line));
  }
}

}  // namespace

struct Cluster::Device {
  ScenarioNode node;
  std::string stem;  // Of the paths of its files.
  ReservedPort port;
  std::optional<Child> child;

  std::string state() const { return stem + ".state"; }
  std::string cut_mark() const { return stem + ".cut"; }
};

Cluster::Cluster(std::string program, const ScratchFolder& folder, const std::vector<ScenarioNode>& nodes)
    : program_(std::move(program)) {
  const auto add = [&](const ScenarioNode& node) {
    devices_.emplace(node.name, std::make_unique<Device>(node, folder.path(node.name)));
  };
  add({.name = std::string(kCoreName)});
  for (const ScenarioNode& node : nodes) add(node);
}

Cluster::~Cluster() = default;

std::string Cluster::address(std::string_view name) const { return device(name).port.address(); }
std::string Cluster::log_path(std::string_view name) const { return device(name).stem + ".log"; }

Child* Cluster::child(std::string_view name) {
  std::optional<Child>& running = device(name).child;
  return running ? &*running : nullptr;
}

void Cluster::start(const Names& names) {
  for (const std::string& name : names) start(device(name));
}

void Cluster::start_all() {
  start(device(kCoreName));
  for (const auto& [name, each] : devices_) start(*each);
}

void Cluster::apply(FaultKind fault, const Names& names) {
  require_local(fault);
  if (fault == FaultKind::kFreeze || fault == FaultKind::kThaw) {
    signal(names, fault == FaultKind::kFreeze ? SIGSTOP : SIGCONT);
    return;
  }
  kill(names);
  if (fault == FaultKind::kWipe) {
    for (const std::string& name : names) std::filesystem::remove_all(device(name).state());
  }
  if (fault != FaultKind::kKill) start(names);
}

void Cluster::set_cut(std::string_view name, bool cut) {
  const std::string mark = device(name).cut_mark();
  if (cut) {
    const Descriptor made(::open(mark.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666), "write " + mark);
  } else {
    std::filesystem::remove(mark);
  }
}

bool Cluster::discard_printed_but(std::uint64_t bytes) {
  bool skipped = false;
  for (LineFollower& output : outputs_) skipped |= output.discard_all_but(bytes);
  return skipped;
}

std::vector<PrintedLine> Cluster::take_printed() {
  std::vector<PrintedLine> printed;
  for (LineFollower& output : outputs_) {
    for (const std::string& line : output.take()) printed.push_back(parse_labelled(line));
  }
  return printed;
}

void Cluster::check() {
  for (const auto& [name, each] : devices_) {
    const std::optional<int> status = each->child ? each->child->poll() : std::nullopt;
    if (!status) continue;
    const std::vector<std::string> log = LineFollower(log_path(name)).take();
    throw Error(fmt::format("{} has ended by itself, with status {}. The last that it said: {}", name, *status,
                            log.empty() ? "nothing" : log.back()));
  }
}

Cluster::Device& Cluster::device(std::string_view name) const {
  const auto found = devices_.find(name);
  invariant(found != devices_.end(), "only the scenario's nodes are named");
  return *found->second;
}

void Cluster::start(Device& device) {
  if (device.child) return;
  const ScenarioNode& node = device.node;
  Names arguments{node.name == kCoreName ? "core" : "layer", "--listen", device.port.address(), "--state",
                  device.state()};
  if (node.name != kCoreName) {
    arguments.insert(arguments.end(), {"--name=" + node.name, "--core", address(kCoreName), "--labelled", "--cut-while",
                                       device.cut_mark()});
    for (const std::string& tag : node.tags) arguments.push_back("--tag=" + tag);
    for (const std::string& file : node.plugins) arguments.push_back("--plugin=" + file);
    if (node.allow_programs) arguments.emplace_back("--allow-programs");
    for (const auto& [key, value] : node.attributes) arguments.push_back(fmt::format("--attribute={}={}", key, value));
  }
  const std::string output = fmt::format("{}.{}.out", device.stem, outputs_.size());
  device.child.emplace(
      Launch{.program = program_, .arguments = arguments, .output = output, .log = log_path(node.name)});
  outputs_.emplace_back(output);
}

void Cluster::signal(const Names& names, int number) {
  for (const std::string& name : names) {
    if (const Child* running = child(name)) running->signal(number);
  }
}

void Cluster::kill(const Names& names) {
  signal(names, SIGSTOP);  // So that none lives to see another die.
  signal(names, SIGKILL);
  for (const std::string& name : names) device(name).child.reset();
}

void require_local(FaultKind fault) {
  using enum FaultKind;
  if (fault == kKill || fault == kRestart || fault == kWipe || fault == kFreeze || fault == kThaw) return;
  throw UsageError(fmt::format("the fault `{}` needs a simulated network", fault_name(fault)),
                   "Run the scenario with `bennu simulate`.");
}

}  // namespace bennu
