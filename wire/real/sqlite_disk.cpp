#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <system_error>
#include <utility>
#include <variant>

#include "base/containers.hpp"
#include "wire/real/core_gauge.hpp"
#include "wire/real/disks.hpp"
#include "wire/real/patience.hpp"
#include "wire/real/state_file.hpp"
#include "wire/real/threads.hpp"
#include "wire/sections.hpp"

namespace bennu {
namespace {

constexpr Duration kRetryWhenFull = 250ms;
// A commit takes the processor a few tenths of a millisecond, however little it holds.
constexpr Duration kRestWhenShortOfCores = 4ms;
constexpr std::string_view kSectionEnding = ".part.db";

// Of all this program's threads.
Duration processor_time() {
  timespec used{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return std::chrono::seconds(used.tv_sec) + floor<Duration>(std::chrono::nanoseconds(used.tv_nsec));
}

// The kernel lets go of it however the program ends.
class FolderLock {
 public:
  explicit FolderLock(const std::string& folder) {
    std::error_code error;
    std::filesystem::create_directories(folder, error);
    if (!error) {
      descriptor_ = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
      if (descriptor_ < 0) error.assign(errno, std::generic_category());
    }
    if (error) throw Error({.file = folder, .cause = "cannot use this as a state folder: " + error.message()});
    if (take_once_released([this] { return ::flock(descriptor_, LOCK_EX | LOCK_NB) == 0; })) return;
    ::close(descriptor_);
    throw Error({.file = folder,
                 .cause = "another program is using this state folder",
                 .fix = "Stop that one, or give each its own --state."});
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() { ::close(descriptor_); }

 private:
  int descriptor_ = -1;
};

struct Write {
  Transaction transaction;
  Task done;
};
struct Read {
  KeyRange range;
  std::function<void(KeyValues)> done;
  KeyValues found;
};
using Request = std::variant<Write, Read>;

std::string_view section_for(const Request& request) {
  if (const auto* read = std::get_if<Read>(&request)) return section_of(read->range.first);
  const auto& [erase, put] = std::get<Write>(request).transaction;
  if (!put.empty()) return section_of(put.front().first);
  return erase.empty() ? "" : section_of(erase.front().first);
}

bool puts(const Request* request) {
  const auto* write = std::get_if<Write>(request);
  return write != nullptr && !write->transaction.put.empty();
}

// What a file outside the sections holds at the start. An absent file is empty.
struct Contents {
  KeyValues entries;
  std::optional<Problem> damage;
};

Contents contents_of(const std::string& path) {
  Contents found;
  try {
    if (StateFile::exists(path)) {
      StateFile(path).for_each([&](auto entry) { found.entries.push_back(std::move(entry)); });
    }
  } catch (const DamagedState& damage) {
    found = {.damage = damage.problem()};
  }
  return found;
}

// A crash in the midst leaves it empty.
void create_with(const std::string& path, KeyValues entries) {
  StateFile::create(path);
  StateFile file(path);
  file.commit([&] { file.apply({.put = std::move(entries)}); });
}

// The files of a state folder, by section, for one thread at a time. A section's file exists only while it holds
// something. No other node has a copy of what is outside the sections, so that is kept twice.
class Files {
 public:
  // Absolute, so that SQLite cannot take a folder named file:… for a URI.
  Files(const std::string& folder, Console& console)
      : folder_(std::filesystem::absolute(folder)), mirror_path_(folder_ / "mirror.db"), console_(console) {
    const std::set<std::string> sections = list_sections();
    open_own_files(!sections.empty());
    for (const std::string& section : sections) {
      try {
        open(section).for_each([](const auto& /*checked*/) {});
      } catch (const DamagedState& damage) {
        files_.erase(section);
        set_aside(damage.problem());
      }
    }
  }

  KeyValues read(const KeyRange& range) {
    const std::string_view section = section_of(range.first);
    KeyValues found;
    if (StateFile* file = lookup(files_, section)) advising([&] { found = file->read(range); });
    return found;
  }

  void commit(std::string_view section, const std::vector<Request*>& requests) {
    StateFile* file = lookup(files_, section);
    if (file == nullptr && std::ranges::none_of(requests, puts)) return;
    advising([&] {
      if (section.empty()) commit_to_mirror(requests);
      if (file == nullptr) {
        StateFile::create(path_of(section));
        file = &open(section);
      }
      file->commit([&] {
        for (Request* request : requests) serve(*request, *file);
      });
      if (section.empty() || puts(requests.back()) || !file->is_empty()) return;
      files_.erase(std::string(section));
      StateFile::remove(path_of(section));
    });
  }

  void shrink() {
    for (auto& [section, file] : files_) file.shrink();
    if (mirror_) mirror_->shrink();
  }

 private:
  void open_own_files(bool has_sections) {
    const std::string path = path_of("");
    const Contents own = contents_of(path);
    const Contents mirror = contents_of(mirror_path_);
    const Problem loss = own.damage.value_or(Problem{.file = path, .cause = "the state is damaged: it is gone"});
    if (own.entries.empty() && mirror.entries.empty()) {
      if (!own.damage && !mirror.damage && !has_sections) return;
      throw Error({.file = path,
                   .cause = loss.cause + ", and mirror.db cannot replace it",
                   .fix = "Move the folder away to start afresh, without what it held."});
    }
    if (mirror.damage) set_aside(*mirror.damage);
    if (own.entries.empty()) {
      if (own.damage) set_aside(loss);
      create_with(path, mirror.entries);
      console_.log(Severity::kWarning, fmt::format("{} is restored from {}", path, mirror_path_));
    }
    open("");
    if (own.entries.empty() || own.entries == mirror.entries) mirror_.emplace(mirror_path_);
  }

  void set_aside(const Problem& damage) {
    const std::string aside = StateFile::set_aside(damage.file);
    console_.log(Severity::kWarning, fmt::format("{}. It is set aside as {}", damage.text(), aside));
  }

  // It goes first, as writes alone can be repeated if the other file finds no room. One that differed at the start is
  // made anew only here, where a full disk means no more than a pause.
  void commit_to_mirror(const std::vector<Request*>& requests) {
    if (!mirror_) {
      KeyValues entries;
      if (StateFile* own = lookup(files_, "")) own->for_each([&](auto entry) { entries.push_back(std::move(entry)); });
      create_with(mirror_path_, std::move(entries));
      mirror_.emplace(mirror_path_);
    }
    mirror_->commit([&] {
      for (const Request* request : requests) {
        if (const auto* write = std::get_if<Write>(request)) mirror_->apply(write->transaction);
      }
    });
  }

  static void serve(Request& request, StateFile& file) {
    if (auto* read = std::get_if<Read>(&request)) {
      read->found = file.read(read->range);
    } else {
      file.apply(std::get<Write>(request).transaction);
    }
  }

  static void advising(const Task& work) {
    try {
      work();
    } catch (const DamagedState& damage) {
      Problem problem = damage.problem();
      problem.fix = "Start again: the file is then set aside, and what has a backup is restored.";
      throw Error(std::move(problem));
    }
  }

  std::string path_of(std::string_view section) const {
    return folder_ / (section.empty() ? "state.db" : fmt::format("{}{}", section, kSectionEnding));
  }

  // Other files may share the folder.
  std::set<std::string> list_sections() const {
    std::set<std::string> sections;
    for (const auto& entry : std::filesystem::directory_iterator(folder_)) {
      const std::string name = entry.path().filename();
      const std::string section = name.substr(0, name.rfind(kSectionEnding));
      if (!section.empty() && section != name && StateFile::exists(path_of(section))) sections.insert(section);
    }
    return sections;
  }

  StateFile& open(std::string_view section) {
    return files_.try_emplace(std::string(section), path_of(section)).first->second;
  }

  std::filesystem::path folder_;
  std::string mirror_path_;
  Console& console_;
  std::map<std::string, StateFile, std::less<>> files_;
  std::optional<StateFile> mirror_;
};

// All that is asked for during one commit goes into the next. Where commits would take a core from the operators, they
// are spaced out, and so fewer and larger.
class SqliteDisk final : public RealDisk {
 public:
  SqliteDisk(Clock& clock, Console& console, const std::string& folder)
      : clock_(clock),
        console_(console),
        lock_(folder),
        files_(folder, console),
        thread_(start_thread("bennu-disk", [this] { serve(); })) {}
  ~SqliteDisk() override { halt(); }

  void write(Transaction transaction, Task done) override { ask(Write{std::move(transaction), std::move(done)}); }
  void read(KeyRange range, std::function<void(KeyValues)> done) override {
    ask(Read{std::move(range), std::move(done)});
  }

  KeyValues read_now(const KeyRange& range) override {
    const std::scoped_lock lock(files_mutex_);
    return files_.read(range);
  }

  void halt() override {
    {
      const std::scoped_lock lock(mutex_);
      halted_ = true;
    }
    wake_.notify_one();
    if (thread_.joinable()) thread_.join();
    asked_.clear();
  }

 private:
  void ask(Request request) {
    {
      const std::scoped_lock lock(mutex_);
      if (halted_) return;
      asked_.push_back(std::move(request));
    }
    wake_.notify_one();
  }

  // After a failure nothing more is stored or completed, as a later write may build on the one that failed.
  void serve() {
    try {
      CoreGauge gauge(std::thread::hardware_concurrency(), clock_.now(), processor_time());
      while (next_group() && commit_group()) {
        complete_group();
        if (gauge.is_short_of_cores(clock_.now(), processor_time())) std::this_thread::sleep_for(kRestWhenShortOfCores);
      }
    } catch (const Error& error) {
      clock_.post([problem = error.problem()] { throw Error(problem); });
    }
  }

  bool next_group() {
    group_.clear();
    std::unique_lock lock(mutex_);
    wake_.wait(lock, [this] { return halted_ || !asked_.empty(); });
    group_.swap(asked_);
    return !group_.empty();
  }

  bool commit_group() {
    // Descending, so that the keys outside the sections come last.
    std::map<std::string_view, std::vector<Request*>, std::greater<>> by_section;
    for (Request& request : group_) by_section[section_for(request)].push_back(&request);
    return std::ranges::all_of(by_section, [this](const auto& part) { return persist(part.first, part.second); });
  }

  // Waits for room, and so does all that depends on this disk. False if it is halted first.
  bool persist(std::string_view section, const std::vector<Request*>& requests) {
    for (std::uint64_t failures = 0;; ++failures) {
      try {
        const std::scoped_lock lock(files_mutex_);
        if (failures > 0) files_.shrink();
        files_.commit(section, requests);
        if (failures > 1) console_.log(Severity::kWarning, "there is room for the state again; going on");
        return true;
      } catch (const NoRoom& full) {
        if (failures == 0) continue;  // The logs alone may have filled it.
        if (failures == 1) console_.log(Severity::kWarning, fmt::format("{}. Paused until there is room", full.what()));
      }
      std::unique_lock lock(mutex_);
      if (wake_.wait_for(lock, kRetryWhenFull, [this] { return halted_; })) return false;
    }
  }

  void complete_group() {
    for (Request& request : group_) {
      if (auto* read = std::get_if<Read>(&request)) {
        clock_.post([read = std::move(*read)]() mutable { read.done(std::move(read.found)); });
      } else if (Task& done = std::get<Write>(request).done) {
        clock_.post(std::move(done));
      }
    }
  }

  Clock& clock_;
  Console& console_;
  const FolderLock lock_;
  std::mutex files_mutex_;
  Files files_;
  std::vector<Request> group_;  // The disk thread's own.

  std::mutex mutex_;
  std::condition_variable wake_;
  std::vector<Request> asked_;
  bool halted_ = false;
  std::thread thread_;
};

}  // namespace

std::unique_ptr<RealDisk> open_sqlite_disk(Clock& clock, Console& console, const std::string& folder) {
  return std::make_unique<SqliteDisk>(clock, console, folder);
}

}  // namespace bennu
