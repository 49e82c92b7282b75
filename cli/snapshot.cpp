#include "layer/snapshot.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/core_call.hpp"
#include "cli/key_role.hpp"
#include "cli/sealed_file.hpp"
#include "cli/subcommands.hpp"
#include "wire/keys/key_files.hpp"

namespace bennu::cli {
namespace {

constexpr SealedFile kSnapshotFile{"Bennu snapshot\n", "snapshot", 4 * kGiB};

Exit save(const Arguments& arguments, const std::string& name, const std::string& path) {
  PrivateFile file(path);
  CoreCall call(arguments);
  const SnapshotTaker taker(call.world(), call.addresses(), name, call.follower());
  if (call.run(taker) != Exit::kDone) return Exit::kInterrupted;
  const Bytes contents = kSnapshotFile.seal(encode(taker.snapshot()));
  file.fill(contents);
  tell(fmt::format("saved {} of {}, {}", counted(taker.snapshot().copies.size(), "instance"), name,
                   format_size(contents.size())));
  return Exit::kDone;
}

Exit restore(const Arguments& arguments, const std::string& path) {
  ProcessSnapshot snapshot;
  kSnapshotFile.read(path, [&](std::string_view archive) { decode_into(archive, snapshot); });
  const std::string name = snapshot.process.deployment.plan.name;
  CoreCall call(arguments);
  const SnapshotRestorer restorer(call.world(), call.addresses(), std::move(snapshot), call.follower());
  const Exit exit = call.run(restorer);
  tell(exit == Exit::kDone ? name + " runs from the snapshot" : "interrupted; the core will undo the restore");
  return exit;
}

Exit snapshot(const Arguments& arguments) {
  require_role(arguments, {KeyRole::kAdmin});
  const std::string action = arguments.text("ACTION");
  if (action == "save" && arguments.has("FILE")) return save(arguments, arguments.text("WHAT"), arguments.text("FILE"));
  if (action == "restore" && !arguments.has("FILE")) return restore(arguments, arguments.text("WHAT"));
  throw UsageError("this is no call of snapshot", "Write `snapshot save NAME FILE` or `snapshot restore FILE`.");
}

}  // namespace

Subcommand snapshot_command() {
  return {.name = "snapshot",
          .help = "Saves a running process with all its state to a file, or starts it again from one.",
          .options = {{.name = "ACTION", .help = "save or restore.", .required = true},
                      {.name = "WHAT", .help = "The process to save, or the file to restore.", .required = true},
                      {.name = "FILE", .help = "The new file to save it in."},
                      kCore,
                      kKeys,
                      kTimeout},
          .run = snapshot};
}

}  // namespace bennu::cli
