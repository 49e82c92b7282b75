#include "fleet/site_client.hpp"

namespace bennu {

SiteClient::SiteClient(World& world, Names core_addresses)
    : Client(world, core_addresses),
      world_(world),
      addresses_(std::move(core_addresses)),
      alarm_(world.clock, [this] { repeat(); }) {}

void SiteClient::ask(SiteQuestion question, std::function<void(SiteAnswer)> answered) {
  request_ = {new_token(world_.random), std::move(question)};
  answered_ = std::move(answered);
  repeat_at_ = {};
  alarm_.soon();
}

void SiteClient::repeat() {
  if (!request_) return;
  const Instant now = world_.clock.now();
  if (now >= repeat_at_) {
    if (repeat_at_ != Instant()) current_ = (current_ + 1) % addresses_.size();
    world_.network.send({.address = addresses_[current_]}, Lane::kControl, Traffic::kControl, site_frame(*request_));
    repeat_at_ = now + kReportEvery;
  }
  alarm_.at(repeat_at_);
}

void SiteClient::on_message(NodeId from, const Unframed& message) {
  if (message.family != kSiteFamily) {
    Client::on_message(from, message);
    return;
  }
  auto decoded = decode<SiteMessage>(message.payload);
  auto* about_queries = std::get_if<QueryReply>(&decoded);
  SiteReply* reply = about_queries != nullptr ? &about_queries->reply : std::get_if<SiteReply>(&decoded);
  if (reply == nullptr || !request_ || reply->id != request_->id) return;
  request_.reset();
  std::exchange(answered_, nullptr)(std::move(reply->answer));
}

}  // namespace bennu
