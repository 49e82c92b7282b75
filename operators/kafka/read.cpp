#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <queue>

#include "base/containers.hpp"
#include "base/text.hpp"
#include "operators/connect/live_source.hpp"
#include "operators/io/json_splitter.hpp"
#include "operators/kafka/client.hpp"
#include "operators/kafka/kafka.hpp"

namespace bennu::kafka {
namespace {

using connect::Inbox;
using connect::Message;
using connect::Messages;
using outside::steady_now;

constexpr std::size_t kMostPartitions = 1024;
constexpr std::size_t kPrefetchKiB = 64 * kKiB;
constexpr std::size_t kLeastPrefetchKiB = kKiB;
constexpr std::size_t kBundleBytes = 128 * kKiB;
constexpr Duration kLookForPartitionsEvery = 2s;
constexpr Duration kLongestWaitForAPartition = 5s;

// The source's position, as it is journalled: by topic, each partition's next offset.
struct Offsets {
  std::map<std::string, std::vector<std::int64_t>> next;

  void serialize(auto& archive, unsigned /*version*/) { archive(next); }
};

struct Subscription {
  Account account;
  Names topics;
  bool from_latest = false;
  bool by_key = false;  // A message's origin is its key, and not its topic.
};

std::string key_as_text(std::string_view key) {
  if (is_utf8(key)) return std::string(key);
  std::string digits = "0x";
  for (const char byte : key) digits += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return digits;
}

// One partition that is being fetched, with the message that is next.
class Partition {
 public:
  Partition(const Client& client, std::string topic, std::int32_t number, std::int64_t& next, outside::Waiter& waiter)
      : client_(&client),
        name_(std::move(topic)),
        number_(number),
        next_(&next),
        topic_(client.topic(name_)),
        queue_(rd_kafka_queue_new(client.get()), waiter) {
    if (rd_kafka_consume_start_queue(topic_.get(), number, next, queue_.get()) != 0) {
      fail(rd_kafka_last_error(), text() + ": " + rd_kafka_err2str(rd_kafka_last_error()));
    }
  }
  Partition(const Partition&) = delete;
  Partition& operator=(const Partition&) = delete;
  ~Partition() { rd_kafka_consume_stop(topic_.get(), number_); }

  // Whether a message is at hand, or word that its offset is gone.
  bool fill() {
    while (!head_) {
      Record record(rd_kafka_consume_queue(queue_.get(), 0));
      if (!record) return false;
      at_end_ = record->err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
      if (at_end_) continue;
      const bool is_gone = record->err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET && *next_ >= 0;
      if (record->err != RD_KAFKA_RESP_ERR_NO_ERROR && !is_gone) {
        fail(record->err, text() + ": " + rd_kafka_message_errstr(record.get()));
      }
      head_ = std::move(record);
    }
    return true;
  }

  // Of one that has nothing at hand: whether older messages than those of the others may be on their way.
  bool is_awaited() {
    std::int64_t first = 0;
    std::int64_t end = RD_KAFKA_OFFSET_INVALID;
    if (!at_end_) rd_kafka_get_watermark_offsets(client_->get(), name_.c_str(), number_, &first, &end);
    return !at_end_ && (end < 0 || *next_ < end) && steady_now() - waited_since_ < kLongestWaitForAPartition;
  }

  // These need a message at hand.
  std::int64_t time() const { return is_lost() ? 0 : rd_kafka_message_timestamp(head_.get(), nullptr); }
  bool is_lost() const { return head_->err != RD_KAFKA_RESP_ERR_NO_ERROR; }

  Message take(bool by_key, std::size_t longest) {
    const Record record = std::move(head_);
    *next_ = record->offset + 1;
    waited_since_ = steady_now();
    const std::string origin = by_key ? key_as_text({static_cast<const char*>(record->key), record->key_len}) : name_;
    const std::string_view payload(static_cast<const char*>(record->payload), record->len);
    return payload.size() > longest ? Message::too_long(origin, payload, longest) : Message{origin, Bytes(payload)};
  }

  Message give_up_offset() {
    const std::int64_t gone = std::exchange(*next_, RD_KAFKA_OFFSET_BEGINNING);
    return {.origin = name_,
            .fault = fmt::format("{} no longer has offset {}, so it is read from its oldest message", text(), gone)};
  }

 private:
  std::string text() const { return fmt::format("partition {} of topic {}", number_, name_); }

  const Client* client_;
  std::string name_;
  std::int32_t number_;
  std::int64_t* next_;
  Topic topic_;
  Queue queue_;
  Record head_;
  bool at_end_ = false;
  Instant waited_since_ = steady_now();
};

// Reads every partition from the journalled offsets. It joins no consumer group, and stores nothing in Kafka.
class Consumer {
 public:
  Consumer(Subscription subscription, const connect::Feed::Start& start, Inbox& inbox)
      : subscription_(std::move(subscription)),
        longest_(start.rules.longest),
        inbox_(&inbox),
        handed_over_(start.position) {}

  [[noreturn]] void run() {
    while (true) {
      // What an attempt has taken and not handed over is read again.
      offsets_ = handed_over_.empty() ? Offsets() : decode<Offsets>(handed_over_);
      const Counts counts = survey();
      read_until_changed(counts);
    }
  }

 private:
  using Counts = std::vector<std::int32_t>;  // Of partitions, for each topic.

  Counts count_partitions(Client& client) const {
    Counts counts;
    for (const std::string& topic : subscription_.topics) counts.push_back(client.partitions(topic));
    return counts;
  }

  // Gives each partition an offset. All that is in a partition or topic that appears later is new.
  Counts survey() {
    Client client(RD_KAFKA_CONSUMER, subscription_.account, {}, inbox_->waiter());
    Counts counts = count_partitions(client);
    if (total(counts) > kMostPartitions) {
      throw UsageError(
          fmt::format("its topics have {} partitions, and at most {} are read", total(counts), kMostPartitions));
    }
    for (std::size_t index = 0; index < counts.size(); ++index) {
      const std::string& topic = subscription_.topics[index];
      const bool skips = subscription_.from_latest && !offsets_.next.contains(topic);
      std::vector<std::int64_t>& next = offsets_.next[topic];
      for (auto number = static_cast<std::int32_t>(next.size()); number < counts[index]; ++number) {
        next.push_back(skips ? client.end_offset(topic, number) : RD_KAFKA_OFFSET_BEGINNING);
      }
    }
    // An empty message gives no row, and gets the offsets into the journal.
    if (encode(offsets_) != handed_over_) inbox_->await_commit(hand_over({Message()}));
    for (std::size_t index = 0; index < counts.size(); ++index) {
      const std::string& topic = subscription_.topics[index];
      if (counts[index] > 0 || contains(told_absent_, topic)) continue;
      inbox_->surroundings().log("waiting for the topic " + topic + ", which does not exist");
      told_absent_.push_back(topic);
    }
    return counts;
  }

  static std::size_t total(const Counts& counts) {
    std::size_t sum = 0;
    for (const std::int32_t count : counts) sum += static_cast<std::size_t>(count);
    return sum;
  }

  static Client::Properties properties(std::size_t partitions) {
    const std::size_t each = std::max(kPrefetchKiB / std::max<std::size_t>(partitions, 1), kLeastPrefetchKiB);
    return {{"auto.offset.reset", "error"},
            {"enable.auto.commit", "false"},
            {"enable.auto.offset.store", "false"},
            {"enable.partition.eof", "true"},
            {"isolation.level", "read_committed"},
            {"check.crcs", "true"},
            {"fetch.wait.max.ms", "100"},
            {"queued.min.messages", std::to_string(each * 4)},
            {"queued.max.messages.kbytes", std::to_string(each)}};
  }

  void read_until_changed(const Counts& counts) {
    Client client(RD_KAFKA_CONSUMER, subscription_.account, properties(total(counts)), inbox_->waiter());
    std::deque<Partition> partitions;
    for (std::size_t index = 0; index < counts.size(); ++index) {
      const std::string& topic = subscription_.topics[index];
      for (std::int32_t number = 0; number < counts[index]; ++number) {
        std::int64_t& next = offsets_.next.at(topic).at(static_cast<std::size_t>(number));
        partitions.emplace_back(client, topic, number, next, inbox_->waiter());
      }
    }
    while (count_partitions(client) == counts) {
      inbox_->report_up();
      for (const Instant until = steady_now() + kLookForPartitionsEvery; steady_now() < until;) {
        inbox_->await_room();
        client.serve();
        Messages messages;
        Partition* lost = merge(partitions, messages);
        if (lost != nullptr) inbox_->surroundings().log(messages.emplace_back(lost->give_up_offset()).fault);
        const bool is_quiet = messages.empty();
        if (!is_quiet) hand_over(std::move(messages));
        if (lost != nullptr) return;
        inbox_->waiter().wait(is_quiet ? until - steady_now() : Duration());
      }
    }
  }

  // Takes messages in the order of Kafka's timestamps, so that a backlog in one partition does not make the rows of the
  // others late. It stops at a partition whose offset is gone, and returns that.
  Partition* merge(std::deque<Partition>& partitions, Messages& messages) const {
    using Head = std::pair<std::int64_t, std::size_t>;
    std::priority_queue<Head, std::vector<Head>, std::greater<>> heads;
    bool is_held_up = false;
    const auto look_at = [&](std::size_t index) {
      if (partitions[index].fill()) {
        heads.emplace(partitions[index].time(), index);
      } else {
        is_held_up = is_held_up || partitions[index].is_awaited();
      }
    };
    for (std::size_t index = 0; index < partitions.size(); ++index) look_at(index);
    for (std::size_t bytes = 0; !is_held_up && !heads.empty() && bytes < kBundleBytes;) {
      const std::size_t index = heads.top().second;
      heads.pop();
      if (partitions[index].is_lost()) return &partitions[index];
      bytes += sizeof(Message) +
               messages.emplace_back(partitions[index].take(subscription_.by_key, longest_)).payload.size();
      look_at(index);
    }
    return nullptr;
  }

  Inbox::Ticket hand_over(Messages messages) {
    handed_over_ = encode(offsets_);
    return inbox_->put(std::move(messages), handed_over_);
  }

  Subscription subscription_;
  std::size_t longest_;
  Inbox* inbox_;
  Bytes handed_over_;  // The offsets after the last message in the inbox.
  Offsets offsets_;
  Names told_absent_;
};

connect::Feed kafka_feed(const Params& params) {
  const Subscription subscription{Account(params), params.names("topic"), params.text("start") == "latest",
                                  params.has("key_column")};
  if (subscription.topics.empty()) connect::refuse("topic", "it names no topic");
  for (const std::string& topic : subscription.topics) {
    check_topic(topic);
    if (std::ranges::count(subscription.topics, topic) > 1)
      connect::refuse("topic", in_quotes(topic) + " is there twice");
  }
  if (subscription.by_key && params.has("topic_column")) {
    connect::refuse("key_column", "a row has either its message's topic or its key", "Remove `topic_column`.");
  }
  return {subscription.account.name(), connect::text_of(params, subscription.by_key ? "key_column" : "topic_column"),
          [subscription]() -> connect::Feed::Work {
            subscription.account.check_files();
            return [subscription](Inbox& inbox, const connect::Feed::Start& start) {
              Consumer consumer(subscription, start, inbox);
              inbox.keep_trying([&] { consumer.run(); });
            };
          }};
}

}  // namespace

OperatorSpec read_spec() {
  const connect::ParamSpecs own = {
      {.name = "topic", .kind = ParamKind::kColumns, .help = "A topic, or a list of them.", .required = true},
      {.name = "start",
       .kind = ParamKind::kChoice,
       .help = "Where a new deployment starts: at the oldest message, or after the newest.",
       .initial = "earliest",
       .choices = {"earliest", "latest"}},
      {.name = "topic_column", .kind = ParamKind::kColumn, .help = "A further column, for each message's topic."},
      {.name = "key_column", .kind = ParamKind::kColumn, .help = "Or one for its key."}};
  return connect::live_source({.type = "kafka.read",
                               .help = "Reads all partitions of topics, and keeps their offsets in its own journal.",
                               .params = connect::joined({own, Account::declared()}),
                               .framing = connect::Framing::kMessages,
                               .local = false,
                               .example = {{"brokers", "127.0.0.1:9092"}, {"topic", "readings"}},
                               .feed = kafka_feed});
}

}  // namespace bennu::kafka
