#pragma once

#include <functional>
#include <string>

#include "operators/api/registry.hpp"
#include "operators/connect/options.hpp"
#include "operators/connect/tray.hpp"

namespace bennu::connect {

// The part of a network sink that is particular to its type. Making one touches nothing outside.
struct Courier {
  struct Work {
    std::function<void(Tray&)> run;  // On a thread of its own, until it is stopped.
    std::function<void()> cancel;    // If closing the tray is not enough to stop it.
  };

  std::string other_side;
  // Why a parcel can never be sent; empty if it can. It depends on the parcel alone.
  std::function<std::string(const Parcel&)> objection;
  // For a ring buffer, which never lacks room and gets no receipts: how many rows it keeps.
  std::optional<std::size_t> ring_rows;
  // Throws for what waiting cannot mend, such as a port that is taken.
  std::function<Work()> open;
};

struct OutboxType {
  std::string_view type;
  std::string_view help;
  ParamSpecs params;  // Without those of every outbox.
  bool json_only = false;
  std::string_view label_param = "topic_column";  // Names the column whose value becomes a parcel's `topic`.
  bool local = true;
  Settings example;
  std::function<Courier(const Params&)> courier;
};

OperatorSpec outbox(const OutboxType& type);

}  // namespace bennu::connect
