#include <fmt/format.h>

#include <algorithm>

#include "base/containers.hpp"
#include "processes/cql/files.hpp"
#include "processes/planner/mote_image.hpp"
#include "processes/planner/planner.hpp"
#include "processes/planner/process_file.hpp"

// From a plan to boxes on nodes. No step has a hyphen in its name, so the boxes that are added here do.
namespace bennu::planner {
namespace {

using Kind = Step::Kind;

// A step has another name in each place, so a live update lets it finish in the old one and start anew in the new one.
std::string on_sensors(const Step& step) { return step.name + "-on-sensors"; }
std::string at_leader(const Step& step, SensorId leader) { return fmt::format("{}-at-{}", step.name, leader); }
std::string probe_box(const Step& step, const Inlet& inlet) {
  return fmt::format("{}-probes-{}", step.name, inlet.on_sensors);
}

class Placer {
 public:
  Placer(const PlannedQuery& query, const PlannedQuery::Plan& plan, const Registry& registry)
      : query_(query), plan_(plan), registry_(registry) {}

  std::vector<PlacedBox> place(const Delivery& delivery) {
    Names from = place(query_.root());
    add({.name = std::string(kResultBox),
         .box = {delivery.type, delivery.with},
         .from = std::move(from),
         .pin = delivery.node});
    return std::move(boxes_);
  }

 private:
  Names add(PlacedBox box) {
    const bool is_there = std::ranges::find(boxes_, box.name, &PlacedBox::name) != boxes_.end();
    Names name = {box.name};
    for (const Fragment& fragment : query_.fragments()) {
      const Params& network = fragment.network.params;
      const bool is_central = box.pin.empty() && box.each.empty();
      if (is_central && network.has("centre") && !contains(box.needs, network.text("centre")))
        box.needs.push_back(network.text("centre"));
    }
    if (!is_there) boxes_.push_back(std::move(box));
    return name;
  }

  // Returns the boxes that put out its rows.
  Names place(const Step& step) {
    for (std::size_t index = 0; index < plan_.size(); ++index) {
      const Fragment& fragment = query_.fragments()[index];
      if (&fragment.after(fragment.chain.size()) != &step) continue;
      return fragment.stream().is_on_motes() ? place_behind_motes(fragment, plan_[index])
                                             : place_on_layers(fragment, plan_[index].split);
    }
    if (step.kind == Kind::kScan) return add(source(*step.stream, step.name));
    PlacedBox box{
        .name = step.name, .box = box_of(step), .has_ports = step.kind == Kind::kRelation && step.inputs.size() > 1};
    for (const Step& input : step.inputs) {
      Names senders = place(input);
      // A port has one sender here, and a union cannot name one twice.
      if ((box.has_ports && senders.size() > 1) || (!box.has_ports && contains(box.from, senders.front()))) {
        senders =
            add({.name = fmt::format("{}-input-{}", step.name, box.from.size() + 1), .box = {"sort"}, .from = senders});
      }
      box.from.insert(box.from.end(), senders.begin(), senders.end());
    }
    return add(std::move(box));
  }

  PlacedBox source(const cql::Stream& stream, const std::string& name) const {
    return {
        .name = name, .box = {stream.origin.type, cql::origin_settings(stream, registry_)}, .pin = stream.origin.node};
  }

  // A recording has the rows of all sensors, so there the same boxes run wherever the file is.
  static PlacedBox in_network(PlacedBox box, const Fragment& fragment, std::optional<SensorId> leader = std::nullopt) {
    if (!fragment.stream().is_on_layers()) return box;
    box.pin = leader ? fragment.network.node_of(*leader) : "";
    box.each = leader ? "" : fragment.network.tag;
    box.patience = std::clamp<Duration>(4 * fragment.stream().network->sampling, 2s, 24h);
    return box;
  }

  Names sample(const Fragment& fragment) {
    const cql::Stream& stream = fragment.stream();
    const auto first =
        std::ranges::find_if(query_.fragments(), [&](const Fragment& one) { return &one.stream() == &stream; });
    PlacedBox reader = source(stream, first->scan->name);
    reader.has_references = stream.is_on_layers();
    Names from = add(in_network(std::move(reader), fragment));
    if (stream.is_on_layers()) {
      const std::string number = fmt::format("cast(substr('${{node}}', {}) as int)", fragment.network.tag.size() + 1);
      from = add(in_network({.name = first->scan->name + "-id",
                             .box = {"map", {{"set", NamedTexts{{std::string(cql::kSensorColumn), number}}}}},
                             .from = from,
                             .has_references = true},
                            fragment));
    }
    return add(in_network({.name = fragment.scan->name + "-sample",
                           .box = {"map", {{"keep", fragment.scan->columns->names()}}},
                           .from = from},
                          fragment));
  }

  Names place_on_layers(const Fragment& fragment, Split split) {
    Names from = sample(fragment);
    for (std::size_t index = 0; index < (split.uses_leaders ? split.on_sensors : fragment.chain.size()); ++index) {
      const Step& step = *fragment.chain[index];
      const bool is_early = index < split.on_sensors;
      PlacedBox box{.name = is_early ? on_sensors(step) : step.name, .box = box_of(step), .from = from};
      from = add(is_early ? in_network(std::move(box), fragment) : std::move(box));
    }
    return split.uses_leaders ? place_on_leaders(fragment, split.on_sensors, from) : from;
  }

  Names place_on_leaders(const Fragment& fragment, std::size_t first_step, const Names& sensors) {
    const auto& clusters = fragment.network.clusters;
    const std::string sensor = relation::name_text(sensor_column(fragment.after(first_step)));
    NamedTexts routes;
    for (const auto& [leader, members] : clusters) {
      if (leader == clusters.begin()->first) continue;
      routes.emplace_back(fmt::format("to_{}", leader), fmt::format("{} in ({})", sensor, fmt::join(members, ", ")));
    }
    const std::string router = fragment.scan->name + "-route";
    if (!routes.empty())
      add(in_network({.name = router, .box = {"route", {{"routes", routes}}}, .from = sensors}, fragment));
    std::vector<const Step*> steps(fragment.chain.begin() + static_cast<std::ptrdiff_t>(first_step),
                                   fragment.chain.end());
    steps.push_back(fragment.combiner);
    Names all;
    for (const auto& [leader, members] : clusters) {
      const std::string port = leader == clusters.begin()->first ? "rest" : fmt::format("to_{}", leader);
      Names from = routes.empty() ? sensors : Names{fmt::format("{}.{}", router, port)};
      for (const Step* step : steps) {
        from =
            add(in_network({.name = at_leader(*step, leader), .box = box_of(*step), .from = from}, fragment, leader));
      }
      all.push_back(from.front());
    }
    return all;
  }

  Names listen(const Fragment& fragment, const std::string& name, const Schema& columns, const std::string& address) {
    NamedTexts types;
    for (const Field& field : columns.fields()) {
      if (field.name != kTimestampColumn) types.emplace_back(field.name, type_name(field.type));
    }
    Settings with = {{"listen", address},
                     {"names", columns.names()},
                     {"separator", ";"},
                     {"time_format", "unix_s"},
                     {"max_delay", relation::duration_text(longest_delay(fragment))}};
    with.insert(fragment.stream().origin.with.begin(), fragment.stream().origin.with.end());
    if (!types.empty()) with["columns"] = std::move(types);
    return add({.name = name, .box = {"udp.read", std::move(with)}, .pin = fragment.stream().origin.node});
  }

  void place_probes(const Fragment& fragment, const Inlet& inlet) {
    const std::vector<std::size_t> steps = probed_steps(fragment, inlet.on_sensors);
    if (steps.empty()) return;
    const Schema columns({{std::string(kTimestampColumn), Type::kTimestamp}, {"passed", Type::kInt}});
    Names from =
        listen(fragment, probe_box(*fragment.scan, inlet), columns, address_of(fragment, inlet, Port::kProbes).text());
    for (std::size_t passed = 0; passed < steps.size(); ++passed) {
      from = add({.name = probe_box(*fragment.chain[steps[passed]], inlet),
                  .box = {"filter", {{"where", fmt::format("passed > {}", passed)}}},
                  .from = from});
    }
  }

  Names place_behind_motes(const Fragment& fragment, const Allocation& allocation) {
    Names from;
    for (std::size_t done = 0; done <= fragment.chain.size(); ++done) {
      if (!from.empty())
        from = add({.name = fragment.after(done).name, .box = box_of(fragment.after(done)), .from = from});
      const auto inlet = std::ranges::find(allocation.inlets, done, &Inlet::on_sensors);
      if (inlet == allocation.inlets.end()) continue;
      const std::string name = fmt::format("{}-motes-{}", fragment.scan->name, done);
      from.push_back(
          listen(fragment, name, sent_columns(fragment, done), address_of(fragment, *inlet, Port::kRows).text())
              .front());
    }
    place_probes(fragment, allocation.current());
    // A datagram has the time first.
    const Names columns = fragment.after(fragment.chain.size()).columns->names();
    if (columns.front() == kTimestampColumn || fragment.combiner != nullptr) return from;
    return add({.name = fragment.scan->name + "-order", .box = {"map", {{"keep", columns}}}, .from = from});
  }

  const PlannedQuery& query_;
  const PlannedQuery::Plan& plan_;
  const Registry& registry_;
  std::vector<PlacedBox> boxes_;
};

}  // namespace

std::string PlannedQuery::process_text(const Plan& plan, const std::string& name, const Delivery& delivery) const {
  return process_file(name, Placer(*this, plan, *registry_).place(delivery));
}

std::vector<Gauge> PlannedQuery::gauges(const Plan& plan) const {
  std::vector<Gauge> all;
  for (std::size_t index = 0; index < plan.size(); ++index) {
    const Fragment& fragment = fragments_[index];
    const Split split = plan[index].split;
    for (std::size_t place = 0; place < fragment.chain.size(); ++place) {
      const Step& step = *fragment.chain[place];
      if (!is_selective(step)) continue;
      Gauge& gauge =
          all.emplace_back(Gauge{.signature = fragment.signature(place), .boxes = {step.name, on_sensors(step)}});
      gauge.counts_probes = place < split.on_sensors && fragment.stream().is_on_motes();
      if (gauge.counts_probes) gauge.boxes = {probe_box(step, plan[index].current())};
      if (place < split.on_sensors || !split.uses_leaders) continue;
      for (const auto& [leader, members] : fragment.network.clusters) gauge.boxes.push_back(at_leader(step, leader));
    }
  }
  return all;
}

}  // namespace bennu::planner
