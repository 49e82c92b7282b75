#include <fmt/core.h>

#include <iostream>
#include <map>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/site_call.hpp"
#include "cli/subcommands.hpp"
#include "coreservices/storage.hpp"
#include "processes/rules.hpp"
#include "wire/keys/key_files.hpp"

namespace bennu::cli {
namespace {

constexpr Option kAction{.name = "ACTION", .help = "create, invite, enrol, list or revoke.", .required = true};
constexpr Option kSubject{.name = "NAME",
                          .help = "Whose key it is. For enrol, the token, or - to read it from the input."};
constexpr Option kState{.name = "--state", .value = "DIR", .help = "The state folder of the core, or of the device."};
constexpr Option kRole{
    .name = "--role", .value = "ROLE", .help = "For invite: device, viewer or admin.", .initial = "device"};
constexpr Option kValidFor{
    .name = "--valid-for", .value = "DURATION", .help = "For invite: how long the token lasts.", .initial = "1d"};

std::string needed(const Arguments& arguments, const Option& option, const std::string& what) {
  if (arguments.has(option.name)) return arguments.text(option.name);
  throw UsageError(fmt::format("`keys {}` needs {}", arguments.text(kAction.name), what));
}

KeyRole parse_role(const std::string& text) {
  Names names;
  for (const KeyRole role : {KeyRole::kDevice, KeyRole::kViewer, KeyRole::kAdmin}) {
    if (role_name(role) == lower_case(text)) return role;
    names.emplace_back(role_name(role));
  }
  throw UsageError("there is no role " + in_quotes(text), suggest(text, names));
}

Exit create(const Arguments& arguments) {
  const std::string core_path = key_file_in(needed(arguments, kState, "--state DIR, the core's state folder"));
  const std::string admin_path = needed(arguments, kKeys, "--keys FILE, for the first admin's key");
  const std::string name = arguments.has(kSubject.name) ? arguments.text(kSubject.name) : "admin";
  check_node_name(name);
  PrivateFile core_file(core_path);
  PrivateFile admin_file(admin_path);
  const NewSite site = create_site(name);
  admin_file.fill(text_of(site.admin));
  core_file.fill(text_of(site.core));
  tell(fmt::format("The core's keys are in {}, and yours in {}. Start the core, then invite each device.", core_path,
                   admin_path));
  return Exit::kDone;
}

Exit invite(const Arguments& arguments) {
  const std::string name = needed(arguments, kSubject, "a NAME: the node's, or the person's");
  const std::shared_ptr<const KeyRing> keys = read_key_file(needed(arguments, kKeys, "--keys FILE, an admin's"));
  const Invitation invitation{random_key(), keys->site, keys->core, arguments.parsed(kRole.name, parse_role), name};
  const Duration valid_for = arguments.parsed(kValidFor.name, parse_duration);
  if (!ask_site(arguments, Invite{digest_of(invitation.secret), invitation.role, name, valid_for}, keys)) {
    return Exit::kInterrupted;
  }
  write_result(token_of(invitation) + "\n");
  tell(fmt::format("It works once, within {}: bennu keys enrol TOKEN --core HOST:PORT {}", format_duration(valid_for),
                   invitation.role == KeyRole::kDevice ? "--state DIR" : "--keys FILE"));
  return Exit::kDone;
}

// The folder gets its id now, if it has none yet.
NodeId node_in(const std::string& state, const std::string& name) {
  RealWorld real({.state = state, .workers = 1});
  const Identity identity = next_identity(real.world(), "node " + name);
  store_identity(real.world().disk, identity, [&real] { real.stop(); });
  real.run();
  return identity.id;
}

Exit enrol(const Arguments& arguments) {
  std::string token = needed(arguments, kSubject, "a token");
  if (token == "-") {
    token.assign(4 * kKiB, '\0');
    token.resize(static_cast<std::size_t>(std::cin.read(token.data(), std::ssize(token)).gcount()));
  }
  const Invitation invitation = read_token(token);
  const bool is_device = invitation.role == KeyRole::kDevice;
  const std::string path = is_device ? key_file_in(needed(arguments, kState, "--state DIR, the layer's state folder"))
                                     : needed(arguments, kKeys, "--keys FILE, for the new key");
  PrivateFile file(path);
  const NodeId node = is_device ? node_in(arguments.text(kState.name), invitation.name) : NodeId::kNone;

  KeyRing keys{.secret = random_key(), .site = invitation.site, .core = invitation.core};
  const auto answer = ask_site(arguments, Enrol{invitation.secret, node}, std::make_shared<KeyRing>(keys));
  if (!answer) return Exit::kInterrupted;
  keys.certificate = answer->members.at(0).certificate;
  file.fill(text_of(keys));
  tell(fmt::format("{} is enrolled with the role {}; the key is in {}", keys.certificate->name,
                   role_name(keys.certificate->role), path));
  return Exit::kDone;
}

Exit list(const Arguments& arguments) {
  const auto answer = ask_site(arguments, ListKeys{});
  if (!answer) return Exit::kInterrupted;
  std::vector<Names> rows{{"NAME", "ROLE", "STATE", "PUBLIC KEY"}};
  for (const auto& [certificate, revoked] : answer->members) {
    rows.push_back({certificate.name, std::string(role_name(certificate.role)), revoked ? "revoked" : "valid",
                    to_base64(bytes_of(certificate.key))});
  }
  write_result(table(rows));
  return Exit::kDone;
}

Exit revoke(const Arguments& arguments) {
  const std::string name = needed(arguments, kSubject, "a NAME, as `bennu keys list` shows it");
  if (!ask_site(arguments, Revoke{name})) return Exit::kInterrupted;
  tell(name + " has no valid key or token now");
  return Exit::kDone;
}

Exit manage_keys(const Arguments& arguments) {
  const std::map<std::string, Exit (*)(const Arguments&)> actions{
      {"create", create}, {"invite", invite}, {"enrol", enrol}, {"enroll", enrol}, {"list", list}, {"revoke", revoke}};
  const std::string typed = arguments.text(kAction.name);
  if (const auto* action = lookup(actions, typed)) return (*action)(arguments);
  throw UsageError("there is no such action", suggest(typed, Names{"create", "invite", "enrol", "list", "revoke"}));
}

}  // namespace

Subcommand keys_command() {
  return {.name = "keys",
          .help = "Creates a site's keys; invites, enrols and revokes devices and people.",
          .options = {kAction, kSubject, kState, kRole, kValidFor, kCore, kKeys, kTimeout},
          .run = manage_keys};
}

}  // namespace bennu::cli
