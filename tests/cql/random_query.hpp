#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/random.hpp"

// Queries over `n`, `s` and the table `t`, each with the columns id, a, x and tag, in CQL and as SQLite must be asked.
// There, a stream also has `ts`, in microseconds, and `seq`, its place in the file.
namespace bennu::test {

struct RandomSelect {
  char emit = 'I';  // I, D or R.
  // Of its hopping windows, in seconds; 0 if it has none.
  std::int64_t range = 0;
  std::int64_t slide = 0;
  std::string relation;  // Its result at the instant :at.
  std::string arrivals;  // Has a row if one of its streams has one at :at.
};

struct RandomQuery {
  std::string cql;
  std::vector<RandomSelect> selects;
  bool drops_repeats = false;
};

RandomQuery random_query(Random& random);

}  // namespace bennu::test
