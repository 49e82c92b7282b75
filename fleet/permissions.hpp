#pragma once

#include "coreservices/messages.hpp"
#include "fleet/site_messages.hpp"
#include "wire/real/gate.hpp"

// What each role may say. docs/security.md has the table.
namespace bennu {

class Repository;

bool may_report(const Bearer& from, const Report& report);
bool may_ask(const Bearer& from, const Question& question, const Repository& repository);
bool may_ask(const Bearer& from, const SiteQuestion& question);
// Of a frame between layers. Throws a DecodeError.
bool may_tell_layer(const Bearer& from, const Unframed& message);

// For one that may not.
Outcome refusal_for(const Bearer& from);

}  // namespace bennu
