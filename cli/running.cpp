#include "cli/running.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cstdlib>
#include <span>
#include <utility>

#include "wire/keys/keys.hpp"
#include "wire/real/address.hpp"
#include "wire/real/core_addresses.hpp"

namespace bennu::cli {
namespace {

// Most of what a start touches, such as the parser of arguments and the libraries' symbol tables, is never needed
// again. A page that is needed comes back from its file.
void unmap_start_up_code() {
  const auto unmap_read_only = [](dl_phdr_info* object, std::size_t /*size*/, void* /*data*/) {
    const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
    for (const auto& segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
      const std::uintptr_t first = (start + page - 1) / page * page;
      const std::uintptr_t end = (start + segment.p_memsz) / page * page;
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0 || first >= end) continue;
      madvise(std::bit_cast<void*>(first), end - first, MADV_DONTNEED);
    }
    return 0;
  };
  dl_iterate_phdr(unmap_read_only, nullptr);
}

}  // namespace

Names core_addresses(const Arguments& arguments) { return arguments.parsed(kCore.name, parse_core_addresses); }

std::string address_in(const Arguments& arguments, std::string_view option) {
  return arguments.has(option) ? arguments.parsed(option, parse_address).text() : "";
}

void on_first_interrupt(RealWorld& real, Task stop) {
  real.on_interrupt([stop = std::move(stop), stopping = std::make_shared<bool>(false)] {
    if (std::exchange(*stopping, true)) std::_Exit(static_cast<int>(Exit::kInterrupted));
    stop();
  });
}

Exit serve(RealWorld& real, const std::string& who) {
  on_first_interrupt(real, [&real] { real.stop(); });
  real.world().console.log(Severity::kInfo,
                           who + " listens on " + std::string(without_key(real.world().network.address())));
  real.world().clock.post(unmap_start_up_code);
  real.run();
  return Exit::kDone;
}

void keep_doing(Clock& clock, Task task) {
  clock.at(clock.now() + 100ms, [&clock, task = std::move(task)] {
    task();
    keep_doing(clock, task);
  });
}

}  // namespace bennu::cli
