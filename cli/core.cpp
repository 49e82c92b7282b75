#include <fmt/core.h>

#include <filesystem>

#include "cli/serving.hpp"
#include "cli/subcommands.hpp"
#include "fleet/core_service.hpp"
#include "fleet/etcd/seat.hpp"

namespace bennu::cli {
namespace {

// From when it leads.
class Leading {
 public:
  Leading(const Arguments& arguments, RealWorld& real, const RealWorldOptions& options)
      : real_(real),
        keys_(options.keys),
        may_drop_keys_(arguments.has(kInsecure.name)),
        monitor_(monitor_for(arguments, real.world(), [this] { return metrics(); })) {}

  void begin(Disk& store) {
    if (!keys_ && !may_drop_keys_ && Authority::has_register(store)) {
      throw UsageError("this site has keys, but the state folder has no node.key",
                       "Put the core's node.key back, or run the site without keys with --insecure.");
    }
    service_.emplace(real_, store, keys_.get());
  }

 private:
  std::string metrics() const {
    return single_metric("core_leading", "Whether this core leads.", service_ ? 1 : 0) +
           (service_ ? metrics_of(service_->status()) : "");
  }

  RealWorld& real_;
  std::shared_ptr<const KeyRing> keys_;
  bool may_drop_keys_;
  std::optional<CoreService> service_;
  std::unique_ptr<Monitor> monitor_;
};

void require_moved(Disk& store, const std::string& state) {
  if (!store.read_now({"", "\xff"}).empty() || !std::filesystem::exists(std::filesystem::path(state) / "state.db"))
    return;
  throw UsageError(state + " has a site's metadata, and etcd has none",
                   "Move it with `bennu metadata export` and `import`, or start a new site with another --state.");
}

// Returns whether it was deposed, and not interrupted.
bool serve_a_term(const Arguments& arguments, RealWorldOptions& options, const etcd::Options& etcd) {
  RealWorld real(options);
  Console& console = real.world().console;
  if (options.listen.ends_with(":0")) {
    const std::string address = real.network().address();
    options.listen.replace(options.listen.size() - 2, 2, address.substr(address.rfind(':')));
  }
  Leading leading(arguments, real, options);
  std::string leader;
  bool deposed = false;
  std::unique_ptr<Disk> seat;
  const auto stand_by = [&](const std::string& address) {
    real.network().refer_to(address);
    if (std::exchange(leader, address) == address) return;
    console.log(Severity::kInfo, fmt::format("standing by for the core at {}", without_key(address)));
  };
  const auto lead = [&] {
    require_moved(*seat, arguments.text("--state"));
    console.log(Severity::kInfo, "this core leads");
    leading.begin(*seat);
  };
  const auto step_down = [&] {
    console.log(Severity::kWarning, "this core leads no longer");
    deposed = true;
    real.stop();
  };
  real.network().refer_to("");
  seat = etcd::take_seat(real, etcd, {stand_by, lead, step_down});
  const HaltGuard guard(real);
  serve(real, "the core");
  return deposed;
}

Exit run_core(const Arguments& arguments) {
  RealWorldOptions options = serving_world(arguments);
  options.workers = 1;
  if (const etcd::Options etcd = etcd_options(arguments); !etcd.members.empty()) {
    options.state.clear();
    // Each term has a world of its own, so nothing of the last one is left: no session, connection or callback.
    while (serve_a_term(arguments, options, etcd)) {
    }
    return Exit::kDone;
  }
  RealWorld real(options);
  Leading leading(arguments, real, options);
  const HaltGuard guard(real);
  leading.begin(real.world().disk);
  return serve(real, "the core");
}

}  // namespace

Subcommand core_command() {
  return {
      .name = "core",
      .help = "Runs the core services, which know the nodes and the processes.",
      .options = with_serving_options(with_etcd_options(
          {{.name = "--listen",
            .value = "HOST:PORT",
            .help = "Where to listen; port 0 picks a free one.",
            .initial = kDefaultCoreAddress},
           {.name = "--state", .value = "DIR", .help = "The folder for what it must remember.", .required = true}})),
      .run = run_core};
}

}  // namespace bennu::cli
