#pragma once

#include <memory>
#include <optional>

#include "cli/core_call.hpp"
#include "fleet/site_messages.hpp"

namespace bennu::cli {

// None if it is interrupted. Throws unless the outcome is kDone. `keys` are in place of --keys.
std::optional<SiteAnswer> ask_site(const Arguments& arguments, SiteQuestion question,
                                   std::shared_ptr<const KeyRing> keys = nullptr);

}  // namespace bennu::cli
