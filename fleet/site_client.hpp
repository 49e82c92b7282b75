#pragma once

#include <functional>
#include <optional>

#include "coreservices/client.hpp"
#include "fleet/site_messages.hpp"

namespace bennu {

// A client that can also ask about keys and history. Its `silence` does not count those questions.
class SiteClient final : public Client {
 public:
  SiteClient(World& world, Names core_addresses);

  // Repeats it until it is answered. A new question replaces one that is not.
  void ask(SiteQuestion question, std::function<void(SiteAnswer)> answered);

 private:
  void on_message(NodeId from, const Unframed& message) override;
  void repeat();

  World& world_;
  Names addresses_;
  std::size_t current_ = 0;
  std::optional<SiteRequest> request_;
  std::function<void(SiteAnswer)> answered_;
  Instant repeat_at_;
  Alarm alarm_;
};

}  // namespace bennu
