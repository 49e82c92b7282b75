#pragma once

#include <vector>

#include "cli/subcommand.hpp"

namespace bennu::cli {

// In the order of the help.
std::vector<Subcommand> subcommands();

// Each is in the file of its name.
Subcommand run_command();
Subcommand query_command();
Subcommand check_command();
Subcommand operators_command();
Subcommand conform_command();
Subcommand demo_command();
Subcommand simulate_command();
Subcommand sweep_command();
Subcommand core_command();
Subcommand layer_command();
Subcommand keys_command();
Subcommand metadata_command();
Subcommand manual_command();
Subcommand deploy_command();
Subcommand versions_command();
Subcommand rollback_command();
Subcommand snapshot_command();
Subcommand status_command();
Subcommand top_command();
Subcommand events_command();
Subcommand tail_command();
Subcommand wait_command();
Subcommand start_command();
Subcommand stop_command();
Subcommand move_command();
Subcommand drain_command();
Subcommand remove_command();
Subcommand reset_command();
Subcommand sensors_command();
Subcommand patterns_command();

}  // namespace bennu::cli
