#include <SQLiteCpp/Database.h>
#include <gmock/gmock.h>
#include <sys/resource.h>

#include <filesystem>
#include <map>
#include <mutex>

#include "base/error.hpp"
#include "running.hpp"
#include "tests/support/files.hpp"
#include "wire/real/disks.hpp"
#include "wire/sections.hpp"

namespace bennu::test {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

TEST(RealDisk, CallsTakeEffectAndCompleteInOrder) {
  const TempFolder folder;
  for (const std::string& state : {std::string(), folder.path("new/state")}) {
    SCOPED_TRACE(state);
    RealWorld real({.state = state});
    Disk& disk = real.world().disk;
    const Bytes zero("k\0", 2);
    std::vector<KeyValues> seen;
    const auto note_write = [&] { seen.emplace_back(); };
    const auto note_read = [&](KeyValues found) { seen.push_back(std::move(found)); };
    disk.write({.put = {{"k\xff", "high"}, {"ka", "1"}, {zero, ""}, {"l", "outside"}}}, note_write);
    disk.read(keys_under("k"), note_read);
    disk.write({.erase = {{zero, "k\xff"}, {"z", "a"}}, .put = {{"kb", "2"}, {"k\xff", "again"}}}, note_write);
    disk.read(keys_under("k"), note_read);
    EXPECT_TRUE(seen.empty());
    ASSERT_TRUE(run_until({&real}, [&] { return seen.size() == 4; }));
    EXPECT_THAT(seen, ElementsAre(KeyValues{}, KeyValues{{zero, ""}, {"ka", "1"}, {"k\xff", "high"}}, KeyValues{},
                                  KeyValues{{"kb", "2"}, {"k\xff", "again"}}));
  }
}

void store(const std::string& state, const KeyValues& values) {
  RealWorld real({.state = state});
  real.world().disk.write({.put = values}, [&] { real.stop(); });
  real.run();
}

TEST(RealDisk, KeepsValuesForTheNextProgram) {
  const TempFolder folder;
  const KeyValues values{{"big", Bytes(5 * kMiB, 'x')}, {"small", "1"}};
  store(folder.path(), values);
  EXPECT_TRUE(RealWorld({.state = folder.path()}).world().disk.read_now({"", "z"}) == values);
}

TEST(RealDisk, SmallCommitsKeepTheLogSmall) {
  const TempFolder folder;
  RealWorld real({.state = folder.path()});
  for (int i = 0; i < 300; ++i) {
    real.world().disk.write({.put = {{"key", std::to_string(i)}}}, [&] { real.stop(); });
    real.run();
  }
  EXPECT_LT(fs::file_size(folder.path("state.db-wal")), 4 * kMiB);
}

TEST(RealDisk, RefusesAFolderThatItCannotTrust) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"PRAGMA user_version = 2", "has format 2"},
      {"PRAGMA application_id = 7", "another program's database"},
      {"UPDATE entries SET value = x'00'", "does not match its checksum"},
      {"UPDATE entries SET key = CAST('b' AS BLOB)", "does not match its checksum"},
  };
  for (const auto& [change, message] : cases) {
    const TempFolder folder;
    store(folder.path(), {{"a", "1"}});
    for (const char* file : {"state.db", "mirror.db"}) {
      SQLite::Database(folder.path(file), SQLite::OPEN_READWRITE).exec(change);
    }
    const auto start = [&] { RealWorld({.state = folder.path()}).world().disk.read_now({"", "z"}); };
    EXPECT_THAT(start, ThrowsMessage<Error>(HasSubstr(message))) << change;
  }
}

TEST(RealDisk, SaysWhyItCannotOpenAFolder) {
  const TempFolder folder;
  const auto opening = [](const std::string& state) { return [state] { RealWorld({.state = state}).halt(); }; };
  const std::string file = folder.write("state.db", Bytes(4096, 'x'));
  EXPECT_THAT(opening(folder.path()), ThrowsMessage<Error>(HasSubstr("the state is damaged")));
  EXPECT_THAT(opening(file), ThrowsMessage<Error>(HasSubstr("cannot use this as a state folder")));
  const RealWorld first({.state = folder.path("taken")});
  EXPECT_THAT(opening(folder.path("taken")), ThrowsMessage<Error>(HasSubstr("another program is using")));
}

TEST(RealDisk, DamageFoundLaterEndsTheLoopAndCompletesNothing) {
  const TempFolder folder;
  // Larger than SQLite's cache, so that it is read from the file again.
  store(folder.path(), {{"a", Bytes(5 * kMiB, 'x')}});
  RealWorld real({.state = folder.path()});
  fs::resize_file(folder.path("state.db"), kMiB);
  real.world().disk.read({"", "z"}, [](const KeyValues& /*found*/) { ADD_FAILURE(); });
  real.world().disk.write({.put = {{"b", "2"}}}, [] { ADD_FAILURE(); });
  EXPECT_THAT([&] { real.run(); }, ThrowsMessage<Error>(HasSubstr("damaged")));
}

// Three commits each outside the sections, and in the sections `one` and `two`. The folder is copied while it is open,
// which leaves it as a kill does: with the commits in the logs.
void store_in_three_places(const std::string& state) {
  const TempFolder first;
  RealWorld real({.state = first.path()});
  for (const char* key : {"a", "b", "c"}) {
    for (const Bytes& prefix : {Bytes(), section_prefix("one"), section_prefix("two")}) {
      real.world().disk.write({.put = {{prefix + key, "value"}}}, [&] { real.stop(); });
      real.run();
    }
  }
  fs::copy(first.path(), state);
}

struct Start {
  std::vector<std::size_t> values;  // How many there are in each of the three places.
  std::string log;
};

// It also writes, as every program does at its start.
Start start_on(const std::string& state) {
  testing::internal::CaptureStderr();
  RealWorld real({.state = state});
  Start start{.log = testing::internal::GetCapturedStderr()};
  for (const Bytes& prefix : {Bytes(), section_prefix("one"), section_prefix("two")}) {
    start.values.push_back(real.world().disk.read_now({prefix + "a", prefix + "d"}).size());
  }
  real.world().disk.write({.put = {{"started", ""}}}, [&] { real.stop(); });
  real.run();
  return start;
}

using Damage = std::function<void(const TempFolder&, const std::string& file)>;

void change_last_value(const TempFolder& folder, const std::string& file) {
  Bytes bytes = read_file(folder.path(file));
  bytes.at(bytes.rfind("value")) = 'V';
  folder.write(file, bytes);
}

const std::map<std::string, Damage> kDamages = {
    {"overwritten",
     [](const TempFolder& folder, const std::string& file) {
       for (const char* ending : {"", "-wal"}) folder.write(file + ending, Bytes(50'000, 'x'));
     }},
    {"emptied", [](const TempFolder& folder, const std::string& file) { folder.write(file, ""); }},
    {"removed", [](const TempFolder& folder, const std::string& file) { fs::remove(folder.path(file)); }},
    {"log removed", [](const TempFolder& folder, const std::string& file) { fs::remove(folder.path(file + "-wal")); }},
    {"log changed",
     [](const TempFolder& folder, const std::string& file) { change_last_value(folder, file + "-wal"); }},
    {"value changed", [](const TempFolder& folder, const std::string& file) {
       SQLite::Database(folder.path(file), SQLite::OPEN_READWRITE).exec("PRAGMA wal_checkpoint(TRUNCATE)");
       change_last_value(folder, file);
     }}};

TEST(RealDisk, ADamagedSectionIsNamedAndTakesNothingElseAlong) {
  for (const auto& [how, damage] : kDamages) {
    SCOPED_TRACE(how);
    const TempFolder folder;
    store_in_three_places(folder.path());
    damage(folder, "one.part.db");
    const Start start = start_on(folder.path());
    EXPECT_THAT(start.values, ElementsAre(3, 0, 3));
    EXPECT_THAT(start.log, HasSubstr("one.part.db: the state is damaged"));
    EXPECT_TRUE(fs::exists(folder.path("one.part.db.damaged-commits")));
    EXPECT_THAT(start_on(folder.path()).log, IsEmpty());
  }
}

TEST(RealDisk, TheStateAndItsMirrorRestoreEachOther) {
  for (const auto& [how, damage] : kDamages) {
    for (const auto& [first, second] : {std::pair("state.db", "mirror.db"), std::pair("mirror.db", "state.db")}) {
      SCOPED_TRACE(how + " " + first);
      const TempFolder folder;
      store_in_three_places(folder.path());
      damage(folder, first);
      const Start start = start_on(folder.path());
      EXPECT_THAT(start.values, ElementsAre(3, 3, 3));
      EXPECT_THAT(start.log, HasSubstr(first + std::string(": the state is damaged")));
      folder.write(second, "");
      EXPECT_THAT(start_on(folder.path()).values, ElementsAre(3, 3, 3));
    }
  }
}

TEST(RealDisk, AnEmptiedSectionLeavesNoFile) {
  const TempFolder folder;
  store_in_three_places(folder.path());
  RealWorld real({.state = folder.path()});
  real.world().disk.write({.erase = {keys_under(section_prefix("one"))}}, [&] { real.stop(); });
  real.run();
  for (const auto& file : fs::directory_iterator(folder.path())) {
    EXPECT_FALSE(file.path().filename().string().starts_with("one")) << file;
  }
}

class NotingConsole final : public Console {
 public:
  void print(const std::vector<PrintedLine>& /*lines*/) override {}
  void log(Severity /*severity*/, const std::string& text) override {
    const std::scoped_lock lock(mutex_);
    log_ += text;
  }
  bool has(std::string_view text) {
    const std::scoped_lock lock(mutex_);
    return log_.find(text) != std::string::npos;
  }

 private:
  std::mutex mutex_;
  std::string log_;
};

// The limit on a file's size stands in for a full disk, which the system tests have.
TEST(RealDisk, WithoutRoomNothingCompletesUntilThereIsSome) {
  const TempFolder folder;
  store_in_three_places(folder.path());
  rlimit before{};
  ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &before), 0);
  const rlimit tiny{4096, before.rlim_max};
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &tiny), 0);
  NotingConsole console;
  RealWorld real({});
  const auto disk = open_sqlite_disk(real.world().clock, console, folder.path());
  int done = 0;
  for (const Bytes& prefix : {section_prefix("new"), section_prefix("one"), Bytes()}) {
    disk->write({.put = {{prefix + "cc", "value"}}}, [&] { ++done; });
  }
  const bool paused = run_until({&real}, [&] { return console.has("Paused until there is room"); });
  const int done_while_full = done;
  ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &before), 0);
  EXPECT_TRUE(paused);
  EXPECT_EQ(done_while_full, 0);
  ASSERT_TRUE(run_until({&real}, [&] { return done == 3; }));
  EXPECT_TRUE(console.has("going on"));
  EXPECT_EQ(disk->read_now({"a", "d"}).size(), 4U);
  EXPECT_EQ(disk->read_now(keys_under(section_prefix("new"))).size(), 1U);
}

}  // namespace
}  // namespace bennu::test
