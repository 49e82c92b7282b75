#include "wire/real/real_world.hpp"

#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <random>
#include <utility>

#include "wire/real/disks.hpp"
#include "wire/real/loop.hpp"
#include "wire/real/standard_console.hpp"
#include "wire/real/threads.hpp"
#include "wire/real/zmq_network.hpp"

namespace bennu {
namespace {

// What holds for the whole program, set before its first thread starts.
struct ProgramSettings {
  ProgramSettings() {
    // Columns are made and freed at gigabytes a second. By default malloc would hand their pages back to the kernel and
    // fault them in again.
    mallopt(M_MMAP_THRESHOLD, 16 * kMiB);
    mallopt(M_TRIM_THRESHOLD, 64 * kMiB);
    mallopt(M_TOP_PAD, 4 * kMiB);
    // A closed pipe, and a file at its size limit, become errors that can be reported.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    // Each peer takes up to eight descriptors, and the usual soft limit is 1,024.
    if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
      files.rlim_cur = files.rlim_max;
      setrlimit(RLIMIT_NOFILE, &files);
    }
  }
};

std::uint64_t fresh_seed() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>()(entropy);
}

// At least two, so that a sink that waits for its target does not stop every other operator.
unsigned worker_count(unsigned asked) { return asked > 0 ? asked : std::max(2U, std::thread::hardware_concurrency()); }

}  // namespace

struct RealWorld::Parts {
  explicit Parts(const RealWorldOptions& options)
      : console(make_standard_console(options.print_style, options.log_from, options.log_format)),
        disk(options.state.empty() ? make_memory_disk(loop) : open_sqlite_disk(loop, *console, options.state)),
        network(make_zmq_network(loop, options.listen, options.advertise, options.keys)),
        workers(loop, worker_count(options.workers)) {}

  Loop loop;
  Random random{fresh_seed()};
  std::unique_ptr<Console> console;
  std::unique_ptr<RealDisk> disk;
  std::unique_ptr<RealNetwork> network;
  ThreadPool workers;
  World world{loop, workers, *disk, *network, *console, random};
};

RealWorld::RealWorld(const RealWorldOptions& options) {
  static const ProgramSettings kSettings;
  parts_ = std::make_unique<Parts>(options);
}

RealWorld::~RealWorld() { halt(); }

World& RealWorld::world() { return parts_->world; }
Loop& RealWorld::loop() { return parts_->loop; }
RealNetwork& RealWorld::network() { return *parts_->network; }
void RealWorld::on_interrupt(Task task) { parts_->loop.on_interrupt(std::move(task)); }
void RealWorld::run() { parts_->loop.run(); }
void RealWorld::stop() { parts_->loop.stop(); }

void RealWorld::halt() {
  // First, so that a second Ctrl-C ends a program whose operator will not return.
  parts_->loop.on_interrupt(nullptr);
  parts_->workers.halt();
  parts_->disk->halt();
  parts_->network->halt();
  parts_->loop.halt();
}

}  // namespace bennu
