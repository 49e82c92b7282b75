#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "coreservices/metadata.hpp"
#include "processes/planner/planner.hpp"

// What is said about the catalogue and the running queries, inside ReadQueries, ChangeQueries and QueryReply. A
// variant's order is part of the protocol.
namespace bennu {

// The answer is a QueryOverview.
struct GetOverview {
  void serialize(auto& /*archive*/, unsigned /*version*/) {}
};

// The answer is its source.
struct GetImage {
  std::uint64_t version = 0;  // 0 for the latest.

  void serialize(auto& archive, unsigned /*version*/) { archive(version); }
};

using QueryReading = std::variant<GetOverview, GetImage>;

// Refused if another has changed it since that revision.
struct PutCatalogue {
  Token token = Token::kNone;  // By which a repeat is known.
  std::uint64_t revision = 0;
  cql::Catalogue catalogue;

  void serialize(auto& archive, unsigned /*version*/) { archive(token, revision, catalogue); }
};

// The answer is an AcceptedQuery, whose process the sender deploys.
struct AddQuery {
  Token token = Token::kNone;
  std::string name;  // Empty for the core to choose.
  std::string text;
  cql::Catalogue catalogue;  // What it uses.
  planner::Delivery delivery;
  std::vector<std::size_t> plan_numbers;  // If there are any, it is never planned again.

  void serialize(auto& archive, unsigned /*version*/) { archive(token, name, text, catalogue, delivery, plan_numbers); }
};

using QueryChange = std::variant<PutCatalogue, AddQuery>;

struct AcceptedQuery {
  std::string name;
  std::string process;  // Its file's text.

  void serialize(auto& archive, unsigned /*version*/) { archive(name, process); }
};

struct QueryOverview {
  std::uint64_t revision = 0;
  cql::Catalogue catalogue;
  planner::Statistics statistics;
  // For SHOW.
  Batch queries;
  Batch images;

  void serialize(auto& archive, unsigned /*version*/) { archive(revision, catalogue, statistics, queries, images); }
};

}  // namespace bennu
