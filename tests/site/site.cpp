#include "tests/site/site.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <sstream>
#include <thread>

#include <boost/json/parse.hpp>
#include <boost/json/value.hpp>

namespace bennu::test {
namespace {

std::string contents(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path, std::ios::binary).rdbuf();
  return text.str();
}

Launch launch_in(const ScratchFolder& folder, const Names& arguments) {
  static int calls = 0;
  const std::string stem = folder.path(fmt::format("call-{}-{}", ++calls, arguments.front()));
  return {bennu_program(), arguments, folder.path(), stem + ".out", stem + ".err"};
}

std::string text_at(const boost::json::value& object, const char* key) {
  const auto* text = object.at(key).if_string();
  return text == nullptr ? "" : std::string(*text);
}

std::uint64_t count_at(const boost::json::value& object, const char* key) {
  return object.at(key).to_number<std::uint64_t>();
}

Seen parse_status(const std::string& text) {
  const boost::json::value status = boost::json::parse(text);
  Seen seen;
  for (const auto& node : status.at("nodes").as_array()) {
    seen.nodes[text_at(node, "name")] = {text_at(node, "state"), count_at(node, "dropped_frames")};
  }
  const auto& processes = status.at("processes").as_array();
  if (processes.empty()) return seen;
  seen.state = text_at(processes.front(), "state");
  for (const auto& instance : processes.front().at("instances").as_array()) {
    Names backups;
    for (const auto& name : instance.at("backups").as_array()) backups.emplace_back(name.as_string());
    seen.instances[text_at(instance, "operator")] = {text_at(instance, "node"),      backups,
                                                     text_at(instance, "state"),     count_at(instance, "rows_in"),
                                                     count_at(instance, "rows_out"), count_at(instance, "restores")};
  }
  return seen;
}

}  // namespace

std::string bennu_program() { return std::filesystem::path(this_program()).replace_filename("bennu").string(); }

void eventually(const std::string& what, const std::function<bool()>& holds, Duration every) {
  const auto deadline = std::chrono::steady_clock::now() + kPatience;
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) throw Error("waited in vain until " + what);
    std::this_thread::sleep_for(every);
  }
}

Invocation::Invocation(const ScratchFolder& folder, const Names& arguments)
    : launch_(launch_in(folder, arguments)), child_(launch_) {}

std::string Invocation::out() const { return contents(launch_.output); }
std::string Invocation::err() const { return contents(launch_.log); }

Ended Invocation::finish() {
  eventually(
      fmt::format("`bennu {}` ends", fmt::join(launch_.arguments, " ")), [&] { return child_.poll().has_value(); },
      1ms);
  return {child_.wait(), out(), err()};
}

Site::Site(const std::vector<ScenarioNode>& nodes) : cluster_(bennu_program(), folder_, nodes) {
  for (const ScenarioNode& node : nodes) names_.push_back(node.name);
  names_.emplace_back(kCoreName);
}

Invocation Site::begin(Names arguments) {
  arguments.insert(arguments.end(), {"--core", cores_.empty() ? cluster_.address(kCoreName) : cores_});
  if (!keys_.empty() && std::ranges::count(arguments, "--keys") == 0)
    arguments.insert(arguments.end(), {"--keys", keys_});
  return {folder_, arguments};
}

std::string Site::must(const Names& arguments) {
  const Ended ended = call(arguments);
  if (ended.status == 0) return ended.out;
  throw Error(fmt::format("`bennu {}` ended with {}: {}", fmt::join(arguments, " "), ended.status, ended.err));
}

Seen Site::status() {
  const Ended ended = call({"status", "--json"});
  return ended.status == 0 ? parse_status(ended.out) : Seen();
}

void Site::await(const std::string& what, const std::function<bool()>& holds) {
  eventually(what, [&] {
    cluster_.check();
    return holds();
  });
}

void Site::join(const Names& names) {
  cluster_.start({std::string(kCoreName)});
  cluster_.start(names);
  await("the layers have joined", [&] {
    Seen seen = status();
    return std::ranges::all_of(names, [&](const std::string& name) { return seen.nodes[name].state == "up"; });
  });
}

void Site::shut_down() {
  cluster_.check();
  cluster_.apply(FaultKind::kThaw, names_);
  for (const std::string& name : names_) {
    Child* child = cluster_.child(name);
    if (child == nullptr) continue;
    child->signal(SIGTERM);
    eventually(name + " ends", [&] { return child->poll().has_value(); }, 1ms);
    if (child->wait() != 0) throw Error(fmt::format("{} ended with {} on SIGTERM", name, child->wait()));
  }
}

}  // namespace bennu::test
