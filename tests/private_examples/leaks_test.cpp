#include <gmock/gmock.h>

#include <filesystem>
#include <set>
#include <unordered_map>

#include "base/event.hpp"
#include "example.hpp"
#include "lab/sim/sim_cluster.hpp"
#include "operators/sketch/key_file.hpp"
#include "operators/sketch/sketch.hpp"
#include "tests/site/site.hpp"

// Looks for every raw coordinate and address, and for the scanners' key, in all that the examples send and store. Each
// search is also run with the protection taken out, where it must find them.
namespace bennu::test {
namespace {

class Secrets {
 public:
  explicit Secrets(const ExampleCopy& example) {
    if (example.name() == "scanners") {
      sketch::make_key_unless_present(example.key_path());
      add(sketch::read_key(example.key_path()));
    }
    for (const auto& device : example.raw_rows()) {
      for (const Batch& rows : device) {
        for (const Column& column : std::span(rows.columns()).subspan(1)) {
          for (std::size_t row = 0; row < rows.rows(); ++row) add(column.value(row));
        }
      }
    }
  }

  std::size_t count_in(std::string_view bytes) const {
    std::size_t found = 0;
    for (; bytes.size() >= kHeadBytes; bytes.remove_prefix(1)) {
      const auto [first, end] = by_head_.equal_range(head_of(bytes));
      if (std::any_of(first, end, [bytes](const auto& secret) { return bytes.starts_with(secret.second); })) ++found;
    }
    return found;
  }

 private:
  static constexpr std::size_t kHeadBytes = 8;

  static std::uint64_t head_of(std::string_view bytes) {
    std::uint64_t head = 0;
    std::memcpy(&head, bytes.data(), kHeadBytes);
    return head;
  }

  // A coordinate as a double, and as text to a decimetre or better.
  void add(const Value& value) {
    const auto* number = std::get_if<double>(&value);
    const Names spellings =
        number != nullptr ? Names{encode(*number), to_text(value).substr(0, 10)} : Names{to_text(value)};
    for (const std::string& spelling : spellings) {
      if (spelling.size() >= kHeadBytes && count_in(spelling) == 0) by_head_.emplace(head_of(spelling), spelling);
    }
  }

  std::unordered_multimap<std::uint64_t, std::string> by_head_;
};

struct Leaks {
  std::size_t sent = 0;
  std::size_t stored = 0;  // On a disk or in a log.
};

// In the simulator, where every frame can be seen. The coordinator's host is killed on the way.
Leaks simulated_leaks(const ExampleCopy& example) {
  const Secrets secrets(example);
  const Scenario scenario = example.scenario();
  Leaks leaks;
  Observer observer;
  SimCluster cluster(
      test_registry(), observer, 1,
      {.print = [](const PrintedLine& /*line*/) {},
       .log = [&](const std::string& /*node*/, const std::string& text) { leaks.stored += secrets.count_in(text); }});
  cluster.fabric().impair({.applies = [&](const Device& /*from*/, const Device& /*to*/, std::string_view frame) {
    leaks.sent += secrets.count_in(frame);
    return false;
  }});
  std::vector<Device*> devices{&cluster.device(kCoreName)};
  for (const ScenarioNode& node : scenario.nodes) devices.push_back(&cluster.add(node));
  EXPECT_TRUE(cluster.run_until(
      [&] { return cluster.core()->repository().node_names().size() == scenario.nodes.size(); }, 1min));
  cluster.command(Deploy{.plan = scenario.plan});
  cluster.timeline().after(1s, [&] { cluster.inflict({.kind = FaultKind::kKill, .nodes = {"server"}}); });
  const auto has_finished = [&] {
    for (Device* device : devices) {
      for (const auto& [key, value] : device->disk().read_now({"", Bytes(64, '\xff')}))
        leaks.stored += secrets.count_in(key + value);
    }
    const auto status = cluster.core()->status_of(scenario.plan.name);
    const bool proven = leaks.sent > 0 && leaks.stored > 0;
    return proven || (status && status->state == ProcessState::kFinished);
  };
  EXPECT_TRUE(cluster.run_until(has_finished, 1min, 20ms));
  return leaks;
}

struct Case {
  std::string name;
  std::string releasing;  // The operator with `release: true`.
};

void PrintTo(const Case& example, std::ostream* out) { *out << example.name; }

class RawValues : public testing::TestWithParam<Case> {
 protected:
  // Checkpoints that do not wait for their receivers hold the rows under way, where that is allowed.
  RawValues() {
    example.replace("&device {", "&device {checkpointing: uncoordinated, checkpoint_every: 100ms} # ");
    if (example.name() == "scanners") example.replace("      address: ", "      visitors: 300\n      address: ");
  }

  // In the state folders and logs of real programs, while they run and afterwards.
  std::size_t real_leaks() {
    const Secrets secrets(example);
    const Scenario scenario = example.scenario();
    Site site(scenario.nodes);
    Names nodes;
    for (const ScenarioNode& node : scenario.nodes) nodes.push_back(node.name);
    site.join(nodes);
    Names call{"deploy", example.path(example.name() + ".yaml"), "--set", "nodes=3", "--set", "replay_in=2s"};
    if (example.name() == "scanners") call.insert(call.end(), {"--set", "key=" + example.key_path()});
    site.must(call);
    std::size_t found = 0;
    site.await("the process has finished", [&] {
      const bool finished = site.status().state == "finished";
      for (const auto& file : std::filesystem::recursive_directory_iterator(site.folder().path())) {
        if (file.is_regular_file()) found += secrets.count_in(read_file(file.path()));
      }
      return finished || found > 0;
    });
    return found;
  }

  ExampleCopy example{GetParam().name, {{"nodes", "3"}, {"replay_in", "2s"}, {"timeout", "300ms"}}};
};

TEST_P(RawValues, AreNeitherSentNorStored) {
  const Leaks leaks = simulated_leaks(example);
  EXPECT_EQ(leaks.sent, 0U);
  EXPECT_EQ(leaks.stored, 0U);
}

TEST_P(RawValues, AreFoundOnDisksWithoutStoreFalse) {
  example.replace("    store: false\n", "");
  example.replace("    release: true\n", "");
  EXPECT_GT(simulated_leaks(example).stored, 0U);
}

TEST_P(RawValues, AreFoundOnTheWireAndOnDisksIfTheDevicesSendEverything) {
  example.send_everything();
  const Leaks leaks = simulated_leaks(example);
  EXPECT_GT(leaks.sent, 0U);
  EXPECT_GT(leaks.stored, 0U);
}

TEST_P(RawValues, AreInNoRealStateFolder) { EXPECT_EQ(real_leaks(), 0U); }

TEST_P(RawValues, AreFoundInRealStateFoldersIfTheDevicesSendEverything) {
  example.send_everything();
  EXPECT_GT(real_leaks(), 0U);
}

TEST_P(RawValues, CannotLeaveByAFailurePort) {
  example.replace("operators:\n",
                  "operators:\n  spy: {type: print, pin: office, from: " + GetParam().releasing + ".late}\n");
  EXPECT_THAT([this] { example.scenario(); }, testing::ThrowsMessage<UsageError>(testing::HasSubstr("store: false")));
}

// What an eavesdropper can do: it sketches a suspect's address, and looks whether that adds anything to a scanner's
// sketch.
TEST(ScannersKey, OnlyItsHolderCanTestASketchForAnAddress) {
  const ExampleCopy example("scanners", {{"nodes", "4"}});
  const ExampleCopy download("scanners", {{"nodes", "4"}});
  const std::vector<Batch> sightings = example.raw_rows().front();
  const Timestamp hour(24h);
  std::set<std::string> present;
  for (const Batch& rows : sightings) {
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      const Event sighting(rows, row);
      if (sighting.timestamp() >= hour && sighting.timestamp() < hour + 1h)
        present.insert(to_text(sighting.get("address")));
    }
  }
  const auto sketch_by = [&](const ExampleCopy& copy) {
    Harness scanner = copy.first_instance("local_sketch");
    for (const Batch& rows : sightings) scanner.feed(rows);
    scanner.end();
    const std::vector<Value> times = scanner.column("timestamp");
    const auto place = static_cast<std::size_t>(std::ranges::find(times, Value(hour)) - times.begin());
    return std::get<sketch::DistinctCount>(
        decode<sketch::Sketch>(std::get<Blob>(scanner.column("sketch").at(place)).bytes));
  };
  const sketch::DistinctCount overheard = sketch_by(example);
  const auto share_found_with = [&](const sketch::ItemHash& hash) {
    const auto is_in = [&](const std::string& address) {
      sketch::DistinctCount with = overheard;
      with.add(hash(address));
      return encode(with) == encode(overheard);
    };
    return static_cast<double>(std::ranges::count_if(present, is_in)) / static_cast<double>(present.size());
  };
  const auto key_of = [&](const ExampleCopy& copy) {
    return sketch::ItemHash(sketch::read_key(copy.key_path()), hour.time_since_epoch().count());
  };
  ASSERT_GT(present.size(), 100U);
  EXPECT_NE(sketch_by(download).shape(), overheard.shape());
  EXPECT_EQ(share_found_with(key_of(example)), 1);
  EXPECT_LT(share_found_with(key_of(download)), 0.15);
  EXPECT_LT(share_found_with(sketch::ItemHash()), 0.15);
}

INSTANTIATE_TEST_SUITE_P(Lift, RawValues,
                         testing::Values(Case{"visits", "privacy"}, Case{"scanners", "local_sketch"},
                                         Case{"profiles", "profile"}),
                         [](const auto& one) { return one.param.name; });

}  // namespace
}  // namespace bennu::test
