#include "cli/serving.hpp"

#include <filesystem>
#include <sstream>

#include "base/text.hpp"
#include "cli/terminal.hpp"
#include "wire/keys/key_files.hpp"
#include "wire/real/address.hpp"

namespace bennu::cli {
namespace {

constexpr Option kAdvertise{
    .name = "--advertise", .value = "HOST:PORT", .help = "Where others reach it, if not at --listen."};
constexpr Option kLogFormat{.name = "--log-format", .value = "FORMAT", .help = "text or json.", .initial = "text"};
constexpr Option kMetrics{.name = "--metrics", .value = "[HOST:]PORT", .help = "Serves /metrics and /health there."};
constexpr Option kMetricsToken{
    .name = "--metrics-token-file", .value = "FILE", .help = "Holds the bearer token that their callers must show."};

constexpr Option kEtcdPrefix{.name = "--etcd-prefix", .value = "TEXT", .help = "Of the site's keys there; /bennu/."};
constexpr Option kEtcdCa{.name = "--etcd-ca", .value = "FILE", .help = "The authority that etcd's certificates need."};
constexpr Option kEtcdCert{.name = "--etcd-cert", .value = "FILE", .help = "A certificate to show to etcd."};
constexpr Option kEtcdKey{.name = "--etcd-key", .value = "FILE", .help = "That certificate's private key."};

LogFormat parse_log_format(const std::string& text) {
  if (lower_case(text) == "text") return LogFormat::kText;
  if (lower_case(text) == "json") return LogFormat::kJson;
  throw UsageError(in_quotes(text) + " is no format", "Choose text or json.");
}

std::vector<outside::Url> parse_members(const std::string& list) {
  std::vector<outside::Url> members;
  std::istringstream items(list);
  for (std::string item; std::getline(items, item, ',');) {
    members.push_back(outside::Url::of_http(trim(item)));
    if (members.back().target != "/")
      throw UsageError("a member's address has no path", "For that, use --etcd-prefix.");
  }
  return members;
}

}  // namespace

std::vector<Option> with_serving_options(std::vector<Option> own) {
  own.insert(own.end(), {kAdvertise, kInsecure, kMetrics, kMetricsToken, kLogFormat, kVerbose});
  return own;
}

RealWorldOptions serving_world(const Arguments& arguments) {
  RealWorldOptions options{.state = arguments.text("--state"),
                           .listen = address_in(arguments, "--listen"),
                           .advertise = address_in(arguments, kAdvertise.name),
                           .log_from = arguments.has(kVerbose.name) ? Severity::kDetail : Severity::kInfo,
                           .log_format = arguments.parsed(kLogFormat.name, parse_log_format)};
  // A file that cannot even be looked at must not pass for none.
  std::error_code ignored;
  const std::string key_file = key_file_in(options.state);
  if (std::filesystem::symlink_status(key_file, ignored).type() != std::filesystem::file_type::not_found) {
    options.keys = read_key_file(key_file);
  } else if (!is_loopback_host(parse_address(options.listen).host) && !arguments.has(kInsecure.name)) {
    tell_warning("without keys, anyone who reaches " + options.listen +
                 " can read and control this site. See `bennu keys --help`, or accept it with --insecure.");
  }
  return options;
}

std::unique_ptr<Monitor> monitor_for(const Arguments& arguments, World& world, std::function<std::string()> metrics) {
  if (!arguments.has(kMetrics.name)) {
    if (arguments.has(kMetricsToken.name)) throw UsageError("--metrics-token-file needs --metrics");
    return nullptr;
  }
  const outside::Secret token{.file = arguments.text(kMetricsToken.name)};
  const MonitorOptions options{
      arguments.parsed(kMetrics.name, [](const std::string& text) { return outside::Endpoint::parse(text); }),
      token.is_set() ? token.read() : ""};
  if (!token.is_set() && !is_loopback_host(options.listen.host) && !arguments.has(kInsecure.name)) {
    throw UsageError("anyone who reaches " + options.listen.text() + " could read the metrics",
                     "Give --metrics-token-file, or accept it with --insecure.");
  }
  return std::make_unique<Monitor>(world, options, std::move(metrics));
}

std::vector<Option> with_etcd_options(std::vector<Option> own) {
  own.insert(own.end(), {kEtcd, kEtcdPrefix, kEtcdCa, kEtcdCert, kEtcdKey});
  return own;
}

etcd::Options etcd_options(const Arguments& arguments) {
  etcd::Options options{arguments.parsed(kEtcd.name, parse_members),
                        {arguments.text(kEtcdCa.name), arguments.text(kEtcdCert.name), arguments.text(kEtcdKey.name)}};
  for (const Option& option : {kEtcdPrefix, kEtcdCa, kEtcdCert, kEtcdKey}) {
    if (!arguments.has(option.name)) continue;
    if (options.members.empty()) throw UsageError(std::string(option.name) + " needs --etcd");
    if (option.name != kEtcdPrefix.name && !std::ranges::all_of(options.members, &outside::Url::tls)) {
      throw UsageError(std::string(option.name) + " is for addresses that start with https://");
    }
  }
  if (arguments.has(kEtcdCert.name) != arguments.has(kEtcdKey.name)) {
    throw UsageError("--etcd-cert and --etcd-key go together");
  }
  options.tls.check_files();
  if (arguments.has(kEtcdPrefix.name)) options.prefix = arguments.text(kEtcdPrefix.name);
  if (!options.prefix.ends_with('/')) options.prefix += '/';
  return options;
}

}  // namespace bennu::cli
