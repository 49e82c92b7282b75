#pragma once

#include <librdkafka/rdkafka.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "operators/connect/options.hpp"
#include "operators/outside/waiter.hpp"

// What kafka.read and kafka.write share: the way into a cluster, and librdkafka's handles.
namespace bennu::kafka {

struct Account {
  std::string brokers;  // With commas between them.
  bool encrypted = false;
  outside::Tls tls;
  std::string mechanism;
  std::string username;
  outside::Secret password;

  static connect::ParamSpecs declared();
  explicit Account(const Params& params);

  std::string name() const { return "Kafka at " + brokers; }
  // Throws a UsageError if a secret or a certificate cannot be read.
  void check_files() const;
};

// Throws a UsageError for a name that Kafka does not allow.
void check_topic(const std::string& topic);

template <auto Destroy>
struct Destroyer {
  void operator()(auto* handle) const { Destroy(handle); }
};
using Topic = std::unique_ptr<rd_kafka_topic_t, Destroyer<rd_kafka_topic_destroy>>;
using Record = std::unique_ptr<rd_kafka_message_t, Destroyer<rd_kafka_message_destroy>>;

// Rings the waiter when it is no longer empty.
class Queue {
 public:
  Queue(rd_kafka_queue_t* owned, outside::Waiter& waiter);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  rd_kafka_queue_t* get() const { return queue_; }

 private:
  rd_kafka_queue_t* queue_;
};

// A consumer or a producer, for one thread. Whatever waits throws Stopped as soon as the waiter is stopped.
class Client {
 public:
  using Properties = std::map<std::string, std::string>;
  using OnDelivery = std::function<void(const rd_kafka_message_t&)>;

  Client(rd_kafka_type_t type, const Account& account, Properties properties, outside::Waiter& waiter);

  rd_kafka_t* get() const { return handle_.get(); }
  Topic topic(const std::string& name) const;

  // Takes librdkafka's news. Throws a UsageError if the login or TLS has failed, and an Error if no broker is left.
  void serve(const OnDelivery& on_delivery = {});
  // A producer that has lost its place in a partition cannot go on.
  bool is_broken() const { return rd_kafka_fatal_error(get(), nullptr, 0) != RD_KAFKA_RESP_ERR_NO_ERROR; }

  // These ask a broker, and serve meanwhile. A topic that does not exist has no partitions.
  std::int32_t partitions(const std::string& topic, const OnDelivery& on_delivery = {});
  std::int64_t end_offset(const std::string& topic, std::int32_t partition);

 private:
  std::int64_t ask(std::function<std::int64_t(rd_kafka_t*)> question, const OnDelivery& on_delivery);
  std::string without_password(std::string text) const;

  outside::Waiter* waiter_;
  std::string password_;
  std::shared_ptr<rd_kafka_t> handle_;
  Queue events_;
  std::string last_trouble_;
};

// Throws a UsageError for what a person must put right, and an Error for the rest.
[[noreturn]] void fail(rd_kafka_resp_err_t code, const std::string& text);

}  // namespace bennu::kafka
