#include <fmt/core.h>

#include <csignal>
#include <filesystem>

#include "base/text.hpp"
#include "cli/sealed_file.hpp"
#include "cli/serving.hpp"
#include "cli/subcommands.hpp"
#include "cli/terminal.hpp"
#include "coreservices/storage.hpp"
#include "fleet/etcd/ledger.hpp"
#include "fleet/etcd/seat.hpp"
#include "wire/keys/key_files.hpp"

namespace bennu::cli {
namespace {

constexpr SealedFile kExportFile{"Bennu metadata\n", "export of metadata", kGiB};
constexpr Duration kPatience = 15s;

struct Export {
  KeyValues items;

  void serialize(auto& archive, unsigned /*version*/) { archive & items; }
};

KeyValues all_of(Disk& store) { return store.read_now({"", "\xff"}); }

KeyValues read_folder(const std::string& state) {
  if (!std::filesystem::is_directory(state)) throw UsageError({.file = state, .cause = "there is no such folder"});
  RealWorld real({.state = state, .workers = 1});
  next_identity(real.world(), "the core");
  return all_of(real.world().disk);
}

KeyValues read_etcd(const etcd::Options& options) {
  std::signal(SIGPIPE, SIG_IGN);  // A member that hangs up is an error like any other.
  etcd::Ledger ledger(options, {});
  for (std::size_t tries_left = 2 * options.members.size();; --tries_left) {
    try {
      return ledger.load([] {});
    } catch (const Error&) {
      if (tries_left == 0) throw;
    }
  }
}

KeyValues read_export(const std::string& path) {
  Export exported;
  kExportFile.read(path, [&](std::string_view archive) { decode_into(archive, exported); });
  return exported.items;
}

void fill(RealWorld& real, Disk& store, const KeyValues& items) {
  if (!all_of(store).empty()) {
    throw Error("there is metadata there already", "Import before a core has run on it, or choose another place.");
  }
  store.write({.put = items}, [&real] { real.stop(); });
}

void write_etcd(const etcd::Options& options, const KeyValues& items) {
  RealWorld real({.workers = 1});
  Clock& clock = real.world().clock;
  std::unique_ptr<Disk> seat;
  bool leads = false;
  const auto stand_by = [](const std::string& address) {
    if (address.empty()) return;
    throw Error(fmt::format("the core at {} is using this etcd", without_key(address)),
                "Import before starting a core.");
  };
  const auto lead = [&] {
    leads = true;
    fill(real, *seat, items);
  };
  const auto give_up = [] { throw Error("etcd does not answer", "Run the import again once it does."); };
  clock.at(clock.now() + kPatience, [&] {
    if (!leads) give_up();
  });
  seat = etcd::take_seat(real, options, {stand_by, lead, give_up});
  const HaltGuard guard(real);
  real.run();
}

Exit move_metadata(const Arguments& arguments) {
  const std::string action = arguments.text("ACTION");
  const std::string path = arguments.text("FILE");
  const std::string state = arguments.text("--state");
  const etcd::Options etcd = etcd_options(arguments);
  if (state.empty() == etcd.members.empty()) throw UsageError("give either --state or --etcd");

  if (action == "export") {
    PrivateFile file(path);
    const Export exported{state.empty() ? read_etcd(etcd) : read_folder(state)};
    if (exported.items.empty()) throw Error("there is no metadata there");
    file.fill(kExportFile.seal(encode(exported)));
    tell(fmt::format("exported {}", counted(exported.items.size(), "item")));
  } else if (action == "import") {
    const KeyValues items = read_export(path);
    if (state.empty()) {
      write_etcd(etcd, items);
    } else {
      RealWorld real({.state = state, .workers = 1});
      fill(real, real.world().disk, items);
      real.run();
    }
    tell(fmt::format("imported {}", counted(items.size(), "item")));
  } else {
    throw UsageError("there is no action " + in_quotes(action), suggest(action, Names{"export", "import"}));
  }
  return Exit::kDone;
}

}  // namespace

Subcommand metadata_command() {
  return {.name = "metadata",
          .help = "Exports or imports all that a core knows, as between SQLite and etcd.",
          .options = with_etcd_options(
              {{.name = "ACTION", .help = "export or import.", .required = true},
               {.name = "FILE", .help = "The file to write, or to read.", .required = true},
               {.name = "--state", .value = "DIR", .help = "The state folder of a core that is stopped."}}),
          .run = move_metadata};
}

}  // namespace bennu::cli
