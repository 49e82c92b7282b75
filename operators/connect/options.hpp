#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "operators/api/params.hpp"
#include "operators/outside/access.hpp"

// Parameters that several connectors have.
namespace bennu::connect {

using ParamSpecs = std::vector<ParamSpec>;

ParamSpecs joined(std::initializer_list<ParamSpecs> lists);
// Empty if it is not set, or the type has no such parameter.
std::string text_of(const Params& params, std::string_view key);
[[noreturn]] void refuse(std::string_view key, std::string cause, std::string fix = "");

outside::Endpoint endpoint_of(const Params& params, std::string_view key);
outside::Url url_of(const Params& params, std::string_view key, outside::Url (*parse)(std::string_view));
// From NAME_env or NAME_file.
outside::Secret secret_of(const Params& params, const std::string& name);
outside::Tls tls_of(const Params& params, const outside::Url& url);
// The warning for a port beyond loopback that has no token, and is not declared `insecure`. Empty for all others.
std::string exposure_of(const Params& params);

ParamSpec listen_param(bool required = true);
ParamSpec insecure_param();
ParamSpec sender_param();
ParamSpecs token_params();
ParamSpecs tls_params();

}  // namespace bennu::connect
