#pragma once

#include <initializer_list>

#include "base/containers.hpp"
#include "cli/core_call.hpp"
#include "fleet/permissions.hpp"
#include "wire/keys/key_files.hpp"

namespace bennu::cli {

// The core answers a forbidden order, but drops a forbidden question, as a layer does. This spares the user that wait.
inline void require_role(const Arguments& arguments, std::initializer_list<KeyRole> roles) {
  if (!arguments.has(kKeys.name)) return;
  const Bearer bearer{.certificate = read_key_file(arguments.text(kKeys.name))->certificate};
  if (bearer.certificate && !contains(roles, bearer.certificate->role)) throw Error(refusal_for(bearer).detail);
}

}  // namespace bennu::cli
