#pragma once

#include <functional>
#include <vector>

#include "coreservices/messages.hpp"

// The stages of a live update, for the core and for `bennu run`. Starting the new operators is theirs.
namespace bennu {

using Reports = std::function<InstanceReport(const InstanceId&)>;

void begin_update(Deployment& deployment, const Difference& change);
// These two are for an update that is preparing.
std::vector<OperatorIndex> added_operators(const Deployment& deployment);
void undo_update(Deployment& deployment);

// Done once the instance follows the deployment's plan or, if it is leaving, has finished.
Outcome await_generation(const Deployment& deployment, const InstanceReport& report);
// For an update that is switching or tidying.
Outcome await_stage(const Deployment& deployment, const Reports& reports);
void enter_next_stage(Deployment& deployment);

}  // namespace bennu
