#include "tests/site/etcd.hpp"

#include <fmt/format.h>

#include <csignal>

#include <boost/json/parse.hpp>

#include "operators/outside/http_client.hpp"
#include "tests/site/site.hpp"

namespace bennu::test {
namespace {

std::string client_port(std::size_t member) { return fmt::format("client{}", member); }
std::string peer_port(std::size_t member) { return fmt::format("peer{}", member); }

std::vector<ScenarioNode> ports_for(std::size_t members) {
  std::vector<ScenarioNode> names;
  for (std::size_t i = 0; i < members; ++i) names.insert(names.end(), {{client_port(i)}, {peer_port(i)}});
  return names;
}

}  // namespace

Etcd::Etcd(std::size_t members, const outside::Tls& tls)
    : tls_(tls), ports_("", folder_, ports_for(members)), members_(members) {
  std::signal(SIGPIPE, SIG_IGN);  // As in the program.
}

std::string Etcd::url(std::size_t member) const {
  return (tls_.ca_file.empty() ? "http://" : "https://") + ports_.address(client_port(member));
}

std::string Etcd::urls() const {
  std::string list = url(0);
  for (std::size_t i = 1; i < members_.size(); ++i) list += "," + url(i);
  return list;
}

void Etcd::start(std::size_t member) {
  const auto peer_url = [this](std::size_t of) { return "http://" + ports_.address(peer_port(of)); };
  Names cluster;
  for (std::size_t i = 0; i < members_.size(); ++i) cluster.push_back(peer_port(i) + "=" + peer_url(i));
  Names arguments{"--name=" + peer_port(member),
                  "--data-dir=" + folder_.path(peer_port(member)),
                  "--listen-client-urls=" + url(member),
                  "--advertise-client-urls=" + url(member),
                  "--listen-peer-urls=" + peer_url(member),
                  "--initial-advertise-peer-urls=" + peer_url(member),
                  fmt::format("--initial-cluster={}", fmt::join(cluster, ","))};
  if (!tls_.ca_file.empty()) {
    arguments.insert(arguments.end(), {"--cert-file=" + tls_.cert_file, "--key-file=" + tls_.key_file,
                                       "--trusted-ca-file=" + tls_.ca_file, "--client-cert-auth"});
  }
  const std::string log = folder_.path(peer_port(member) + ".log");
  members_.at(member).emplace(Launch{.program = BENNU_ETCD, .arguments = arguments, .output = log, .log = log});
}

void Etcd::start_all() {
  for (std::size_t i = 0; i < members_.size(); ++i) start(i);
  leader();
}

std::string Etcd::call(std::size_t member, const std::string& path, const std::string& body) const {
  const outside::HttpAnswer answer =
      outside::HttpClient(outside::Url::of_http(url(member)), 10s, tls_).send({.target = path, .body = body});
  if (!answer.ok()) throw Error("etcd answers " + answer.body);
  return answer.body;
}

std::size_t Etcd::leader() {
  std::size_t member = 0;
  eventually("etcd has a leader", [&] {
    member = (member + 1) % members_.size();
    try {
      const boost::json::value status = boost::json::parse(call(member, "/v3/maintenance/status", "{}"));
      return status.as_object().contains("leader") && status.at("leader") == status.at("header").at("member_id");
    } catch (const Error&) {
      return false;
    }
  });
  return member;
}

void Etcd::compact() {
  const std::size_t member = leader();
  const boost::json::value status = boost::json::parse(call(member, "/v3/maintenance/status", "{}"));
  const std::string revision(status.at("header").at("revision").as_string());
  call(member, "/v3/kv/compaction", R"({"revision":")" + revision + "\"}");
}

}  // namespace bennu::test
