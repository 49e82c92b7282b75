#include "designer/ui/checker.hpp"

#include <thread>

namespace bennu::designer {
namespace {

constexpr std::size_t kMostRuns = 16;
constexpr auto kPatience = 1s;

Check failed_check(const std::string& cause, const std::string& fix = "") {
  return {.process = {.errors = {Problem{.cause = cause, .fix = fix}}}};
}

}  // namespace

Checker::Checker(Document& document) : document_(document) {
  timer_.callOnTimeout([this] { tick(); });
  changed_ = document.changed.listen([this] { timer_.start(10ms); });
}

Checker::~Checker() {
  if (!runs_.empty()) runs_.back().result.wait_until(runs_.back().overdue);
}

void Checker::tick() {
  const auto is_current = [&](const Run& run) {
    return run.text == document_.text() && run.path == document_.path_or_untitled();
  };
  for (auto run = runs_.begin(); run != runs_.end();) {
    if (run->result.wait_for(0s) != std::future_status::ready) {
      ++run;
      continue;
    }
    if (is_current(*run)) document_.set_check(run->result.get());
    run = runs_.erase(run);
  }
  if (document_.check() != nullptr) return timer_.stop();
  if (!runs_.empty() && (is_current(runs_.back()) || std::chrono::steady_clock::now() < runs_.back().overdue)) return;
  if (runs_.size() < kMostRuns) return start();
  document_.set_check(
      failed_check("checking waits for files that do not answer", "Save, and start the designer again."));
}

void Checker::start() {
  Run& run = runs_.emplace_back(Run{.text = document_.text(),
                                    .path = document_.path_or_untitled(),
                                    .overdue = std::chrono::steady_clock::now() + kPatience});
  // With copies of all that it needs, as it may outlive the window.
  std::packaged_task<Check()> task([text = run.text, path = run.path, registry = document_.registry()] {
    try {
      return check_text(text, path, registry);
    } catch (const std::exception& error) {
      return failed_check(error.what());
    }
  });
  run.result = task.get_future();
  std::thread(std::move(task)).detach();
}

}  // namespace bennu::designer
