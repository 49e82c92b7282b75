#include "fleet/etcd/gateway.hpp"

#include <fmt/core.h>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "base/text.hpp"
#include "operators/outside/waiter.hpp"
#include "wire/keys/keys.hpp"

namespace bennu::etcd {
namespace {

namespace json = boost::json;

constexpr Duration kQuick = 1s;
constexpr Duration kPatient = 4s;
constexpr std::size_t kLargeCall = 16 * kKiB;
constexpr int kEntriesPerPage = 16;

// The gateway leaves out what is zero or empty, and writes 64-bit numbers as text.
std::string text_at(const json::value& object, std::string_view key) {
  const json::value* found = object.as_object().if_contains(key);
  return found == nullptr ? "" : std::string(found->as_string());
}

std::int64_t number_at(const json::value& object, std::string_view key) {
  const std::string text = text_at(object, key);
  return text.empty() ? 0 : std::stoll(text);
}

bool flag_at(const json::value& object, std::string_view key) {
  const json::value* found = object.as_object().if_contains(key);
  return found != nullptr && found->as_bool();
}

std::vector<Entry> entries_in(const json::value& answer) {
  std::vector<Entry> entries;
  if (!answer.as_object().contains("kvs")) return entries;
  for (const json::value& each : answer.at("kvs").as_array()) {
    entries.push_back({from_base64(text_at(each, "key")), from_base64(text_at(each, "value")),
                       Lease{number_at(each, "lease")}, number_at(each, "mod_revision")});
  }
  return entries;
}

std::string text_of(Lease lease) { return std::to_string(static_cast<std::int64_t>(lease)); }

json::object json_of(const KeyRange& range) {
  return {{"key", to_base64(range.first)}, {"range_end", to_base64(range.end)}};
}

json::object single(std::string_view key, json::value value) {
  json::object object;
  object[key] = std::move(value);
  return object;
}

}  // namespace

// Keeps JSON out of the header.
class Gateway::Call {
 public:
  Call(Gateway& gateway, const char* path, const json::object& body)
      : gateway_(gateway), request_{.target = path, .body = json::serialize(body)} {}

  // Returns what `read` makes of the answer.
  auto send(const auto& read, bool answer_is_large = false) {
    Member& member = gateway_.members_[gateway_.current_];
    try {
      const bool is_large = answer_is_large || request_.body.size() > kLargeCall;
      const outside::HttpAnswer answer = (is_large ? member.patient : member.quick).send(request_);
      if (!answer.ok()) throw Error(fmt::format("it answers {} {}", answer.status, in_quotes(trim(answer.body))));
      return read(json::parse(answer.body));
    } catch (const outside::Stopped&) {
      throw;
    } catch (const std::exception& error) {
      gateway_.current_ = (gateway_.current_ + 1) % gateway_.members_.size();
      throw Error(fmt::format("etcd at {}: {}", member.name, error.what()));
    }
  }

 private:
  Gateway& gateway_;
  outside::HttpRequest request_;
};

Gateway::Member::Member(const outside::Url& url, const outside::Tls& tls)
    : name(url.endpoint.text()), quick(url, kQuick, tls), patient(url, kPatient, tls) {}

Gateway::Gateway(const Options& options) {
  for (const outside::Url& url : options.members) members_.emplace_back(url, options.tls);
}

Entry Gateway::get(const Bytes& key) {
  const std::vector<Entry> found = Call(*this, "/v3/kv/range", single("key", to_base64(key).c_str())).send(entries_in);
  return found.empty() ? Entry{key} : found.front();
}

// If etcd compacts its history meanwhile, a later page is refused, and the caller starts again.
std::vector<Entry> Gateway::get_all(const KeyRange& range, const Task& between_pages) {
  std::vector<Entry> all;
  std::int64_t revision = 0;
  const auto take_page = [&](const json::value& answer) {
    if (revision == 0) revision = number_at(answer.at("header"), "revision");
    std::ranges::move(entries_in(answer), std::back_inserter(all));
    return flag_at(answer, "more");
  };
  while (true) {
    json::object body = json_of({all.empty() ? range.first : all.back().key + '\0', range.end});
    body["limit"] = std::to_string(kEntriesPerPage);
    body["revision"] = std::to_string(revision);
    if (!Call(*this, "/v3/kv/range", body).send(take_page, true)) return all;
    between_pages();
  }
}

std::optional<std::int64_t> Gateway::apply(const Change& change) {
  json::array conditions;
  for (const Entry& entry : change.unchanged) {
    conditions.emplace_back(json::object{{"key", to_base64(entry.key)},
                                         {"target", "MOD"},
                                         {"result", "EQUAL"},
                                         {"mod_revision", std::to_string(entry.revision)}});
  }
  json::array steps;
  if (change.erase) steps.emplace_back(single("request_delete_range", json_of(*change.erase)));
  for (const Entry& entry : change.put) {
    const json::object put{
        {"key", to_base64(entry.key)}, {"value", to_base64(entry.value)}, {"lease", text_of(entry.lease)}};
    steps.emplace_back(single("request_put", put));
  }
  const json::object body{{"compare", std::move(conditions)}, {"success", std::move(steps)}};
  return Call(*this, "/v3/kv/txn", body).send([](const json::value& answer) {
    return flag_at(answer, "succeeded") ? std::optional(number_at(answer.at("header"), "revision")) : std::nullopt;
  });
}

Lease Gateway::grant(Duration life) {
  return Call(*this, "/v3/lease/grant", single("TTL", life / 1s)).send([](const json::value& answer) {
    return Lease{number_at(answer, "ID")};
  });
}

bool Gateway::renew(Lease lease) {
  return Call(*this, "/v3/lease/keepalive", single("ID", text_of(lease).c_str())).send([](const json::value& answer) {
    return number_at(answer.at("result"), "TTL") > 0;
  });
}

void Gateway::cancel() {
  for (Member& member : members_) {
    member.quick.cancel();
    member.patient.cancel();
  }
}

}  // namespace bennu::etcd
