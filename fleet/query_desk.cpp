#include "fleet/query_desk.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "base/containers.hpp"
#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "coreservices/core.hpp"
#include "coreservices/core_link.hpp"
#include "coreservices/storage.hpp"
#include "fleet/chronicle.hpp"
#include "fleet/query_messages.hpp"
#include "fleet/query_watch.hpp"
#include "operators/builtin/builtin.hpp"
#include "processes/load.hpp"
#include "processes/planner/mote_image.hpp"
#include "processes/rules.hpp"

namespace bennu {
namespace {

using planner::PlannedQuery;

constexpr char kQueries = 'Q';
constexpr std::size_t kMostQueries = 1000;
constexpr std::size_t kMostImages = 100;
constexpr std::size_t kMostStatistics = 10'000;
constexpr std::uint64_t kMostCatalogueBytes = 4 * kMiB;
constexpr Duration kMeasureEvery = 2s;
// For its process to be deployed; and after an update that failed.
constexpr Duration kPatience = 1min;

struct StoredCatalogue {
  std::uint64_t revision = 0;
  Token token = Token::kNone;
  cql::Catalogue catalogue;

  void serialize(auto& archive, unsigned /*version*/) { archive(revision, token, catalogue); }
};

struct StoredCounters {
  std::uint64_t names = 0;
  std::uint32_t slot = 0;  // They go round, so that a mote with an old image is long in reaching another query.
  planner::Statistics statistics;

  void serialize(auto& archive, unsigned /*version*/) { archive(names, slot, statistics); }
};

struct StoredQuery {
  AddQuery request;
  PlannedQuery::Plan plan;
  std::optional<PlannedQuery::Plan> next_plan;  // While its process is updated.
  std::uint64_t replans = 0;
  std::optional<DeploymentId> earlier;  // Of the same name.
  std::optional<DeploymentId> deployment;

  void serialize(auto& archive, unsigned /*version*/) {
    archive(request, plan, next_plan, replans, earlier, deployment);
  }
};

struct StoredImage {
  std::uint64_t version = 0;
  Timestamp time;
  Names queries;
  std::string source;

  void serialize(auto& archive, unsigned /*version*/) { archive(version, time, queries, source); }
};

using Stored = std::variant<StoredCatalogue, StoredCounters, StoredQuery, StoredImage>;

Bytes key_of(char kind, const auto& id) { return kQueries + storage_key(kind, id); }

struct Query {
  StoredQuery stored;
  std::unique_ptr<PlannedQuery> planned;
  QueryWatch watch;
  Instant since;
  Instant rest_until;
  std::optional<Order> update;

  void add_parts(std::vector<planner::ImagePart>& parts) const {
    for (std::size_t index = 0; index < stored.plan.size(); ++index) {
      const planner::Fragment& fragment = planned->fragments()[index];
      if (fragment.stream().is_on_motes()) parts.push_back({&fragment, stored.plan[index]});
    }
  }
};

bool has_shifted(double before, double now) { return std::abs(now - before) > 0.1 * std::max(before, now); }

}  // namespace

class QueryDesk::Inner {
 public:
  Inner(World& world, Chronicle& chronicle) : world_(world), chronicle_(chronicle) {
    for (Stored& item : load_all<Stored>(world.disk, kQueries)) {
      std::visit(Overloaded{[&](StoredCatalogue& stored) { catalogue_ = std::move(stored); },
                            [&](StoredCounters& stored) { counters_ = std::move(stored); },
                            [&](StoredQuery& stored) { resume(std::move(stored)); },
                            [&](StoredImage& stored) { images_[stored.version] = std::move(stored); }},
                 item);
    }
  }

  Bytes answer(const GetOverview& /*get*/) const {
    BatchBuilder queries(Schema({{"name"}, {"plan"}, {"replans", Type::kInt}, {"query"}}));
    for (const auto& [name, query] : queries_) {
      queries.add({name, query.planned->summary(query.stored.plan), static_cast<std::int64_t>(query.stored.replans),
                   query.stored.request.text});
    }
    BatchBuilder images(Schema({{"version", Type::kInt}, {"made", Type::kTimestamp}, {"queries"}}));
    for (const auto& [version, image] : images_) {
      images.add({static_cast<std::int64_t>(version), image.time, fmt::format("{}", fmt::join(image.queries, " "))});
    }
    return encode(QueryOverview{catalogue_.revision, catalogue_.catalogue, counters_.statistics, queries.finish(),
                                images.finish()});
  }

  Bytes answer(const GetImage& get) const {
    if (images_.empty()) throw UsageError("there is no image, as no query has run on motes");
    const std::uint64_t latest = images_.rbegin()->first;
    const StoredImage* image = lookup(images_, get.version == 0 ? latest : get.version);
    if (image == nullptr)
      throw UsageError(fmt::format("the core has the images {} to {}", images_.begin()->first, latest));
    return image->source;
  }

  Bytes answer(PutCatalogue put, const Core& /*core*/) {
    if (put.token == catalogue_.token) return {};
    if (put.revision != catalogue_.revision) throw UsageError("the catalogue has changed meanwhile", "Try again.");
    check_size(put.catalogue);
    catalogue_ = {put.revision + 1, put.token, std::move(put.catalogue)};
    store(key_of('c', 0), catalogue_);
    return {};
  }

  Bytes answer(AddQuery add, const Core& core) {
    for (const auto& [name, query] : queries_) {
      if (query.stored.request.token == add.token)
        return encode(AcceptedQuery{name, process_text(query, query.stored.plan)});
    }
    if (queries_.size() >= kMostQueries)
      throw UsageError(fmt::format("the core has {} queries", kMostQueries), "Stop one.");
    check_size(add.catalogue);
    const auto& processes = core.repository().processes();
    while (add.name.empty()) {
      const std::string name = fmt::format("query-{}", ++counters_.names);
      if (!processes.contains(name) && !queries_.contains(name)) add.name = name;
    }
    const std::string name = add.name;
    check_name(name);
    const StoredProcess* earlier = lookup(processes, name);
    if (earlier != nullptr && !earlier->ended())
      throw UsageError("a process of that name is running", "Stop it first: bennu stop " + name);

    Query query = query_of({.request = std::move(add)});
    if (earlier != nullptr) query.stored.earlier = earlier->deployment.id;
    query.stored.plan = query.planned->choose(counters_.statistics, slots(), query.stored.request.plan_numbers);
    query.watch = QueryWatch(query.planned->gauges(query.stored.plan));
    check_image(query);
    const AcceptedQuery accepted{name, process_text(query, query.stored.plan)};
    store(key_of('q', name), query.stored);
    store(key_of('n', 0), counters_);
    queries_.insert_or_assign(name, std::move(query));
    return encode(accepted);
  }

  void watch(Core& core) {
    const Instant now = world_.clock.now();
    const bool is_time_to_measure = now >= measure_at_;
    if (is_time_to_measure) measure_at_ = now + kMeasureEvery;
    for (auto entry = queries_.begin(); entry != queries_.end();) {
      auto& [name, query] = *entry;
      if (!follow_process(query, lookup(core.repository().processes(), name))) {
        world_.disk.write({.erase = {only_key(key_of('q', name))}}, [] {});
        image_may_change_ = true;
        entry = queries_.erase(entry);
        continue;
      }
      try {
        if (query.stored.next_plan) update(query, core);
        if (query.stored.deployment && !query.stored.next_plan && is_time_to_measure) reconsider(query, core);
      } catch (const Error& error) {
        give_up_update(query, error.what());
      }
      ++entry;
    }
    if (std::exchange(image_may_change_, false)) publish_image();
  }

 private:
  static void check_size(const cql::Catalogue& catalogue) {
    if (encode(catalogue).size() <= kMostCatalogueBytes) return;
    throw UsageError("the catalogue would be larger than " + format_size(kMostCatalogueBytes));
  }

  void store(Bytes key, const Stored& item) {
    world_.disk.write({.put = {{std::move(key), encode(item)}}}, [] {});
  }
  void store(const Query& query) { store(key_of('q', query.stored.request.name), query.stored); }

  // Its sender has looked at the files; the core opens none.
  Query query_of(StoredQuery stored) const {
    cql::Environment environment{.registry = &registry_, .catalogue = stored.request.catalogue};
    for (auto& [name, stream] : environment.catalogue.streams) stream.is_surveyed = true;
    const std::string& text = stored.request.text;
    auto planned =
        std::make_unique<PlannedQuery>(cql::bind_query(cql::parse_query(text), text, environment), registry_);
    return {.stored = std::move(stored), .planned = std::move(planned), .since = world_.clock.now()};
  }

  void resume(StoredQuery stored) {
    const std::string name = stored.request.name;
    try {
      Query query = query_of(std::move(stored));
      query.planned->check(query.stored.plan);
      query.watch = QueryWatch(query.planned->gauges(query.stored.plan));
      queries_.emplace(name, std::move(query));
    } catch (const UsageError& error) {
      world_.console.log(Severity::kWarning, fmt::format("the query {} runs on unplanned: {}", name, error.what()));
    }
  }

  static std::string process_text(const Query& query, const PlannedQuery::Plan& plan) {
    return query.planned->process_text(plan, query.stored.request.name, query.stored.request.delivery);
  }

  PlannedQuery::Slots slots() {
    return [this] {
      std::set<std::uint32_t> taken;
      for (const auto& [name, query] : queries_) {
        for (const planner::Allocation& allocation : query.stored.next_plan.value_or(query.stored.plan)) {
          for (const planner::Inlet& inlet : allocation.inlets) taken.insert(inlet.slot);
        }
      }
      if (taken.size() >= planner::Inlet::kSlots) throw UsageError("all ports for motes are in use", "Stop a query.");
      while (taken.contains(counters_.slot % planner::Inlet::kSlots)) ++counters_.slot;
      return counters_.slot++ % planner::Inlet::kSlots;
    };
  }

  // Throws a UsageError unless it fits into the motes beside the others.
  void check_image(const Query& changed) const {
    std::vector<planner::ImagePart> parts;
    changed.add_parts(parts);
    if (parts.empty()) return;
    for (const auto& [name, query] : queries_) {
      if (name != changed.stored.request.name) query.add_parts(parts);
    }
    planner::mote_image(parts, 0);
  }

  // False once it is over.
  bool follow_process(Query& query, const StoredProcess* process) {
    StoredQuery& stored = query.stored;
    if (process == nullptr || process->deployment.id == stored.earlier)
      return world_.clock.now() < query.since + kPatience;
    if (process->ended() || (stored.deployment && stored.deployment != process->deployment.id)) return false;
    if (!stored.deployment && process->state == ProcessState::kRunning) {
      stored.deployment = process->deployment.id;
      store(query);
      image_may_change_ = true;
    }
    return true;
  }

  // True if it is news.
  bool note(const planner::Statistics& measured) {
    planner::Statistics& known = counters_.statistics;
    bool is_news = false;
    for (const auto& [signature, share] : measured) {
      if (known.contains(signature) && !has_shifted(known[signature], share)) continue;
      if (known.size() >= kMostStatistics) known.erase(known.begin());
      known[signature] = share;
      is_news = true;
    }
    if (is_news) store(key_of('n', 0), counters_);
    return is_news;
  }

  void reconsider(Query& query, const Core& core) {
    StoredQuery& stored = query.stored;
    if (query.planned->fragments().empty()) return;
    const std::optional<ProcessStatus> status = core.status_of(stored.request.name);
    if (status->state != ProcessState::kRunning) return;
    const planner::Statistics measured = query.watch.measure(*status);
    note(measured);
    if (measured.empty() || !stored.request.plan_numbers.empty() || world_.clock.now() < query.rest_until) return;
    PlannedQuery::Plan plan = stored.plan;
    const std::string how = query.planned->improve(plan, counters_.statistics, slots());
    if (how.empty()) return;
    stored.next_plan = std::move(plan);
    store(query);
    store(key_of('n', 0), counters_);
    chronicle_.note("query-replanning", stored.request.name, how);
  }

  void update(Query& query, Core& core) {
    StoredQuery& stored = query.stored;
    if (!query.update) {
      Query next = query_of(stored);
      next.stored.plan = *stored.next_plan;
      check_image(next);
      LoadedProcess loaded =
          load_process_text(process_text(query, *stored.next_plan), stored.request.name, {}, registry_, Paths::kRemote);
      if (!loaded.errors.empty()) throw Error(loaded.errors.front());
      query.update = {.token = new_token(world_.random), .command = revision_to(std::move(loaded.plan), registry_)};
    }
    const Outcome outcome = core.carry_out(*query.update);
    if (outcome.verdict == Verdict::kPending) return;
    if (outcome.verdict != Verdict::kDone) throw Error(outcome.detail);
    stored.plan = *std::exchange(stored.next_plan, std::nullopt);
    ++stored.replans;
    query.update.reset();
    query.watch = QueryWatch(query.planned->gauges(stored.plan));
    query.watch.measure(*core.status_of(stored.request.name));  // What has passed so far is no news.
    store(query);
    image_may_change_ = true;
    chronicle_.note("query-replanned", stored.request.name, query.planned->summary(stored.plan));
  }

  void give_up_update(Query& query, const std::string& why) {
    query.stored.next_plan.reset();
    query.update.reset();
    query.rest_until = world_.clock.now() + kPatience;
    store(query);
    chronicle_.note("query-not-replanned", query.stored.request.name, why);
  }

  void publish_image() {
    std::vector<planner::ImagePart> parts;
    StoredImage image{.version = images_.empty() ? 0 : images_.rbegin()->first, .time = world_.clock.wall_time()};
    for (const auto& [name, query] : queries_) {
      const std::size_t before = parts.size();
      if (query.stored.deployment) query.add_parts(parts);
      if (parts.size() > before) image.queries.push_back(name);
    }
    try {
      if (images_.empty() ? parts.empty()
                          : planner::mote_image(parts, image.version) == images_.rbegin()->second.source)
        return;
      image.source = planner::mote_image(parts, ++image.version);
    } catch (const UsageError& error) {
      world_.console.log(Severity::kWarning, fmt::format("the motes keep their image: {}", error.what()));
      return;
    }
    store(key_of('i', image.version), image);
    chronicle_.note("image-made", std::to_string(image.version), fmt::format("{}", fmt::join(image.queries, " ")));
    images_[image.version] = image;
    if (images_.size() <= kMostImages) return;
    world_.disk.write({.erase = {only_key(key_of('i', images_.begin()->first))}}, [] {});
    images_.erase(images_.begin());
  }

  World& world_;
  Chronicle& chronicle_;
  const Registry registry_ = builtin_operators();
  StoredCatalogue catalogue_;
  StoredCounters counters_;
  std::map<std::string, Query> queries_;
  std::map<std::uint64_t, StoredImage> images_;
  Instant measure_at_;
  bool image_may_change_ = true;
};

QueryDesk::QueryDesk(World& world, Chronicle& chronicle) : inner_(std::make_unique<Inner>(world, chronicle)) {}
QueryDesk::~QueryDesk() = default;

Bytes QueryDesk::read(std::string_view question) const {
  return std::visit([&](const auto& kind) { return inner_->answer(kind); }, decode<QueryReading>(question));
}

Bytes QueryDesk::change(std::string_view question, const Core& core) {
  return std::visit([&](auto kind) { return inner_->answer(std::move(kind), core); }, decode<QueryChange>(question));
}

void QueryDesk::watch(Core& core) { inner_->watch(core); }

}  // namespace bennu
