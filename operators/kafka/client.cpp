#include "operators/kafka/client.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <future>
#include <sstream>
#include <thread>

#include "base/text.hpp"
#include "operators/api/plugin.hpp"
#include "operators/kafka/kafka.hpp"

namespace bennu::kafka {
namespace {

using connect::refuse;
using connect::text_of;

constexpr int kAnswerWithinMs = 5000;
constexpr std::uint16_t kUsualPort = 9092;
constexpr std::size_t kLongestTopic = 249;

std::string brokers_of(const Params& params) {
  std::string brokers;
  for (const std::string& list : params.names("brokers")) {
    if (list.find('@') != std::string::npos) {
      refuse("brokers", "an address has a name or password in it", "Use `username`, and `password_env`.");
    }
    if (list.find("://") != std::string::npos) {
      refuse("brokers", "an address has a scheme", "Write HOST:PORT. For TLS, set `tls: true`.");
    }
    std::istringstream items(list);
    for (std::string item; std::getline(items, item, ',');) {
      try {
        brokers += (brokers.empty() ? "" : ",") + outside::Endpoint::parse(item, kUsualPort).text();
      } catch (const UsageError& error) {
        refuse("brokers", error.problem().cause, error.problem().fix);
      }
    }
  }
  if (brokers.empty()) refuse("brokers", "it names no broker");
  return brokers;
}

Client::Properties properties_of(const Account& account, const std::string& password) {
  const std::string transport = account.encrypted ? "ssl" : "plaintext";
  Client::Properties all = {{"bootstrap.servers", account.brokers},
                            {"client.id", "bennu"},
                            {"security.protocol", password.empty() ? transport : "sasl_" + transport},
                            {"ssl.endpoint.identification.algorithm", "https"},
                            {"ssl.ca.location", account.tls.ca_file},
                            {"ssl.certificate.location", account.tls.cert_file},
                            {"ssl.key.location", account.tls.key_file},
                            {"socket.keepalive.enable", "true"},
                            {"reconnect.backoff.max.ms", "2000"}};
  if (!password.empty()) {
    std::string mechanism = account.mechanism;
    std::ranges::transform(mechanism, mechanism.begin(), [](unsigned char c) { return std::toupper(c); });
    all.insert({{"sasl.mechanism", mechanism}, {"sasl.username", account.username}, {"sasl.password", password}});
  }
  std::erase_if(all, [](const auto& property) { return property.second.empty(); });
  return all;
}

std::shared_ptr<rd_kafka_t> make_handle(rd_kafka_type_t type, Client::Properties properties, Client::Properties more) {
  properties.merge(more);
  std::unique_ptr<rd_kafka_conf_t, Destroyer<rd_kafka_conf_destroy>> conf(rd_kafka_conf_new());
  for (const auto& [name, value] : properties) {
    // Its own message could quote the value.
    if (rd_kafka_conf_set(conf.get(), name.c_str(), value.c_str(), nullptr, 0) != RD_KAFKA_CONF_OK) {
      throw UsageError("this librdkafka does not take the setting " + name);
    }
  }
  rd_kafka_conf_set_log_cb(conf.get(), nullptr);
  rd_kafka_conf_set_events(conf.get(), RD_KAFKA_EVENT_ERROR | (type == RD_KAFKA_PRODUCER ? RD_KAFKA_EVENT_DR : 0));
  std::array<char, 512> cause{};
  rd_kafka_t* handle = rd_kafka_new(type, conf.get(), cause.data(), cause.size());
  if (handle == nullptr) throw UsageError(printable(cause.data()));
  std::ignore = conf.release();  // The handle has taken it over.
  return {handle, rd_kafka_destroy};
}

bool needs_a_person(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL ||
         code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED || code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED;
}

void check(rd_kafka_resp_err_t code, const std::string& topic) {
  if (code != RD_KAFKA_RESP_ERR_NO_ERROR) fail(code, fmt::format("topic {}: {}", topic, rd_kafka_err2str(code)));
}

std::int64_t count_partitions(rd_kafka_t* handle, const std::string& name) {
  const Topic topic(rd_kafka_topic_new(handle, name.c_str(), nullptr));
  if (!topic) check(rd_kafka_last_error(), name);
  const rd_kafka_metadata_t* answer = nullptr;
  check(rd_kafka_metadata(handle, 0, topic.get(), &answer, kAnswerWithinMs), name);
  const std::unique_ptr<const rd_kafka_metadata_t, Destroyer<rd_kafka_metadata_destroy>> owned(answer);
  if (answer->topic_cnt != 1 || answer->topics->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return 0;
  check(answer->topics->err, name);
  return answer->topics->partition_cnt;
}

}  // namespace

connect::ParamSpecs Account::declared() {
  return connect::joined(
      {{{.name = "brokers", .kind = ParamKind::kColumns, .help = "HOST:PORT, or a list of them.", .required = true},
        {.name = "tls", .kind = ParamKind::kFlag, .help = "Encrypts, and verifies the brokers.", .initial = "false"},
        {.name = "username", .help = "For a cluster that asks for one."},
        {.name = "password_env", .help = "The environment variable that holds the password."},
        {.name = "password_file", .kind = ParamKind::kPath, .help = "Or the file that does."},
        {.name = "mechanism",
         .kind = ParamKind::kChoice,
         .help = "How SASL shows the password.",
         .initial = "plain",
         .choices = {"plain", "scram-sha-256", "scram-sha-512"}}},
       connect::tls_params()});
}

Account::Account(const Params& params)
    : brokers(brokers_of(params)),
      encrypted(params.flag("tls")),
      tls(connect::tls_of(params, {.tls = true})),
      mechanism(params.text("mechanism")),
      username(text_of(params, "username")),
      password(connect::secret_of(params, "password")) {
  if (!encrypted && !(tls.ca_file + tls.cert_file).empty()) refuse("tls", "certificates need TLS", "Set `tls: true`.");
  if (password.is_set() == username.empty()) {
    refuse("username", "a `username` and a password go together",
           "The password is in `password_env` or `password_file`.");
  }
}

void Account::check_files() const {
  if (password.is_set()) password.read();
  tls.check_files();
}

void check_topic(const std::string& topic) {
  const auto fits = [](unsigned char c) { return std::isalnum(c) != 0 || c == '.' || c == '_' || c == '-'; };
  if (topic.empty() || topic == "." || topic == ".." || topic.size() > kLongestTopic ||
      !std::ranges::all_of(topic, fits)) {
    refuse("topic", in_quotes(topic) + " cannot be a topic's name", "Use up to 249 letters, digits, dots, _ and -.");
  }
}

void fail(rd_kafka_resp_err_t code, const std::string& text) {
  if (needs_a_person(code)) throw UsageError(printable(text));
  throw Error(printable(text));
}

Queue::Queue(rd_kafka_queue_t* owned, outside::Waiter& waiter) : queue_(owned) {
  const auto ring = [](rd_kafka_t* /*handle*/, void* bell) { static_cast<outside::Waiter*>(bell)->ring(); };
  rd_kafka_queue_cb_event_enable(queue_, ring, &waiter);
}

Queue::~Queue() {
  rd_kafka_queue_cb_event_enable(queue_, nullptr, nullptr);
  rd_kafka_queue_destroy(queue_);
}

Client::Client(rd_kafka_type_t type, const Account& account, Properties properties, outside::Waiter& waiter)
    : waiter_(&waiter),
      password_(account.password.is_set() ? account.password.read() : ""),
      handle_(make_handle(type, std::move(properties), properties_of(account, password_))),
      events_(rd_kafka_queue_get_main(get()), waiter) {}

Topic Client::topic(const std::string& name) const {
  Topic topic(rd_kafka_topic_new(get(), name.c_str(), nullptr));
  if (!topic) check(rd_kafka_last_error(), name);
  return topic;
}

void Client::serve(const OnDelivery& on_delivery) {
  using Event = std::unique_ptr<rd_kafka_event_t, Destroyer<rd_kafka_event_destroy>>;
  std::optional<std::pair<rd_kafka_resp_err_t, std::string>> failure;
  while (const Event event{rd_kafka_queue_poll(events_.get(), 0)}) {
    if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_DR) {
      while (const rd_kafka_message_t* message = rd_kafka_event_message_next(event.get())) on_delivery(*message);
    } else if (rd_kafka_event_type(event.get()) == RD_KAFKA_EVENT_ERROR) {
      const rd_kafka_resp_err_t code = rd_kafka_event_error(event.get());
      const std::string text = without_password(rd_kafka_event_error_string(event.get()));
      // That all are down says nothing of the cause. The time that it adds would make each failure look new.
      const bool all_down = code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN;
      if (!all_down || last_trouble_.empty()) last_trouble_ = text.substr(0, text.find(" (after "));
      if (needs_a_person(code) || (!failure && (all_down || is_broken()))) failure.emplace(code, last_trouble_);
    }
  }
  if (failure) fail(failure->first, failure->second);
}

std::int32_t Client::partitions(const std::string& topic, const OnDelivery& on_delivery) {
  return static_cast<std::int32_t>(
      ask([topic](rd_kafka_t* handle) { return count_partitions(handle, topic); }, on_delivery));
}

std::int64_t Client::end_offset(const std::string& topic, std::int32_t partition) {
  const auto question = [topic, partition](rd_kafka_t* handle) {
    std::int64_t first = 0;
    std::int64_t end = 0;
    check(rd_kafka_query_watermark_offsets(handle, topic.c_str(), partition, &first, &end, kAnswerWithinMs), topic);
    return end;
  };
  return ask(question, {});
}

// librdkafka's questions cannot be cancelled, and the layer must not wait for one when it ends an instance. So each has
// a thread that may outlive this object, and shares only the handle with it.
std::int64_t Client::ask(std::function<std::int64_t(rd_kafka_t*)> question, const OnDelivery& on_delivery) {
  std::packaged_task<std::int64_t(rd_kafka_t*)> task(std::move(question));
  std::future<std::int64_t> answer = task.get_future();
  std::thread([task = std::move(task), handle = handle_]() mutable { task(handle.get()); }).detach();
  while (answer.wait_for(10ms) != std::future_status::ready) {
    serve(on_delivery);
    waiter_->wait(0s);
  }
  return answer.get();
}

// A broker's own words are part of some messages.
std::string Client::without_password(std::string text) const {
  if (password_.empty()) return text;
  for (std::size_t at = text.find(password_); at != std::string::npos; at = text.find(password_, at + 1)) {
    text.replace(at, password_.size(), "*");
  }
  return text;
}

}  // namespace bennu::kafka

BENNU_PLUGIN(registry) {
  registry.add(bennu::kafka::read_spec());
  registry.add(bennu::kafka::write_spec());
}
