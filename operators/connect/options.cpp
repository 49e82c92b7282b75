#include "operators/connect/options.hpp"

#include "operators/connect/http_server.hpp"

namespace bennu::connect {
namespace {

template <class Parse>
auto parsed(const Params& params, std::string_view key, Parse parse) {
  try {
    return parse(params.text(key));
  } catch (const UsageError& error) {
    refuse(key, error.problem().cause, error.problem().fix);
  }
}

}  // namespace

ParamSpecs joined(std::initializer_list<ParamSpecs> lists) {
  ParamSpecs all;
  for (const ParamSpecs& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

std::string text_of(const Params& params, std::string_view key) { return params.has(key) ? params.text(key) : ""; }

void refuse(std::string_view key, std::string cause, std::string fix) {
  throw UsageError({.key = std::string(key), .cause = std::move(cause), .fix = std::move(fix)});
}

outside::Endpoint endpoint_of(const Params& params, std::string_view key) {
  return parsed(params, key, [](std::string_view text) { return outside::Endpoint::parse(text); });
}

outside::Url url_of(const Params& params, std::string_view key, outside::Url (*parse)(std::string_view)) {
  return parsed(params, key, parse);
}

outside::Secret secret_of(const Params& params, const std::string& name) {
  outside::Secret secret{text_of(params, name + "_env"), text_of(params, name + "_file")};
  if (!secret.variable.empty() && !secret.file.empty()) {
    refuse(name + "_file", "both a variable and a file are to hold the " + name, "Remove one.");
  }
  return secret;
}

outside::Tls tls_of(const Params& params, const outside::Url& url) {
  outside::Tls tls{text_of(params, "ca_file"), text_of(params, "cert_file"), text_of(params, "key_file")};
  if (tls.cert_file.empty() != tls.key_file.empty()) {
    refuse(tls.cert_file.empty() ? "key_file" : "cert_file", "`cert_file` and `key_file` go together", "Set both.");
  }
  if (!url.tls && !(tls.ca_file + tls.cert_file).empty()) {
    refuse(tls.ca_file.empty() ? "cert_file" : "ca_file", "the address does not ask for TLS",
           "Start it with mqtts:// or https://.");
  }
  return tls;
}

std::string exposure_of(const Params& params) {
  if (!params.has("listen") || params.flag("insecure") || secret_of(params, "token").is_set()) return "";
  const outside::Endpoint at = endpoint_of(params, "listen");
  if (is_loopback(at.host)) return "";
  return "without a token, anyone who reaches " + at.text() +
         " can use this port. Listen on loopback, give an HTTP port a `token_file`, or accept it with `insecure: "
         "true`.";
}

ParamSpec listen_param(bool required) {
  return {.name = "listen", .help = "Where to listen: a port on loopback, or HOST:PORT.", .required = required};
}

ParamSpec insecure_param() {
  return {.name = "insecure",
          .kind = ParamKind::kFlag,
          .help = "Accepts that it listens beyond loopback without a token.",
          .initial = "false"};
}

ParamSpec sender_param() {
  return {.name = "sender_column", .kind = ParamKind::kColumn, .help = "A further column, for the sender's host."};
}

ParamSpecs token_params() {
  return {{.name = "token_env", .help = "The environment variable that holds a bearer token."},
          {.name = "token_file", .kind = ParamKind::kPath, .help = "Or the file that does."}};
}

ParamSpecs tls_params() {
  return {{.name = "ca_file", .kind = ParamKind::kPath, .help = "The authorities to trust, in place of the system's."},
          {.name = "cert_file", .kind = ParamKind::kPath, .help = "The client's certificate, if one is asked for."},
          {.name = "key_file", .kind = ParamKind::kPath, .help = "Its key, without a passphrase."}};
}

}  // namespace bennu::connect
