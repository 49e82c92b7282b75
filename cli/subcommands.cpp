#include "cli/subcommands.hpp"

namespace bennu::cli {

std::vector<Subcommand> subcommands() {
  return {
      run_command(),    query_command(),    check_command(),    operators_command(), conform_command(),
      demo_command(),   simulate_command(), sweep_command(),    core_command(),      layer_command(),
      deploy_command(), status_command(),   top_command(),      events_command(),    tail_command(),
      wait_command(),   start_command(),    stop_command(),     move_command(),      drain_command(),
      reset_command(),  sensors_command(),  versions_command(), rollback_command(),  snapshot_command(),
      remove_command(), keys_command(),     metadata_command(), patterns_command(),  manual_command(),
  };
}

}  // namespace bennu::cli
