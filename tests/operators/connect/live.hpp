#pragma once

#include <gmock/gmock.h>

#include <algorithm>
#include <mutex>
#include <string>

#include "operators/api/harness.hpp"
#include "operators/connect/connect.hpp"
#include "operators/connect/streams.hpp"
#include "tests/site/site.hpp"

namespace bennu::test {

inline const Registry& connectors() {
  static const Registry registry = [] {
    Registry made;
    add_connectors(made);
    return made;
  }();
  return registry;
}

// A loopback port that is free, and outside the range from which the system gives ports to callers.
std::string free_port();

// Rows with one column, `i`, that counts from `first`.
Batch numbers(std::int64_t first, std::int64_t count);

// The files `ca.pem`, and `server` and `client` with .pem and .key. The server is named localhost.
void make_certificates(const ScratchFolder& folder);

class Logbook : public Surroundings {
 public:
  void wake() override {}
  void log(const std::string& text) override {
    const std::scoped_lock lock(mutex_);
    lines_.push_back(text);
  }
  std::string instance_id() const override { return "test"; }
  bool is_simulated() const override { return false; }

  Names logged() const {
    const std::scoped_lock lock(mutex_);
    return lines_;
  }

 private:
  mutable std::mutex mutex_;
  Names lines_;
};

// A connector that is connected to the real world.
class Live : public Logbook, public Harness {
 public:
  Live(const OperatorSpec& spec, Settings settings) : Harness(spec, std::move(settings)) { connect(*this); }
  Live(std::string_view type, Settings settings) : Live(connectors().at(type), std::move(settings)) {}

  // As after a failure.
  void resume(Checkpoint from) {
    restore(std::move(from));
    connect(*this);
  }
  void step();
  // These step meanwhile.
  void until(const std::string& what, const std::function<bool()>& holds);
  void await_rows(std::size_t count, std::string_view port = kOutPort);
  void await_log(const std::string& part);
  void await_idle();
  // A column's values, as text.
  Names texts(std::string_view name, std::string_view port = kOutPort) const;

  bool commits = true;
};

}  // namespace bennu::test
