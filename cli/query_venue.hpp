#pragma once

#include <memory>

#include "cli/subcommand.hpp"
#include "processes/plan.hpp"
#include "processes/planner/planner.hpp"

namespace bennu::cli {

constexpr Option kQueryCore{
    .name = "--core", .value = "HOST:PORT[,...]", .help = "Uses this core's catalogue, and deploys the query."};
constexpr Option kQueryName{.name = "--name", .value = "NAME", .help = "Of the query's process."};
constexpr Option kPull{
    .name = "--pull", .value = "[HOST:]PORT", .help = "With --core: keeps each row there until it is fetched."};
constexpr Option kPush{.name = "--push", .value = "URL", .help = "With --core: posts each row there."};
constexpr Option kBuffer{
    .name = "--buffer", .value = "[HOST:]PORT", .help = "With --core: offers the latest rows there."};
constexpr Option kOn{.name = "--on", .value = "NODE", .help = "The node for --pull, --push or --buffer."};

// Where queries run, and where their catalogue is kept.
class Venue {
 public:
  virtual ~Venue() = default;

  // Before and after the statements of a script. `save` may be called again.
  virtual void load(cql::Catalogue& /*catalogue*/) {}
  virtual void save(const cql::Catalogue& /*catalogue*/) {}
  virtual planner::Statistics statistics() const { return {}; }

  virtual Exit run(const planner::PlannedQuery& query, const std::string& text,
                   const std::vector<std::size_t>& plan_numbers) = 0;
  // Of SHOW QUERIES or IMAGES, and SHOW IMAGE.
  virtual Batch list(cql::Show::Kind kind) = 0;
  virtual std::string image(std::uint64_t version) = 0;
};

// `format` is that of `print`. The arguments and the registry must outlive the venue.
std::unique_ptr<Venue> venue_here(const Arguments& arguments, const Registry& registry, const std::string& format);
std::unique_ptr<Venue> venue_at_core(const Arguments& arguments, const Registry& registry, const std::string& format);

// What a process text that the planner wrote stands for.
Plan plan_of(const std::string& process_text, const Registry& registry, bool runs_here);
// So that a result without rows still says what its columns are.
void print_header(const planner::PlannedQuery& query, const std::string& format);

}  // namespace bennu::cli
