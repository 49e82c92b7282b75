#include "lab/local/child.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "lab/local/descriptor.hpp"

namespace bennu {
namespace {

constexpr int kCannotRun = 127;
constexpr int kSignalled = 128;

Descriptor open_to_append(const std::string& path) {
  return {::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666), "write " + path};
}

}  // namespace

Child::Child(const Launch& launch) {
  if (::access(launch.program.c_str(), X_OK) != 0) throw system_failure("run " + launch.program);
  std::vector<std::string> words{launch.program};
  words.insert(words.end(), launch.arguments.begin(), launch.arguments.end());
  std::vector<char*> argv(words.size() + 1);
  for (std::size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();

  const Descriptor input(::open("/dev/null", O_RDONLY | O_CLOEXEC), "read /dev/null");
  const Descriptor output = open_to_append(launch.output);
  const Descriptor log = open_to_append(launch.log);
  const pid_t parent = ::getpid();
  pid_ = ::fork();
  if (pid_ < 0) throw system_failure("start " + launch.program);
  if (pid_ > 0) return;

  // Only system calls from here on: another thread may have held a lock at the fork. The parent may already be dead.
  const bool ready = ::prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && ::getppid() == parent && ::setpgid(0, 0) == 0 &&
                     ::dup2(input.number(), STDIN_FILENO) >= 0 && ::dup2(output.number(), STDOUT_FILENO) >= 0 &&
                     ::dup2(log.number(), STDERR_FILENO) >= 0 &&
                     (launch.folder.empty() || ::chdir(launch.folder.c_str()) == 0);
  if (ready) ::execv(argv[0], argv.data());
  ::_exit(kCannotRun);
}

Child::~Child() {
  signal(SIGKILL);
  wait();
}

void Child::signal(int number) const {
  if (!status_) ::kill(pid_, number);
}

std::optional<int> Child::poll() { return reap(WNOHANG); }

int Child::wait() {
  while (!reap(0)) {
  }
  return *status_;
}

std::optional<int> Child::reap(int options) {
  if (status_) return status_;
  int raw = 0;
  const pid_t ended = ::waitpid(pid_, &raw, options);
  if (ended == pid_) status_ = WIFEXITED(raw) ? WEXITSTATUS(raw) : kSignalled + WTERMSIG(raw);
  // With SIGCHLD ignored, the kernel has reaped it and kept no status.
  if (ended < 0 && errno == ECHILD) status_ = kSignalled;
  return status_;
}

std::string this_program() {
  // In a bundle, the kernel knows only the loader, so the script that starts it gives its own name.
  if (const char* script = std::getenv("BENNU_PROGRAM")) return script;
  return std::filesystem::read_symlink("/proc/self/exe").string();
}

}  // namespace bennu
