#include "fleet/monitor.hpp"

#include <fmt/core.h>
#include <sys/socket.h>

#include <future>

#include "operators/connect/http_server.hpp"
#include "operators/connect/streams.hpp"

namespace bennu {
namespace {

constexpr Duration kLongestWait = 2s;

// A name is checked by its own node, which may not be believed.
std::string label(std::string_view key, std::string_view value) {
  std::string text = fmt::format("{}=\"", key);
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

template <class Item>
using Labelled = std::vector<std::pair<std::string, const Item*>>;

std::string heading(std::string_view name, std::string_view help) {
  return fmt::format("# HELP bennu_{0} {1}\n# TYPE bennu_{0} {2}\n", name, help,
                     name.ends_with("_total") ? "counter" : "gauge");
}

class Exposition {
 public:
  template <class Item>
  void add(std::string_view name, std::string_view help, const Labelled<Item>& items, double (*value_of)(const Item&)) {
    text += heading(name, help);
    for (const auto& [labels, item] : items) text += fmt::format("bennu_{}{{{}}} {}\n", name, labels, value_of(*item));
  }

  std::string text;
};

template <auto Count>
double rows_of(const InstanceStatus& instance) {
  return static_cast<double>(instance.vitals.rows.*Count);
}

template <auto Count>
double vital_of(const InstanceStatus& instance) {
  return static_cast<double>(instance.vitals.*Count);
}

template <auto Field>
double fact_of(const NodeStatus& node) {
  return static_cast<double>(node.*Field);
}

void add_instances(Exposition& out, const Labelled<InstanceStatus>& instances) {
  out.add<InstanceStatus>("instance_up", "Whether it runs, or has finished.", instances,
                          [](const InstanceStatus& each) { return is_live(each.vitals.state) ? 1.0 : 0.0; });
  out.add<InstanceStatus>("instance_backups", "The backups that it has.", instances,
                          [](const InstanceStatus& each) { return static_cast<double>(each.backups.size()); });
  out.add("rows_in_total", "Rows that it has taken.", instances, rows_of<&RowCounts::in>);
  out.add("rows_out_total", "Rows that it has put out.", instances, rows_of<&RowCounts::out>);
  out.add("rows_late_total", "Rows on its unwired late port.", instances, rows_of<&RowCounts::late>);
  out.add("rows_rejected_total", "Rows on its unwired rejected port.", instances, rows_of<&RowCounts::rejected>);
  out.add("rows_missing_total", "Rows on its unwired missing port.", instances, rows_of<&RowCounts::missing>);
  out.add("rows_bypassed_total", "Rows that took its bypass.", instances, rows_of<&RowCounts::bypassed>);
  out.add("rows_dropped_total", "Rows for it that a full sender gave up.", instances, rows_of<&RowCounts::dropped>);
  out.add("restores_total", "How often it was restored.", instances, vital_of<&Vitals::restores>);
  out.add("checkpoint_bytes_total", "The size of its checkpoints.", instances, vital_of<&Vitals::checkpoint_bytes>);
  out.add("retained_bytes", "Output that its receivers could still need.", instances,
          vital_of<&Vitals::retained_bytes>);
}

}  // namespace

std::string metrics_of(const Status& status) {
  Labelled<NodeStatus> nodes;
  for (const NodeStatus& node : status.nodes) nodes.emplace_back(label("node", node.info.name), &node);
  Labelled<ProcessStatus> processes;
  Labelled<InstanceStatus> instances;
  for (const ProcessStatus& process : status.processes) {
    const std::string name = label("process", process.name);
    processes.emplace_back(name + "," + label("state", state_name(process.state)), &process);
    for (const InstanceStatus& instance : process.instances) {
      instances.emplace_back(fmt::format("{},{},index=\"{}\"", name, label("operator", instance.op), instance.id.index),
                             &instance);
    }
  }
  Exposition out;
  out.add("node_up", "Whether it has reported lately.", nodes, fact_of<&NodeStatus::up>);
  out.add("node_load", "The share of its processors' time that operators take.", nodes, fact_of<&NodeStatus::load>);
  out.add("node_instances", "The instances that it hosts.", nodes, fact_of<&NodeStatus::instances>);
  out.add("node_dropped_frames_total", "Wrong or forbidden frames.", nodes, fact_of<&NodeStatus::dropped_frames>);
  out.add<ProcessStatus>("process_state", "1, with its state as a label.", processes,
                         [](const ProcessStatus& /*each*/) { return 1.0; });
  add_instances(out, instances);
  return out.text;
}

std::string single_metric(std::string_view name, std::string_view help, std::uint64_t value) {
  return fmt::format("{}bennu_{} {}\n", heading(name, help), name, value);
}

bool is_loopback_host(std::string_view host) { return connect::is_loopback(host); }

class Monitor::Server final : private Surroundings {
 public:
  Server(World& world, const MonitorOptions& options, std::function<std::string()> metrics)
      : world_(world),
        listener_(connect::listen_on(options.listen, SOCK_STREAM)),
        service_{{route("/metrics", "text/plain; version=0.0.4", std::move(metrics)),
                  route("/health", "application/json", [] { return R"({"healthy":true})"; })},
                 options.token,
                 kKiB,
                 connect::is_loopback(options.listen.host)},
        link_(*this, "the port " + options.listen.text()),
        thread_(outside::start_thread([this] { connect::serve_http(*listener_, service_, link_); })) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;
  ~Server() override { link_.waiter().stop(); }

 private:
  connect::HttpRoute route(const char* path, const char* type, std::function<std::string()> body) {
    return {"GET", path, [this, type, body = std::move(body)](const connect::HttpCall& /*call*/) {
              const auto promise = std::make_shared<std::promise<std::string>>();
              std::future<std::string> made = promise->get_future();
              world_.clock.post([promise, body] { promise->set_value(body()); });
              if (made.wait_for(kLongestWait) != std::future_status::ready) {
                return connect::HttpReply::error(503, "the node does not answer");
              }
              return connect::HttpReply{.json = made.get(), .content_type = type};
            }};
  }

  void wake() override {}
  void log(const std::string& text) override { world_.console.log(Severity::kWarning, text); }
  std::string instance_id() const override { return "monitor"; }
  bool is_simulated() const override { return false; }

  World& world_;
  std::shared_ptr<outside::Handle> listener_;
  connect::HttpService service_;
  connect::Link link_;
  std::jthread thread_;
};

Monitor::Monitor(World& world, const MonitorOptions& options, std::function<std::string()> metrics)
    : server_(std::make_unique<Server>(world, options, std::move(metrics))) {}

Monitor::~Monitor() = default;

}  // namespace bennu
