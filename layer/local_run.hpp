#pragma once

#include <functional>
#include <memory>

#include "coreservices/status.hpp"
#include "wire/alarm.hpp"
#include "wire/world.hpp"

namespace bennu {

class Layer;

// A whole process on one layer with no core, its placement ignored: `bennu run`. The world need not listen.
class LocalRun {
 public:
  struct Options {
    // It resumes the run that the disk holds, with a live update if the plan has changed. It throws a UsageError if
    // that is another process, or its state cannot be carried over.
    bool protect = false;
    bool allow_programs = false;
  };

  // `ended` is called once, when it has finished, failed or been interrupted.
  LocalRun(World& world, const Registry& registry, Plan plan, Options options, Task ended);
  LocalRun(const LocalRun&) = delete;
  LocalRun& operator=(const LocalRun&) = delete;
  ~LocalRun();

  // A protected run pauses, to be resumed later. Any other ends its sources and drains. Either ends as kStopped.
  void interrupt();

  // kRunning or kStopping until `ended`; then kFinished, kStopped, or kFailed with the problem.
  const ProcessStatus& status();
  // Whether the problem is the user's call or file, as a UsageError is.
  bool failed_by_usage() const { return failed_by_usage_; }
  bool resumed() const { return resumed_; }
  // What it changes in the run that it resumes.
  const Names& changes() const { return changes_; }
  // The disk holds a run that had finished before, so there is nothing to do.
  bool was_finished() const { return was_finished_; }

 private:
  void revise(const Plan& plan, const Registry& registry);
  void publish();
  void roll_out();
  void check();
  void end(ProcessState state);

  World& world_;
  bool protect_;
  Task ended_;
  Deployment deployment_;
  ProcessStatus status_;
  Names changes_;
  bool failed_by_usage_ = false;
  bool ending_ = false;
  bool resumed_ = false;
  bool was_finished_ = false;
  std::unique_ptr<Layer> layer_;
  Alarm alarm_;
};

}  // namespace bennu
