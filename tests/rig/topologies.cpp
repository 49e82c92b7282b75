#include "tests/rig/topologies.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "base/units.hpp"
#include "tests/rig/test_operators.hpp"

namespace bennu::test {
namespace {

constexpr int kRows = 60;
constexpr int kRowsPerWindow = 10;
constexpr int kMotes = 2;

class Builder {
 public:
  explicit Builder(std::uint64_t seed) : random_(seed) {}

  Topology build() {
    const std::uint64_t backups = 1 + random_.below(2);
    workers_ = backups + 1 + random_.below(3);
    topology_.yaml = fmt::format(
        "reliability: {{backups: {}, failure_timeout: 400ms, checkpoint_every: {}ms, checkpointing: {}, "
        "when_degraded: {}, when_lost: wait}}\noperators:\n",
        backups, 50 + random_.below(600), random_.chance(0.2) ? "uncoordinated" : "coordinated",
        random_.chance(0.15) ? "wait" : "continue");
    for (std::uint64_t left = random_.chance(0.3) ? 2 : 1; left > 0; --left) add_source();
    for (std::uint64_t left = 1 + random_.below(5); left > 0; --left) add_middle();
    for (const Stage& stage : std::vector(stages_)) {
      if (!stage.has_receiver || random_.chance(0.1)) add_sink(stage);
    }
    topology_.scenario.plan = plan_of(topology_.yaml);
    for (std::uint64_t index = 0; index < workers_; ++index)
      topology_.scenario.nodes.push_back({fmt::format("w{}", index)});
    for (int index = 0; index < kMotes && has_group_; ++index) {
      topology_.scenario.nodes.push_back({fmt::format("mote{}", index), {"mote"}});
    }
    return topology_;
  }

 private:
  struct Stage {
    std::string name;
    Names paths;  // Every row leaves it once with each.
    bool has_receiver = false;
  };

  std::string next_name() { return {static_cast<char>('a' + names_++)}; }
  std::string maybe_pin(double chance) {
    // Few devices, so that the others can be wiped.
    return random_.chance(chance) ? fmt::format(", pin: w{}", random_.below(2)) : "";
  }
  void add(const std::string& name, const std::string& rest) {
    topology_.yaml += fmt::format("  {}: {{{}}}\n", name, rest);
  }

  void add_source() {
    Stage stage{next_name(), {""}};
    std::string options = maybe_pin(0.7);
    if (random_.chance(0.1)) {
      options = ", each: mote";
      has_group_ = true;
      stage.paths.resize(kMotes);
    }
    if (random_.chance(0.05)) {
      options += ", reliability: {when_full: drop, buffer_limit: 2KiB}";
      topology_.may_drop = true;
    }
    add(stage.name,
        fmt::format("type: generate, with: {{count: {}, rate: {}}}{}", kRows, 15 + random_.below(40), options));
    stages_.push_back(stage);
  }

  void add_middle() {
    Stage stage{next_name()};
    Names from;
    std::set<std::uint64_t> picks{random_.chance(0.6) ? stages_.size() - 1 : random_.below(stages_.size())};
    if (random_.chance(0.35)) picks.insert(random_.below(stages_.size()));
    for (const std::uint64_t pick : picks) {
      stages_[pick].has_receiver = true;
      from.push_back(stages_[pick].name);
      stage.paths.insert(stage.paths.end(), stages_[pick].paths.begin(), stages_[pick].paths.end());
    }
    std::string trail = stage.name;
    if (random_.chance(0.2)) {
      trail = add_cycle(stage, from);
    } else {
      const bool split = random_.chance(0.12);
      add(stage.name, fmt::format("type: test.{}, from: [{}], with: {{tag: {}, by: i}}{}",
                                  random_.chance(0.3) ? "ticking" : "stamp", fmt::join(from, ", "), stage.name,
                                  split ? ", parallelism: 2" : maybe_pin(0.12)));
    }
    for (std::string& path : stage.paths) path += trail;
    stages_.push_back(stage);
  }

  // Every row goes round twice, through one to three operators. The stage becomes the gate at the cycle's end.
  std::string add_cycle(Stage& stage, Names from) {
    Names members{stage.name};
    for (std::uint64_t left = random_.below(3); left > 0; --left) members.push_back(next_name());
    stage.name = members.back();
    from.push_back(stage.name + ".back");
    std::string round;
    for (const std::string& member : members) {
      add(member, fmt::format("type: test.{}, from: [{}], with: {{tag: {}}}", member == stage.name ? "gate" : "stamp",
                              fmt::join(from, ", "), member));
      from = {member};
      round += member;
    }
    return round + round;
  }

  void add_sink(const Stage& stage) {
    const std::string name = fmt::format("sink{}", topology_.expected.size());
    std::multiset<std::string>& expected = topology_.expected[name];
    std::string from = stage.name;
    if (!topology_.may_drop && random_.chance(0.25)) {
      from = name + "_window";
      add(from, fmt::format("type: window, from: {}, with: {{size: {}ms, compute: {{n: \"count(*)\", s: \"sum(i)\"}}}}",
                            stage.name, kRowsPerWindow));
      const int ways = static_cast<int>(stage.paths.size());
      for (int first = 0; first < kRows; first += kRowsPerWindow) {
        expected.insert(
            fmt::format("{},{}", ways * kRowsPerWindow, ways * (2 * first + kRowsPerWindow - 1) * kRowsPerWindow / 2));
      }
    } else {
      for (int row = 0; row < kRows; ++row) {
        for (const std::string& path : stage.paths)
          expected.insert(fmt::format("{}{}{}", row, path.empty() ? "" : ",", path));
      }
    }
    add(name, fmt::format("type: print, from: {}, with: {{format: csv}}{}", from, maybe_pin(0.5)));
  }

  Random random_;
  Topology topology_;
  std::vector<Stage> stages_;
  std::uint64_t workers_ = 0;
  int names_ = 0;
  bool has_group_ = false;
};

}  // namespace

Topology make_topology(std::uint64_t seed) { return Builder(seed).build(); }

std::pair<std::uint64_t, std::uint64_t> chosen_seeds(const char* usual) {
  const char* chosen = std::getenv("BENNU_SEEDS");
  const std::string seeds = chosen != nullptr ? chosen : usual;
  const std::size_t dots = seeds.find("..");
  return {static_cast<std::uint64_t>(parse_integer(seeds.substr(0, dots))),
          static_cast<std::uint64_t>(parse_integer(seeds.substr(dots + 2)))};
}

std::string essence_of(const std::string& line) {
  const std::string rest = line.substr(line.find(',') + 1);
  return std::ranges::count(rest, ',') == 2 ? rest.substr(0, rest.rfind(',')) : rest;
}

}  // namespace bennu::test
