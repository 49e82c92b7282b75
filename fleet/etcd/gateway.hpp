#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "operators/outside/http_client.hpp"
#include "wire/disk.hpp"

namespace bennu::etcd {

struct Options {
  std::vector<outside::Url> members;
  outside::Tls tls;
  std::string prefix = "/bennu/";
};

enum class Lease : std::int64_t { kNone = 0 };

struct Entry {
  Bytes key;
  Bytes value;
  Lease lease = Lease::kNone;
  std::int64_t revision = 0;  // Of its last change; 0 if there is no such key.
};

// Applied whole, and only if every key in `unchanged` still has that revision.
struct Change {
  std::vector<Entry> unchanged;
  std::vector<Entry> put;
  std::optional<KeyRange> erase;
};

// Calls to an etcd cluster, through its JSON gateway. Each blocks, and tries one member. If it throws an Error, what it
// asked for may or may not be done, now or later, and the next call goes to another member.
class Gateway {
 public:
  explicit Gateway(const Options& options);

  Entry get(const Bytes& key);
  // As they were at one moment. `between_pages` may make other calls.
  std::vector<Entry> get_all(const KeyRange& range, const Task& between_pages);
  // The revision that it has made, if it was applied.
  std::optional<std::int64_t> apply(const Change& change);

  Lease grant(Duration life);
  // False if it has run out.
  bool renew(Lease lease);

  // From any thread: the present call and all later ones throw outside::Stopped.
  void cancel();

 private:
  struct Member {
    Member(const outside::Url& url, const outside::Tls& tls);

    std::string name;
    outside::HttpClient quick;  // A member that has lost its leader leaves a call hanging, so small ones give up soon.
    outside::HttpClient patient;
  };
  class Call;

  std::deque<Member> members_;
  std::size_t current_ = 0;
};

}  // namespace bennu::etcd
