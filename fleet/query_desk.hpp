#pragma once

#include <memory>
#include <string_view>

#include "base/bytes.hpp"

namespace bennu {

class Chronicle;
class Core;
struct World;

// The core's part in queries. It keeps the catalogue, measures the running queries and plans them again, and keeps the
// motes' images. It reads the store, so it must be made before the core's first write.
class QueryDesk {
 public:
  QueryDesk(World& world, Chronicle& chronicle);
  QueryDesk(const QueryDesk&) = delete;
  QueryDesk& operator=(const QueryDesk&) = delete;
  ~QueryDesk();

  // These take and give the messages of query_messages.hpp in the archive. They throw a UsageError to refuse.
  Bytes read(std::string_view question) const;
  Bytes change(std::string_view question, const Core& core);

  // To be called every so often.
  void watch(Core& core);

 private:
  class Inner;
  std::unique_ptr<Inner> inner_;
};

}  // namespace bennu
