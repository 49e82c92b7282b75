#pragma once

#include <string>

#include "cli/subcommand.hpp"
#include "wire/real/real_world.hpp"

// What the subcommands that run in the real world share.
namespace bennu::cli {

constexpr std::string_view kDefaultCoreAddress = "127.0.0.1:7400";

constexpr Option kCore{.name = "--core",
                       .value = "HOST:PORT[,...]",
                       .help = "Where the core listens.",
                       .initial = kDefaultCoreAddress,
                       .variable = "BENNU_CORE"};
constexpr Option kKeys{
    .name = "--keys", .value = "FILE", .help = "Your key file, for a site that has keys.", .variable = "BENNU_KEYS"};
constexpr Option kVerbose{.name = "--verbose", .help = "Logs every detail."};

Names core_addresses(const Arguments& arguments);
// Of an option that takes HOST:PORT. Empty if it was not given.
std::string address_in(const Arguments& arguments, std::string_view option);

// The first Ctrl-C or SIGTERM runs `stop`, and a second ends the program at once.
void on_first_interrupt(RealWorld& real, Task stop);
// Logs where `who` listens, and runs until Ctrl-C or SIGTERM.
Exit serve(RealWorld& real, const std::string& who);

// Runs `task` ten times a second, for as long as the world runs.
void keep_doing(Clock& clock, Task task);

}  // namespace bennu::cli
