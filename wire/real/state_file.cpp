#include "wire/real/state_file.hpp"

#include <SQLiteCpp/SQLiteCpp.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>
#include <utility>

namespace bennu {
namespace {

constexpr int kApplicationId = 0x426e6e75;  // "Bnnu"
constexpr int kFormatVersion = 1;
constexpr const char* kWitness = "-commits";

// When the write-ahead log is folded into the database. By itself SQLite would do so only at 16 MiB, which even the
// smallest commits would fill, and then inside the very commit that seeds a backup, for which a takeover waits.
class FoldSchedule {
 public:
  bool is_due_after(std::uint64_t bytes) {
    const bool was_long = bytes_ >= kLongLog;
    bytes_ += bytes;
    if (!was_long && bytes >= kLongLog) commits_left_ = kCommitsAfterSeed;
    if (--commits_left_ > 0 && !(was_long && bytes >= kLargeCommit)) return false;
    *this = {};
    return true;
  }

 private:
  static constexpr int kCommitsInLog = 64;
  static constexpr int kCommitsAfterSeed = 1024;
  static constexpr std::uint64_t kLongLog = 16 * kMiB;
  static constexpr std::uint64_t kLargeCommit = 256 * kKiB;

  int commits_left_ = kCommitsInLog;
  std::uint64_t bytes_ = 0;
};

[[noreturn]] void throw_damage(const std::string& path, const std::string& how) {
  throw DamagedState({.file = path, .cause = "the state is damaged: " + how});
}

[[noreturn]] void throw_failure(const std::string& path, int number, const std::string& otherwise) {
  if (number == ENOSPC || number == EDQUOT || number == EFBIG) {
    throw NoRoom({.file = path, .cause = "there is no room for the state: " + std::generic_category().message(number)});
  }
  throw Error({.file = path,
               .cause = "cannot keep the state: " + otherwise,
               .fix = "Check the disk and the folder's permissions, then start again."});
}

void require_done(const std::string& path, bool done) {
  if (const int number = errno; !done) throw_failure(path, number, std::generic_category().message(number));
}

// Turns what SQLite throws into Errors.
auto explained(const std::string& path, const auto& work) {
  errno = 0;
  try {
    return work();
  } catch (const SQLite::Exception& failure) {
    // SQLite calls only ENOSPC a full disk. A quota or a size limit is an I/O error to it.
    const int number = errno;
    const int code = failure.getErrorCode();
    // The statements are fixed, so an SQL error means that the schema has changed.
    if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR) throw_damage(path, failure.what());
    throw_failure(path, code == SQLITE_FULL ? ENOSPC : number, failure.what());
  }
}

// SQLite gives a database's log the same.
constexpr mode_t kOwnerOnly = S_IRUSR | S_IWUSR;

// The number of commits, noted beside the database after each. SQLite takes a damaged write-ahead log for one that a
// power cut has torn, and drops its end without a word. The note is not synced, so it may lag, but is never ahead.
class Witness {
 public:
  explicit Witness(const std::string& path)
      : descriptor_(::open((path + kWitness).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, kOwnerOnly)) {
    require_done(path + kWitness, descriptor_ >= 0);
  }
  Witness(const Witness&) = delete;
  Witness& operator=(const Witness&) = delete;
  ~Witness() { ::close(descriptor_); }

  // Zero if the note itself is damaged.
  std::int64_t commits() const {
    Note note{};
    return ::pread(descriptor_, note.data(), sizeof note, 0) == sizeof note && note[0] == ~note[1] ? note[0] : 0;
  }

  void note(std::int64_t commits) const {
    const Note note{commits, ~commits};
    [[maybe_unused]] const auto written = ::pwrite(descriptor_, note.data(), sizeof note, 0);
  }

 private:
  using Note = std::array<std::int64_t, 2>;

  int descriptor_;
};

std::int64_t checksum(const Bytes& key, const Bytes& value) {
  return static_cast<std::int64_t>(stable_hash(value, stable_hash(key)));
}

void bind_blob(SQLite::Statement& statement, int index, const Bytes& bytes) {
  statement.bindNoCopy(index, static_cast<const void*>(bytes.data()), static_cast<int>(bytes.size()));
}

// `reset` would throw the error of the last run again.
void bind_range(SQLite::Statement& statement, const KeyRange& range) {
  statement.tryReset();
  bind_blob(statement, 1, range.first);
  bind_blob(statement, 2, range.end);
}

std::pair<Bytes, Bytes> checked_entry(const std::string& path, const SQLite::Statement& row) {
  std::pair entry(row.getColumn(0).getString(), row.getColumn(2).getString());
  if (row.getColumn(1).getInt64() != checksum(entry.first, entry.second)) {
    throw_damage(path, "a value does not match its checksum");
  }
  return entry;
}

// Closing a database that is not trusted leaves it and its log as they were found.
void trust(SQLite::Database& database, bool trusted) {
  sqlite3_db_config(database.getHandle(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, trusted ? 0 : 1, nullptr);
}

SQLite::Database open_database(const std::string& path) {
  std::error_code gone;
  const std::uintmax_t size = std::filesystem::file_size(path, gone);
  if (gone || size == 0) throw_damage(path, gone ? "the file is gone" : "the file is empty");
  // Older folders have files that others may read. Not every file system has permissions, so this may fail.
  for (const char* ending : {"", "-wal", kWitness}) ::chmod((path + ending).c_str(), kOwnerOnly);
  SQLite::Database database(path, SQLite::OPEN_READWRITE | SQLite::OPEN_NOMUTEX);
  trust(database, false);
  database.exec("PRAGMA locking_mode = EXCLUSIVE");
  if (database.execAndGet("PRAGMA application_id").getInt() != kApplicationId) {
    throw_damage(path, "this is another program's database");
  }
  if (const int version = database.execAndGet("PRAGMA user_version").getInt(); version > kFormatVersion) {
    throw Error(
        {.file = path,
         .cause = fmt::format("the state has format {}, and this Bennu reads up to {}", version, kFormatVersion),
         .fix = "Use the newer Bennu that wrote it."});
  }
  // Checksums find a changed value, but not one that a damaged index hides.
  if (database.execAndGet("PRAGMA integrity_check(1)").getString() != "ok") {
    throw_damage(path, "its pages do not fit together");
  }
  // Debian's SQLite would overwrite every erased value with zeros, which doubles what a checkpoint writes.
  database.exec("PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; PRAGMA journal_size_limit = 67108864");
  database.exec("PRAGMA wal_autocheckpoint = 0");
  return database;
}

}  // namespace

struct StateFile::Open {
  explicit Open(const std::string& path) : database(open_database(path)), witness(path) {}

  SQLite::Database database;
  Witness witness;
  std::int64_t commits = database.execAndGet("SELECT max(count) FROM commits").getInt64();
  SQLite::Statement count{database, "UPDATE commits SET count = count + 1"};
  SQLite::Statement erase{database, "DELETE FROM entries WHERE key >= ? AND key < ?"};
  SQLite::Statement put{database, "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)"};
  SQLite::Statement select{database, "SELECT key, checksum, value FROM entries WHERE key >= ? AND key < ? ORDER BY 1"};
  FoldSchedule folds;
  // In this commit.
  bool changed = false;
  std::uint64_t bytes_put = 0;
};

bool StateFile::exists(const std::string& path) {
  return ::access(path.c_str(), F_OK) == 0 || ::access((path + kWitness).c_str(), F_OK) == 0;
}

// It gets its name only once it is whole, so that an empty file is a damaged one. SQLite syncs the folder when it
// starts the log.
void StateFile::create(const std::string& path) {
  const std::string draft = path + ".new";
  remove(path);
  remove(draft);
  const int made = ::creat(draft.c_str(), kOwnerOnly);  // SQLite would not say why it cannot.
  require_done(path, made >= 0);
  ::close(made);
  {
    SQLite::Database database = explained(path, [&] { return SQLite::Database(draft, SQLite::OPEN_READWRITE); });
    explained(path, [&] {
      return database.exec(fmt::format(
          "PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 16384; PRAGMA journal_mode = OFF;"
          "PRAGMA synchronous = OFF; BEGIN; PRAGMA application_id = {}; PRAGMA user_version = {};"
          "CREATE TABLE entries (key BLOB PRIMARY KEY NOT NULL, checksum INTEGER NOT NULL, value BLOB NOT NULL);"
          "CREATE TABLE commits (count INTEGER NOT NULL); INSERT INTO commits VALUES (0);"
          "COMMIT; PRAGMA synchronous = FULL; PRAGMA journal_mode = WAL",
          kApplicationId, kFormatVersion));
    });
  }
  require_done(path, ::rename(draft.c_str(), path.c_str()) == 0);
}

void StateFile::remove(const std::string& path) {
  // The witness first, which without its database would tell of damage.
  for (const char* ending : {kWitness, "", "-wal"}) {
    require_done(path, ::unlink((path + ending).c_str()) == 0 || errno == ENOENT);
  }
}

std::string StateFile::set_aside(const std::string& path) {
  std::string aside = path + ".damaged";
  for (int number = 2; exists(aside); ++number) aside = fmt::format("{}.damaged{}", path, number);
  // The database first: what is left of it after a crash must not pass for whole.
  for (const char* ending : {"", "-wal", kWitness}) {
    require_done(path, ::rename((path + ending).c_str(), (aside + ending).c_str()) == 0 || errno == ENOENT);
  }
  return aside;
}

StateFile::StateFile(std::string path)
    : path_(std::move(path)), open_(explained(path_, [this] { return std::make_unique<Open>(path_); })) {
  if (const std::int64_t lost = open_->witness.commits() - open_->commits; lost > 0) {
    throw_damage(path_, fmt::format("it or its log has lost the last {} commits", lost));
  }
}

StateFile::~StateFile() = default;

void StateFile::for_each(const std::function<void(std::pair<Bytes, Bytes>)>& visit) {
  explained(path_, [&] {
    SQLite::Statement all(open_->database, "SELECT key, checksum, value FROM entries ORDER BY 1");
    while (all.executeStep()) visit(checked_entry(path_, all));
  });
}

bool StateFile::is_empty() {
  return explained(path_,
                   [this] { return !SQLite::Statement(open_->database, "SELECT 1 FROM entries").executeStep(); });
}

KeyValues StateFile::read(const KeyRange& range) {
  return explained(path_, [&] {
    KeyValues found;
    bind_range(open_->select, range);
    while (open_->select.executeStep()) found.push_back(checked_entry(path_, open_->select));
    return found;
  });
}

void StateFile::commit(const std::function<void()>& work) {
  // Declared out here, so that its rollback does not change errno before that is read.
  std::unique_ptr<SQLite::Transaction> transaction;
  explained(path_, [&] {
    open_->changed = false;
    open_->bytes_put = 0;
    transaction = std::make_unique<SQLite::Transaction>(open_->database);
    work();
    if (!open_->changed) return;
    open_->count.tryReset();
    open_->count.exec();
    transaction->commit();
    open_->witness.note(++open_->commits);
    trust(open_->database, true);
    // If this fails, the log only goes on growing until the next time.
    if (open_->folds.is_due_after(open_->bytes_put)) sqlite3_wal_checkpoint(open_->database.getHandle(), nullptr);
  });
}

void StateFile::apply(const Transaction& transaction) {
  open_->changed = true;
  for (const KeyRange& range : transaction.erase) {
    bind_range(open_->erase, range);
    open_->erase.exec();
  }
  for (const auto& [key, value] : transaction.put) {
    open_->put.tryReset();
    bind_blob(open_->put, 1, key);
    open_->put.bind(2, checksum(key, value));
    bind_blob(open_->put, 3, value);
    open_->put.exec();
    open_->bytes_put += key.size() + value.size();
  }
}

void StateFile::shrink() { open_->database.tryExec("PRAGMA wal_checkpoint(TRUNCATE)"); }

}  // namespace bennu
