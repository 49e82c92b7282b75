#include "tests/rig/story.hpp"

#include <fmt/core.h>

#include <numeric>

#include "base/containers.hpp"
#include "base/overloaded.hpp"
#include "layer/tenure.hpp"

namespace bennu::test {
namespace {

bool matches(const std::string& pattern, const Device& device) { return pattern == kAny || pattern == device.name(); }

}  // namespace

std::any message_in(std::string_view frame) {
  const auto held = [](const auto& message) { return std::any(message); };
  const Unframed opened = open_frame(frame);
  if (opened.family == Family::kBetweenLayers) return std::visit(held, read_peer_message(opened));
  if (opened.family == Family::kFromCore) return std::visit(held, read_from_core(opened));
  return std::visit(Overloaded{held, [&](const Request& request) { return std::visit(held, request.question); }},
                    read_to_core(opened));
}

Story::Story(const std::string& yaml, const Names& nodes)
    : plan_(plan_of(yaml)),
      checker_(plan_, [this] { return cluster_.now(); }),
      cluster_(
          test_registry(), checker_, 1,
          {.print =
               [this](const PrintedLine& line) {
                 if (!line.row) return;
                 lines_.push_back(line);
                 if (printed_[{line.op, line.instance}].try_emplace(*line.row, line.text).first->second != line.text) {
                   checker_.violate(fmt::format("{} printed another row {} than before", line.op, *line.row));
                 }
               },
           .log =
               [this](const std::string& node, const std::string& text) {
                 log_ += fmt::format("{:6} ms {}: {}\n", (cluster_.now() - began_at_) / 1ms, node, text);
               }}),
      began_at_(cluster_.now()) {
  for (const std::string& node : nodes) join(node);
}

void Story::fail(const std::string& why) const { throw Error(why + "\n" + log_); }

void Story::join(const std::string& node) {
  const std::size_t colon = node.find(':');
  const std::size_t at = node.find('@');
  ScenarioNode parsed{node.substr(0, colon)};
  if (colon != std::string::npos) parsed.tags = {node.substr(colon + 1, at - colon - 1)};
  if (at != std::string::npos) parsed.attributes["zone"] = node.substr(at + 1);
  const Device& added = cluster_.add(parsed);
  until(node + " joins", [&] { return repository().nodes().contains(added.id()); });
}

void Story::deploy() {
  const Outcome outcome = order(Deploy{plan_});
  if (outcome.verdict != Verdict::kDone) fail(outcome.detail);
}

Outcome Story::order(Command command) {
  cluster_.command(std::move(command));
  until("the command is answered", [this] { return cluster_.outcome().verdict != Verdict::kPending; });
  return cluster_.outcome();
}

void Story::finish() {
  const Outcome outcome = order(Wait{plan_.name});
  if (outcome.verdict != Verdict::kDone) fail(outcome.detail);
  checker_.audit(status());
  pass(0s);
}

void Story::pass(Duration span) {
  cluster_.timeline().run_until(cluster_.now() + span);
  if (is_violated()) fail(checker_.violation());
}

void Story::until(const std::string& what, const std::function<bool()>& condition, Duration limit) {
  const bool met = cluster_.run_until([&] { return is_violated() || condition(); }, limit);
  if (is_violated()) fail(checker_.violation());
  if (!met) fail(fmt::format("waited in vain until {} ({})", what, cluster_.outcome().detail));
}

void Story::until_printed(std::size_t rows) {
  until(fmt::format("{} rows are printed", rows), [&] { return printed_[{"out", 0}].size() >= rows; });
}

void Story::until_state(const std::string& op, InstanceState state) {
  until(fmt::format("{} is {}", op, state_name(state)), [&] { return reported(op).state == state; });
}

Fabric::Handle Story::cut(const std::string& one, const std::string& other) {
  const auto crosses = [one, other](const Device& from, const Device& to, std::string_view /*frame*/) {
    return (matches(one, from) && matches(other, to)) || (matches(other, from) && matches(one, to));
  };
  return cluster_.fabric().impair({.applies = crosses, .loss = 1});
}

Fabric::Handle Story::drop_if(const std::string& from, const std::string& to,
                              std::function<bool(const std::any&)> which) {
  const auto applies = [from, to, which = std::move(which)](const Device& sender, const Device& receiver,
                                                            std::string_view frame) {
    return !frame.empty() && matches(from, sender) && matches(to, receiver) && which(message_in(frame));
  };
  return cluster_.fabric().impair({.applies = applies, .loss = 1});
}

void Story::hand(const std::string& from, const std::string& to, std::string_view frame) const {
  device(to).program()->on_frame(device(from).id(), frame);
}

const Repository& Story::repository() const {
  if (cluster_.core() == nullptr) fail("the core is down");
  return cluster_.core()->repository();
}

InstanceId Story::id_of(const std::string& op, std::uint32_t index) const {
  const Deployment& deployment = repository().processes().at(plan_.name).deployment;
  return {deployment.id, deployment.plan.find(op).value(), index};
}

Record Story::record(const std::string& op, std::uint32_t index) const {
  if (!repository().processes().contains(plan_.name)) return {};
  return repository().record(id_of(op, index)).value_or(Record());
}

std::string Story::host(const std::string& op, std::uint32_t index) const {
  return repository().name_of(record(op, index).host);
}

Names Story::replicas(const std::string& op) const {
  Names names;
  for (const NodeId node : record(op).replicas) names.push_back(repository().name_of(node));
  std::ranges::sort(names);
  return names;
}

ProcessStatus Story::status() const {
  if (!repository().processes().contains(plan_.name)) return {};
  return cluster_.core()->status_of(plan_.name).value();
}

Vitals Story::reported(const std::string& op, std::uint32_t index) const {
  for (const InstanceStatus& instance : status().instances) {
    if (instance.op == op && instance.id.index == index) return instance.vitals;
  }
  return {};
}

Vitals Story::vitals(const std::string& op, std::uint32_t index) const {
  const Layer* layer = cluster_.layer(host(op, index));
  const auto* tenure = layer == nullptr ? nullptr : lookup(layer->tenures(), id_of(op, index));
  return tenure == nullptr ? Vitals() : (*tenure)->report().vitals;
}

bool Story::runs(const std::string& node, const std::string& op) const {
  const Layer* layer = cluster_.layer(node);
  return layer != nullptr && std::ranges::any_of(layer->tenures(), [&](const auto& tenure) {
           return tenure.first.op == plan_.find(op) && tenure.second->instance() != nullptr;
         });
}

Names Story::printed(const std::string& sink, std::uint32_t index) const {
  Names texts;
  if (const auto* rows = lookup(printed_, std::pair(sink, index))) {
    for (const auto& [row, text] : *rows) texts.push_back(text);
  }
  return texts;
}

std::vector<int> Story::numbers(const std::string& sink, std::uint32_t index) const {
  std::vector<int> values;
  for (const std::string& text : printed(sink, index)) values.push_back(std::stoi(text.substr(text.find(',') + 1)));
  return values;
}

std::uint64_t Story::bytes(Traffic traffic) {
  return cluster_.fabric().bytes_by_kind().at(static_cast<std::size_t>(traffic));
}

std::vector<int> first_numbers(int count) {
  std::vector<int> values(static_cast<std::size_t>(count));
  std::iota(values.begin(), values.end(), 0);
  return values;
}

}  // namespace bennu::test
