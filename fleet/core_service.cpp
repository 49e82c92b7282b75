#include "fleet/core_service.hpp"

#include <fmt/core.h>

#include "base/overloaded.hpp"
#include "fleet/permissions.hpp"

namespace bennu {
namespace {

constexpr Duration kWatchEvery = 100ms;
// A look at a large site takes long, so the next one waits in proportion.
constexpr int kRestPerLook = 20;
constexpr Duration kTellAgainEvery = 1s;
constexpr std::size_t kMaxEnrolmentBytes = kKiB;

std::optional<Authority> authority_for(World& world, const KeyRing* keys) {
  if (keys == nullptr) return std::nullopt;
  if (!keys->signing) throw UsageError("the key in the state folder is not a core's");
  return Authority(world, *keys->signing);
}

World with_disk(const World& world, Disk& disk) {
  return {world.clock, world.workers, disk, world.network, world.console, world.random};
}

}  // namespace

CoreService::CoreService(RealWorld& real, Disk& store, const KeyRing* keys)
    : network_(real.network()),
      world_(with_disk(real.world(), store)),
      started_at_(world_.clock.now()),
      authority_(authority_for(world_, keys)),
      chronicle_(world_),
      queries_(world_, chronicle_),
      core_(world_),
      alarm_(world_.clock, [this] { watch(); }) {
  if (authority_) {
    for (const Key& key : authority_->revoked()) network_.revoke(key);
  }
  network_.guard_with(*this);
  chronicle_.note("core-started", "core", fmt::format("at {}", without_key(network_.address())));
  watch();
}

void CoreService::watch() {
  const Instant began = world_.clock.now();
  chronicle_.observe(core_.status(), began - started_at_ > kNodeTimeout);
  queries_.watch(core_);
  alarm_.at(began + std::max(kWatchEvery, kRestPerLook * (world_.clock.now() - began)));
}

bool CoreService::admits(const Bearer& from, std::string_view frame) {
  Reader::require(!authority_ || from.certificate || frame.size() <= kMaxEnrolmentBytes,
                  "it is too long for an enrolment");
  const Unframed message = open_frame(frame);
  if (message.family != kSiteFamily) return !authority_ || admits_to_core(from, read_to_core(message));
  on_site_message(from, decode<SiteMessage>(message.payload));
  return false;
}

bool CoreService::admits_to_core(const Bearer& from, const ToCore& message) {
  if (const auto* report = std::get_if<Report>(&message)) {
    Reader::require(may_report(from, *report), "its sender's key is not that node's");
    tell_revocations(from.node, layers_[from.node]);
    return true;
  }
  const auto& request = std::get<Request>(message);
  if (may_ask(from, request.question, core_.repository())) return true;
  Reader::require(std::holds_alternative<Order>(request.question), "its sender's key may not ask that");
  network_.send({from.node}, Lane::kControl, Traffic::kControl,
                frame_of(FromCore(Reply{request.id, refusal_for(from)})));
  return false;
}

void CoreService::on_site_message(const Bearer& from, const SiteMessage& message) {
  if (const auto* stored = std::get_if<RevocationsStored>(&message); stored != nullptr && from.is_layer()) {
    layers_[from.node].stored = stored->count;
    return;
  }
  const auto* request = std::get_if<SiteRequest>(&message);
  Reader::require(request != nullptr, "it is not meant for a core");
  SiteReply reply{request->id};
  try {
    const bool is_allowed = !authority_ || may_ask(from, request->question);
    reply.answer = is_allowed ? answer(from, request->question) : SiteAnswer{refusal_for(from)};
  } catch (const UsageError& error) {
    reply.answer.outcome = {Verdict::kRefused, error.what()};
  }
  const SiteMessage answered = reply.answer.about_queries.empty() ? SiteMessage(reply) : QueryReply{reply};
  // A read completes once all that was written before it is durable.
  world_.disk.read({}, [this, to = from.node, frame = site_frame(answered)](const KeyValues& /*none*/) {
    network_.send({to}, Lane::kControl, Traffic::kControl, frame);
  });
}

Authority& CoreService::authority() {
  if (!authority_) throw UsageError("this core has no keys", "Give it some with `bennu keys create`, and restart it.");
  return *authority_;
}

SiteAnswer CoreService::answer(const Bearer& from, const SiteQuestion& question) {
  SiteAnswer result;
  std::visit(
      Overloaded{[&](const Invite& invite) { authority().invite(invite); },
                 [&](const Enrol& enrol) {
                   const bool is_repeat = authority().knows(from.key);
                   result.members = {authority().enrol(enrol, from.key, network_.node(), core_.repository())};
                   const Certificate& made = result.members.front().certificate;
                   if (!is_repeat) chronicle_.note("key-enrolled", made.name, std::string(role_name(made.role)));
                 },
                 [&](const Revoke& wanted) {
                   // So the site always keeps an admin.
                   if (from.certificate && from.certificate->name == wanted.name) {
                     throw UsageError("a key cannot revoke itself", "Have another admin do it.");
                   }
                   revoke(wanted.name);
                 },
                 [&](const ListKeys&) { result.members = authority().members(); },
                 [&](const RemoveNode& wanted) { remove_node(wanted.name); },
                 [&](const ReadQueries& read) { result.about_queries = queries_.read(read.question); },
                 [&](const ChangeQueries& change) { result.about_queries = queries_.change(change.question, core_); },
                 [&](const GetEvents& get) { result.events = chronicle_.after(get.after); }},
      question);
  return result;
}

void CoreService::revoke(const std::string& name) {
  const std::optional<Key> key = authority().revoke(name);
  if (!key) return;
  chronicle_.note("key-revoked", name);
  network_.revoke(*key);
  world_.disk.read({}, [this](const KeyValues& /*none*/) {
    for (auto& [layer, told] : layers_) tell_revocations(layer, told = {told.stored});
  });
}

void CoreService::remove_node(const std::string& name) {
  if (!core_.remove_node(name)) return;
  chronicle_.note("node-removed", name);
  const Member* member = authority_ ? authority_->holder(name) : nullptr;
  if (member != nullptr && member->certificate.role == KeyRole::kDevice) revoke(name);
}

void CoreService::tell_revocations(NodeId layer, Told& told) {
  const Instant now = world_.clock.now();
  if (told.stored >= authority_->revoked().size() || now < told.again_at) return;
  told.again_at = now + kTellAgainEvery;
  network_.send({layer}, Lane::kControl, Traffic::kControl, site_frame(Revocations{authority_->revoked()}));
}

}  // namespace bennu
