#include "operators/kafka/kafka.hpp"

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <set>

#include "live.hpp"
#include "operators/api/conformance.hpp"

namespace bennu::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;

constexpr std::int16_t kProduceRequest = 0;

// librdkafka's mock cluster on loopback, and clients of it that share no code with the plug-in.
class Kafka {
 public:
  struct Stored {
    std::int32_t partition = 0;
    std::string key;
    std::string row_id;
    std::string value;
  };

  explicit Kafka(int brokers = 3)
      : host_(open(RD_KAFKA_PRODUCER, "")),
        mock_(rd_kafka_mock_cluster_new(host_.get(), brokers), rd_kafka_mock_cluster_destroy),
        producer_(open(RD_KAFKA_PRODUCER, brokers_text())) {}

  rd_kafka_mock_cluster_t* mock() const { return mock_.get(); }
  std::string brokers_text() const { return rd_kafka_mock_cluster_bootstraps(mock()); }
  Settings with(Settings settings = {}) const {
    settings.insert({{"brokers", brokers_text()}, {"topic", "t"}});
    return settings;
  }
  void create(const std::string& topic, int partitions) const {
    rd_kafka_mock_topic_create(mock(), topic.c_str(), partitions, 1);
  }

  void put(const std::string& topic, std::int32_t partition, std::string value, std::int64_t time = 0,
           const std::string& key = "") {
    ASSERT_EQ(rd_kafka_producev(producer_.get(), RD_KAFKA_V_TOPIC(topic.c_str()), RD_KAFKA_V_PARTITION(partition),
                                RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_VALUE(value.data(), value.size()),
                                RD_KAFKA_V_KEY(key.data(), key.size()), RD_KAFKA_V_TIMESTAMP(time), RD_KAFKA_V_END),
              RD_KAFKA_RESP_ERR_NO_ERROR);
  }
  // Spreads {"i": N} over the topic "t", with rising timestamps.
  void put_numbers(int first, int count, int partitions) {
    for (int i = first; i < first + count; ++i) put("t", i % partitions, fmt::format(R"({{"i":{}}})", i), 1000 + i);
    flush();
  }
  void flush() { ASSERT_EQ(rd_kafka_flush(producer_.get(), 60'000), RD_KAFKA_RESP_ERR_NO_ERROR); }

  std::vector<Stored> all_of(const std::string& name, int partitions) const {
    const Handle consumer = open(RD_KAFKA_CONSUMER, brokers_text());
    const std::shared_ptr<rd_kafka_topic_t> topic(rd_kafka_topic_new(consumer.get(), name.c_str(), nullptr),
                                                  rd_kafka_topic_destroy);
    std::vector<Stored> all;
    for (std::int32_t partition = 0; partition < partitions; ++partition)
      rd_kafka_consume_start(topic.get(), partition, 0);
    for (std::int32_t partition = 0; partition < partitions; ++partition) {
      while (const std::optional<Stored> next = take(topic.get(), partition)) all.push_back(*next);
      rd_kafka_consume_stop(topic.get(), partition);
    }
    return all;
  }

 private:
  using Handle = std::shared_ptr<rd_kafka_t>;

  static Handle open(rd_kafka_type_t type, const std::string& brokers) {
    rd_kafka_conf_t* conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, nullptr);
    if (!brokers.empty()) rd_kafka_conf_set(conf, "bootstrap.servers", brokers.c_str(), nullptr, 0);
    rd_kafka_conf_set(conf, "enable.partition.eof", "true", nullptr, 0);
    rd_kafka_conf_set(conf, "fetch.wait.max.ms", "10", nullptr, 0);
    return {rd_kafka_new(type, conf, nullptr, 0), rd_kafka_destroy};
  }

  static std::optional<Stored> take(rd_kafka_topic_t* topic, std::int32_t partition) {
    rd_kafka_message_t* message = rd_kafka_consume(topic, partition, 60'000);
    if (message == nullptr) throw Error("the mock cluster does not answer");
    const std::shared_ptr<rd_kafka_message_t> owned(message, rd_kafka_message_destroy);
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) return std::nullopt;
    rd_kafka_headers_t* headers = nullptr;
    const void* id = nullptr;
    std::size_t id_size = 0;
    if (rd_kafka_message_headers(message, &headers) == RD_KAFKA_RESP_ERR_NO_ERROR) {
      rd_kafka_header_get_last(headers, "row_id", &id, &id_size);
    }
    const auto text = [](const void* data, std::size_t size) {
      return std::string(std::string_view(static_cast<const char*>(data), size));
    };
    return Stored{partition, text(message->key, message->key_len), text(id, id_size),
                  text(message->payload, message->len)};
  }

  Handle host_;
  std::shared_ptr<rd_kafka_mock_cluster_t> mock_;
  Handle producer_;
};

Names counting(int first, int count) {
  Names texts;
  for (int i = first; i < first + count; ++i) texts.push_back(std::to_string(i));
  return texts;
}

Names values_of(const std::vector<Kafka::Stored>& messages) {
  Names values;
  for (const Kafka::Stored& message : messages) values.push_back(message.value);
  return values;
}

TEST(Kafka, BothTypesConform) {
  EXPECT_THAT(check_conformance(kafka::read_spec()), testing::IsEmpty());
  EXPECT_THAT(check_conformance(kafka::write_spec()), testing::IsEmpty());
}

TEST(Kafka, WrongSettingsAreRefusedWithoutShowingASecret) {
  const auto refusal = [](Settings settings) -> std::string {
    settings.insert({{"brokers", "127.0.0.1:1"}, {"topic", "t"}});
    try {
      const Harness unconnected(kafka::read_spec(), settings);
    } catch (const UsageError& error) {
      return error.problem().key + ": " + error.problem().cause;
    }
    return "";
  };
  EXPECT_EQ(refusal({{"brokers", Names{"127.0.0.1:1, 127.0.0.1:2", "[::1]"}}}), "");
  EXPECT_EQ(refusal({{"brokers", "ssl://ada:s3cret@127.0.0.1:1"}}), "brokers: an address has a name or password in it");
  EXPECT_THAT(refusal({{"brokers", "SSL://127.0.0.1:1"}}), HasSubstr("has a scheme"));
  EXPECT_THAT(refusal({{"password", "s3cret"}}), testing::AllOf(HasSubstr("password"), Not(HasSubstr("s3cret"))));
  EXPECT_THAT(refusal({{"username", "ada"}}), HasSubstr("go together"));
  EXPECT_THAT(refusal({{"ca_file", "ca.pem"}}), HasSubstr("need TLS"));
  EXPECT_THAT(refusal({{"topic", "sensors/#"}}), HasSubstr("cannot be a topic's name"));
  EXPECT_THAT(refusal({{"topic", Names{"a", "a"}}}), HasSubstr("twice"));
  EXPECT_THAT(refusal({{"topic_column", "a"}, {"key_column", "b"}}), HasSubstr("either"));
}

TEST(Kafka, ABacklogComesInTheOrderOfItsTimestampsAndARestoredSourceGoesOnAtItsOffsets) {
  Kafka cluster;
  cluster.create("t", 4);
  cluster.put_numbers(0, 3000, 4);
  rd_kafka_mock_partition_set_leader(cluster.mock(), "t", 0, 1);
  rd_kafka_mock_partition_set_leader(cluster.mock(), "t", 1, 2);
  rd_kafka_mock_broker_set_rtt(cluster.mock(), 2, 50);
  Live source(kafka::read_spec(), cluster.with());
  source.await_rows(3000);
  EXPECT_EQ(source.texts("i"), counting(0, 3000));

  const Harness::Checkpoint checkpoint = source.checkpoint();
  cluster.put_numbers(3000, 100, 4);
  source.await_rows(3100);
  source.resume(checkpoint);
  source.clear();
  source.await_rows(100);
  EXPECT_EQ(source.texts("i"), counting(3000, 100));
}

TEST(Kafka, StartingAtTheLatestIsDecidedOnce) {
  Kafka cluster;
  cluster.create("skipped", 1);
  cluster.put("skipped", 0, "{}");
  cluster.create("t", 2);
  cluster.put_numbers(0, 10, 2);
  Live source(kafka::read_spec(), cluster.with({{"start", "latest"}, {"topic", Names{"t", "skipped"}}}));
  source.until("its state has the offsets",
               [&] { return testing::Value(source.checkpoint().state.main, HasSubstr("skipped")); });
  const Harness::Checkpoint checkpoint = source.checkpoint();
  source.restore(checkpoint);
  cluster.put_numbers(10, 10, 2);
  source.resume(checkpoint);
  source.await_rows(10);
  EXPECT_EQ(source.texts("i"), counting(10, 10));
}

TEST(Kafka, RowsNameTheirTopicOrKeyAndBadMessagesAreRejected) {
  Kafka cluster;
  for (const char* topic : {"a", "b"}) cluster.create(topic, 1);
  cluster.put("a", 0, R"({"i":1})", 1, "oven");
  cluster.put("a", 0, "{oops", 2);
  cluster.put("a", 0, std::string(200, 'x'), 3);
  cluster.put("b", 0, R"({"i":2})", 4, "door\xff");
  cluster.flush();
  Live by_topic(kafka::read_spec(),
                cluster.with({{"topic", Names{"a", "b"}}, {"topic_column", "from"}, {"max_message", "100B"}}));
  by_topic.await_rows(2);
  EXPECT_THAT(by_topic.texts("from"), ElementsAre("a", "b"));
  EXPECT_THAT(by_topic.texts("reason", kRejectedPort), ElementsAre(testing::_, HasSubstr("max_message")));
  Live by_key(kafka::read_spec(), cluster.with({{"topic", Names{"a", "b"}}, {"key_column", "key"}}));
  by_key.await_rows(2);
  EXPECT_THAT(by_key.texts("key"), ElementsAre("oven", "0x646f6f72ff"));
}

TEST(Kafka, MessagesThatRetentionTookBeforeTheyWereReadAreReported) {
  Kafka cluster;
  cluster.create("t", 1);
  cluster.put_numbers(0, 1, 1);
  Live source(kafka::read_spec(), cluster.with());
  source.await_rows(1);
  const Harness::Checkpoint checkpoint = source.checkpoint();
  source.restore(checkpoint);
  // The mock keeps 5 MiB of a partition.
  for (int i = 1; i <= 8; ++i) {
    cluster.put("t", 0, fmt::format(R"({{"i":{}}})", i) + std::string(900'000, ' '));
    cluster.flush();
  }
  source.resume(checkpoint);
  source.until("the last has come", [&] { return source.texts("i").back() == "8"; });
  EXPECT_THAT(source.texts("i"), ElementsAre("0", "4", "5", "6", "7", "8"));
  EXPECT_THAT(source.texts("reason", kRejectedPort),
              ElementsAre(HasSubstr("partition 0 of topic t no longer has offset 1")));
  EXPECT_THAT(source.logged(), testing::Contains(HasSubstr("no longer has offset 1")));
}

TEST(Kafka, ATopicThatAppearsLaterIsReadFromItsStart) {
  Kafka cluster;
  cluster.create("t", 2);
  cluster.put_numbers(0, 10, 2);
  rd_kafka_mock_topic_set_error(cluster.mock(), "t", RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART);
  Live source(kafka::read_spec(), cluster.with({{"start", "latest"}}));
  source.await_log("the topic t, which does not exist");
  rd_kafka_mock_topic_set_error(cluster.mock(), "t", RD_KAFKA_RESP_ERR_NO_ERROR);
  source.await_rows(10);
  EXPECT_EQ(source.texts("i"), counting(0, 10));
}

TEST(Kafka, AKeyKeepsToOnePartitionInOrder) {
  Kafka cluster;
  cluster.create("t", 4);
  Live sink(kafka::write_spec(),
            cluster.with({{"key_column", "key"}, {"payload_column", "i"}, {"compression", "lz4"}}));
  BatchBuilder rows(Schema({{"i", Type::kInt}, {"key", Type::kInt}}));
  for (std::int64_t i = 0; i < 2000; ++i) rows.add({i, i % 10});
  rows.add({std::int64_t{-1}, Value()});
  sink.feed(rows.finish());
  sink.await_idle();
  EXPECT_THAT(sink.texts("i", kRejectedPort), ElementsAre("-1"));

  std::map<std::string, Names> by_key;
  std::set<std::pair<std::string, std::int32_t>> places;
  std::set<std::string> ids;
  for (const Kafka::Stored& message : cluster.all_of("t", 4)) {
    by_key[message.key].push_back(message.value);
    places.emplace(message.key, message.partition);
    ids.insert(message.row_id);
  }
  EXPECT_EQ(places.size(), 10);
  EXPECT_EQ(ids.size(), 2000);
  for (std::size_t i = 0; i < 2000; ++i) ASSERT_EQ(by_key[std::to_string(i % 10)].at(i / 10), std::to_string(i));
}

TEST(Kafka, OnlyARowThatABrokerRefusesAloneIsRejected) {
  constexpr rd_kafka_resp_err_t kTooLarge = RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
  const Kafka cluster(1);
  cluster.create("t", 1);
  Live sink(kafka::write_spec(), cluster.with({{"payload_column", "i"}}));
  rd_kafka_mock_push_request_errors(cluster.mock(), kProduceRequest, 2, kTooLarge, kTooLarge);
  sink.feed(numbers(0, 1));
  sink.await_idle();
  // These are refused only as a batch.
  rd_kafka_mock_push_request_errors(cluster.mock(), kProduceRequest, 1, kTooLarge);
  sink.feed(numbers(1, 3));
  sink.await_idle();
  EXPECT_THAT(sink.texts("text", kRejectedPort), ElementsAre("0"));
  const Names stored = values_of(cluster.all_of("t", 1));
  EXPECT_THAT(std::set(stored.begin(), stored.end()), ElementsAre("1", "2", "3"));
}

TEST(Kafka, BothEndsWaitForAClusterThatIsDownAndRepeatNothing) {
  Kafka cluster(1);
  cluster.create("t", 1);
  Live source(kafka::read_spec(), cluster.with());
  Live sink(kafka::write_spec(), cluster.with());
  for (std::size_t round = 0; round < 2; ++round) {
    rd_kafka_mock_broker_set_down(cluster.mock(), 1);
    sink.feed(numbers(static_cast<std::int64_t>(round * 100), 100));
    for (Live* end : {&source, &sink}) end->until("it waits", [&] { return end->logged().size() == 2 * round + 1; });
    rd_kafka_mock_broker_set_up(cluster.mock(), 1);
    sink.await_idle();
    source.await_rows(round * 100 + 100);
    for (Live* end : {&source, &sink}) end->until("it says so", [&] { return end->logged().size() == 2 * round + 2; });
  }
  EXPECT_EQ(source.texts("i"), counting(0, 200));
  EXPECT_THAT(sink.logged().at(0), HasSubstr("waiting for Kafka at 127.0.0.1:"));
}

// The mock has neither SASL nor TLS, so both fail.
TEST(Kafka, AFailedLoginIsLoggedWithoutThePassword) {
  const Kafka cluster(1);
  const ScratchFolder folder;
  const Settings login = cluster.with({{"username", "ada"}, {"password_file", folder.write("password", "s3cret\n")}});
  for (const OperatorSpec& spec : {kafka::read_spec(), kafka::write_spec()}) {
    Live end(spec, login);
    end.await_log("SASL");
    EXPECT_THAT(end.logged(), Each(Not(HasSubstr("s3cret"))));
    EXPECT_THAT(end.checkpoint().state.main, Not(HasSubstr("s3cret")));
    EXPECT_THROW(Live(spec, cluster.with({{"username", "ada"}, {"password_env", "BENNU_TEST_UNSET"}})), UsageError);
  }
  Live(kafka::read_spec(), cluster.with({{"tls", "true"}})).await_log("ssl://");
}

constexpr std::string_view kProcess = R"(
bennu: 1
name: readings
params: {brokers: null, out: null}
operators:
  sensors: {type: kafka.read, needs: [worker], with: {brokers: "${brokers}", topic: t}}
  numbers: {type: map, from: sensors, pin: gateway, with: {keep: [i]}}
  out: {type: file.write, from: numbers, pin: gateway, with: {path: "${out}"}}
  back: {type: kafka.write, from: numbers, needs: [worker], with: {brokers: "${brokers}", topic: u, payload_column: i}}
)";

TEST(Kafka, EachMessageIsReadOnceWhileTheHostsOfBothEndsAreKilled) {
  constexpr int kShare = 10'000;
  Kafka cluster;
  for (const char* topic : {"t", "u"}) cluster.create(topic, 4);
  Site site({{"gateway"},
             {.name = "a", .tags = {"worker"}, .plugins = {"kafka"}},
             {.name = "b", .tags = {"worker"}, .plugins = {"kafka"}}});
  site.join({"gateway", "a", "b"});
  const std::string out = site.folder().path("out.csv");
  site.must({"deploy", site.folder().write("p.yaml", kProcess), "--plugin=kafka",
             "--set=brokers=" + cluster.brokers_text(), "--set=out=" + out});

  LineFollower output(out);
  Names written;
  const auto await_written = [&](int rows) {
    site.await("the rows are written", [&] {
      for (const std::string& line : output.take()) {
        if (!line.ends_with('i')) written.push_back(line.substr(line.rfind(',') + 1));
      }
      return std::cmp_greater_equal(written.size(), rows);
    });
  };
  int put = 0;
  for (const std::string victim : {"sensors", "back"}) {
    const std::string host = site.status().instances[victim].node;
    // The mock hands out one batch for each fetch, so many small ones keep the stream going.
    for (const int until = put + kShare; put < until; put += 500) cluster.put_numbers(put, 500, 4);
    await_written(put - kShare + 1);
    site.cluster().apply(FaultKind::kKill, {host});
    cluster.put_numbers(put, kShare, 4);
    await_written(put += kShare);
    site.await("it has moved", [&] { return site.status().instances[victim].node != host; });
    site.join({host});
    site.await("it has a backup again", [&] { return site.status().instances["back"].backups.size() == 1; });
  }
  site.must({"stop", "readings"});
  await_written(put);
  const auto sorted = [](Names texts) {
    std::ranges::sort(texts);
    return texts;
  };
  EXPECT_EQ(sorted(written), sorted(counting(0, put)));

  std::map<std::string, std::string> by_id;
  for (const Kafka::Stored& message : cluster.all_of("u", 4)) {
    EXPECT_EQ(by_id.emplace(message.row_id, message.value).first->second, message.value);
  }
  Names distinct;
  for (const auto& [id, value] : by_id) distinct.push_back(value);
  EXPECT_EQ(sorted(distinct), sorted(counting(0, put)));
  site.shut_down();
}

}  // namespace
}  // namespace bennu::test
