#include <fmt/core.h>

#include <deque>

#include "operators/connect/outbox.hpp"
#include "operators/kafka/client.hpp"
#include "operators/kafka/kafka.hpp"

namespace bennu::kafka {
namespace {

using connect::Parcel;
using connect::Tray;
using outside::steady_now;

constexpr std::size_t kMostInFlight = 16'384;
constexpr std::size_t kLongestMessage = 16 * kMiB;
constexpr rd_kafka_resp_err_t kDelivered = RD_KAFKA_RESP_ERR_NO_ERROR;
constexpr Duration kLookAtTheClusterEvery = 2s;

struct Destination {
  Account account;
  std::string topic;
  bool keyed = false;
  std::string compression;
};

// The answers that are about the messages themselves.
bool refuses_for_good(rd_kafka_resp_err_t code) {
  return code == RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE || code == RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE ||
         code == RD_KAFKA_RESP_ERR_INVALID_RECORD;
}

// Sends a tray's parcels. librdkafka's producer outlasts an outage, as only it knows what the brokers already have.
class Producer {
 public:
  Producer(Destination to, Tray& tray) : to_(std::move(to)), tray_(&tray) {}
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;
  ~Producer() { start_over(); }

  void run() {
    try {
      send_for_ever();
    } catch (const UsageError&) {
      start_over();  // With the password and certificates as they are then.
      throw;
    } catch (const Error&) {
      if (client_ && client_->is_broken()) start_over();
      throw;
    }
  }

 private:
  struct Flight {
    std::uint64_t number = 0;
    std::optional<rd_kafka_resp_err_t> outcome;
  };

  Client::Properties properties() const {
    return {{"enable.idempotence", "true"},
            {"message.timeout.ms", "0"},
            {"message.max.bytes", std::to_string(kLongestMessage + kMiB)},
            {"partitioner", "murmur2_random"},  // As Java's clients choose a key's partition.
            {"compression.codec", to_.compression}};
  }

  [[noreturn]] void send_for_ever() {
    const Client::OnDelivery note = [](const rd_kafka_message_t& message) {
      static_cast<Flight*>(message._private)->outcome = message.err;
    };
    for (Instant next_look;;) {
      if (!client_) client_.emplace(RD_KAFKA_PRODUCER, to_.account, properties(), tray_->waiter());
      if (steady_now() >= next_look) {
        if (client_->partitions(to_.topic, note) == 0) throw UsageError("the topic " + to_.topic + " does not exist");
        if (!was_denied_) tray_->report_up();
        next_look = steady_now() + kLookAtTheClusterEvery;
      }
      client_->serve(note);
      settle();
      if (client_ && !send()) tray_->waiter().wait(next_look - steady_now());
    }
  }

  // False if there is nothing to send, or no room.
  bool send() {
    // After one that was not taken, a later one would be out of order.
    if (!flights_.empty() && flights_.back().outcome.value_or(kDelivered) != kDelivered) return false;
    const bool one_by_one = settled_ < suspects_through_;
    const std::size_t room = (one_by_one ? 1 : kMostInFlight) - flights_.size();
    const connect::Parcels parcels = tray_->peek(flights_.empty() ? 0 : flights_.back().number, room);
    for (const Parcel& parcel : parcels) {
      Flight& flight = flights_.emplace_back(Flight{parcel.number});
      // The pointers are not const, but with this flag all is copied.
      const rd_kafka_resp_err_t code = rd_kafka_producev(
          client_->get(), RD_KAFKA_V_TOPIC(to_.topic.c_str()), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
          RD_KAFKA_V_VALUE(const_cast<char*>(parcel.payload.data()), parcel.payload.size()),
          RD_KAFKA_V_KEY(to_.keyed ? parcel.topic.data() : nullptr, parcel.topic.size()),
          RD_KAFKA_V_HEADER("row_id", parcel.id.data(), static_cast<ssize_t>(parcel.id.size())),
          RD_KAFKA_V_OPAQUE(&flight), RD_KAFKA_V_END);
      if (code == kDelivered) continue;
      flight.outcome = code;
      break;
    }
    return !parcels.empty();
  }

  void settle() {
    for (; !flights_.empty() && flights_.front().outcome == kDelivered; flights_.pop_front()) {
      settled_ = flights_.front().number;
      if (std::exchange(was_denied_, false)) tray_->report_up();
    }
    tray_->settle(settled_);
    if (flights_.empty()) return;
    const auto [number, outcome] = flights_.front();
    if (!outcome) return;
    const std::string cause = rd_kafka_err2str(*outcome);
    if (refuses_for_good(*outcome) && number <= suspects_through_) {
      tray_->refuse(settled_ = number, "Kafka refused it: " + cause);
      flights_.pop_front();
      return;
    }
    // A broker refuses a whole batch. Its rows then go one by one, so that only the bad ones are rejected.
    if (refuses_for_good(*outcome)) suspects_through_ = flights_.back().number;
    start_over();
    was_denied_ = !refuses_for_good(*outcome);
    if (was_denied_) fail(*outcome, fmt::format("topic {}: {}", to_.topic, cause));
  }

  // Whatever is not settled will be sent again.
  void start_over() {
    if (client_)
      rd_kafka_purge(client_->get(),
                     RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT | RD_KAFKA_PURGE_F_NON_BLOCKING);
    client_.reset();
    flights_.clear();
  }

  Destination to_;
  Tray* tray_;
  std::deque<Flight> flights_;  // librdkafka holds their addresses.
  std::optional<Client> client_;
  std::uint64_t settled_ = 0;
  std::uint64_t suspects_through_ = 0;
  bool was_denied_ = false;  // Then only an acknowledgement shows that it may write.
};

connect::Courier kafka_courier(const Params& params) {
  const Destination to{Account(params), params.text("topic"), params.has("key_column"), params.text("compression")};
  check_topic(to.topic);
  return {.other_side = to.account.name(),
          .objection = [](const Parcel& parcel) -> std::string {
            const std::size_t bytes = parcel.payload.size() + parcel.topic.size() + parcel.id.size();
            return bytes > kLongestMessage ? "the message would be longer than 16MiB" : "";
          },
          .open = [to]() -> connect::Courier::Work {
            to.account.check_files();
            return {[to](Tray& tray) {
              Producer producer(to, tray);
              tray.keep_trying([&] { producer.run(); });
            }};
          }};
}

}  // namespace

OperatorSpec write_spec() {
  const connect::ParamSpecs own = {
      {.name = "topic", .help = "The topic of all rows.", .required = true},
      {.name = "key_column", .kind = ParamKind::kColumn, .help = "The column that has each message's key."},
      {.name = "compression",
       .kind = ParamKind::kChoice,
       .help = "Of the batches that it sends.",
       .initial = "none",
       .choices = {"none", "gzip", "snappy", "lz4", "zstd"}}};
  return connect::outbox({.type = "kafka.write",
                          .help = "Sends each row to a topic, and keeps it until all in-sync replicas have it.",
                          .params = connect::joined({own, Account::declared()}),
                          .label_param = "key_column",
                          .local = false,
                          .example = {{"brokers", "127.0.0.1:9092"}, {"topic", "alarms"}, {"key_column", "note"}},
                          .courier = kafka_courier});
}

}  // namespace bennu::kafka
