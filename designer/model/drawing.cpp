#include "designer/model/drawing.hpp"

#include <algorithm>
#include <charconv>
#include <set>

#include "designer/model/arrange.hpp"
#include "designer/model/groups.hpp"
#include "processes/parameters.hpp"
#include "processes/rules.hpp"
#include "processes/workflow.hpp"

namespace bennu::designer {
namespace {

using Kind = Yaml::Kind;

static_assert(kFailsPort == kPresencePort);
constexpr std::size_t kMostStepsShown = 5;
constexpr std::size_t kMostPorts = 100;  // On a side. Further ones share the last row.
constexpr std::size_t kLongestSummary = 200;
constexpr std::size_t kLongestPath = 24;  // Of a longer one, only the file's name would fit.
constexpr double kFarthest = 1e6;

bool has(const auto& names, std::string_view name) { return std::ranges::find(names, name) != names.end(); }

std::string joined(const Names& texts) {
  std::string all;
  for (const std::string& text : texts) all += (all.empty() ? "" : ", ") + text;
  return all;
}

std::optional<Point> read_point(const Yaml* list) {
  if (list == nullptr || list->items.size() != 2) return std::nullopt;
  const auto read = [](const std::string& text, int& into) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    if (error != std::errc() || !(number >= -kFarthest && number <= kFarthest)) return false;
    into = static_cast<int>(number);
    return true;
  };
  Point point;
  if (!read(list->items[0].text, point.x) || !read(list->items[1].text, point.y)) return std::nullopt;
  return point;
}

std::vector<Written> declared_params(const Yaml& process) {
  std::vector<Written> params;
  for (const Yaml& param : items_at(process, {"params"})) {
    params.push_back(
        {.key = param.key, .text = param.kind == Kind::kScalar ? std::optional(param.text) : std::nullopt});
  }
  return params;
}

class Drawer {
 public:
  Drawer(const Yaml& process, const Registry& registry)
      : process_(process), registry_(registry), params_(declared_params(process), {}, ignored_) {}

  Drawing run() {
    drawing_.name = filled(text_at(process_, {"name"}));
    for (const Yaml& section : process_.items) {
      if (section.kind != Kind::kMap || (section.key != "operators" && section.key != "workflows")) continue;
      for (const Yaml& entry : section.items) add_box(entry, section.key);
    }
    for (std::size_t box = 0; box < entries_.size(); ++box) add_links(box);
    mark_feedback();
    for (const Yaml& note : items_at(process_, {"layout", "notes"})) {
      if (drawing_.notes.size() == kMaxOperators) break;
      drawing_.notes.push_back({.text = text_at(note, {"text"}), .at = read_point(note.find("at")).value_or(Point())});
    }
    place_boxes();
    return std::move(drawing_);
  }

 private:
  // Empty if it uses a parameter that is null.
  std::string filled(const std::string& text) {
    if (text.find("${") == std::string::npos) return text;
    const std::optional<Filled> value = params_.fill({.text = text});
    return value ? value->text.written() : "";
  }

  std::string brief(const Yaml& value) {
    Names parts;
    for (const Yaml& item : value.items) parts.push_back(value.kind == Kind::kMap ? item.key : filled(item.text));
    return (value.kind == Kind::kScalar ? filled(value.text) : joined(parts)).substr(0, kLongestSummary);
  }

  std::string summary_of(const Yaml& entry) {
    Names parts;
    for (const Yaml& setting : items_at(entry, {"with"})) {
      std::string value = brief(setting);
      if (setting.key == "path" && value.size() > kLongestPath) value.erase(0, value.rfind('/') + 1);
      const bool speaks_for_itself = setting.key == "where" || setting.key == "path" || setting.key == "value";
      if (!value.empty()) parts.push_back(speaks_for_itself ? value : setting.key + " " + value);
      if (parts.size() == 3) break;
    }
    return joined(parts);
  }

  Names steps_of(const Yaml& workflow) {
    Names lines;
    const std::vector<Yaml>& steps = items_at(workflow, {"steps"});
    for (const Yaml& step : steps) {
      if (lines.size() + 1 == kMostStepsShown && steps.size() > kMostStepsShown) {
        lines.push_back("and " + std::to_string(steps.size() - lines.size()) + " more");
        break;
      }
      std::string& line = lines.emplace_back(std::to_string(lines.size() + 1) + ".");
      for (const Yaml& key : step.items) {
        if (!has(action_names(), key.key)) continue;
        line += " " + key.key + " " + (step.find("name") != nullptr ? text_at(step, {"name"}) : brief(key));
      }
    }
    return lines;
  }

  std::string placement_of(const Yaml& entry) {
    for (const auto& [key, words] :
         {std::pair("pin", "pinned to "), std::pair("each", kOnEach), std::pair("prefer", "prefers "),
          std::pair("needs", "needs "), std::pair("parallelism", "instances: ")}) {
      const Yaml* value = entry.find(key);
      if (value != nullptr && !brief(*value).empty()) return words + brief(*value);
    }
    return "any device";
  }

  static void give_ports(Box& box, const Yaml& entry) {
    const OperatorSpec& spec = *box.spec;
    if (spec.role != Role::kSource) box.inputs.assign(spec.inputs.begin(), spec.inputs.end());
    if (spec.role != Role::kSink && spec.role != Role::kExactSink)
      box.outputs.assign(spec.outputs.begin(), spec.outputs.end());
    for (const Yaml& port : items_at(entry, {"with", std::string(spec.ports_param)})) {
      row_of(box.outputs, port.key);
    }
  }

  void add_box(const Yaml& entry, const std::string& section) {
    if (entries_.size() == kMaxOperators || !drawing_.index.emplace(entry.key, entries_.size()).second) return;
    entries_.push_back(&entry);
    Box& box = drawing_.boxes.emplace_back(
        Box{.name = entry.key, .path = {section, entry.key}, .line = entry.line, .placement = placement_of(entry)});
    if (section == "workflows") {
      box.type = kWorkflowType;
      box.family = Family::kWorkflow;
      box.inputs = {std::string(kInPort), std::string(kFailuresPort)};
      box.outputs = {std::string(kOutPort)};
      box.summary = steps_of(entry);
    } else {
      box.type = filled(text_at(entry, {"type"}));
      box.spec = registry_.find(box.type);
      if (std::string summary = summary_of(entry); !summary.empty()) box.summary = {std::move(summary)};
      if (box.spec != nullptr) {
        box.family = family_of(*box.spec);
        give_ports(box, entry);
      } else {
        box.inputs = {std::string(kInPort)};
        box.outputs = {std::string(kOutPort)};
      }
    }
    const bool is_operator = box.family != Family::kWorkflow;
    if (is_operator && !box.inputs.empty()) box.spare_outputs = {std::string(kMissingPort), std::string(kBypassPort)};
    if (is_operator) box.spare_outputs.emplace_back(kLatePort);
    box.spare_outputs.emplace_back(kRejectedPort);
    box.spare_outputs.emplace_back(kFailsPort);
  }

  // A port that the type lacks is drawn all the same, so that its arrow can be seen and removed.
  static std::size_t row_of(Names& ports, const std::string& port) {
    if (!has(ports, port) && ports.size() < kMostPorts) ports.push_back(port);
    return std::min(static_cast<std::size_t>(std::ranges::find(ports, port) - ports.begin()), kMostPorts - 1);
  }

  void add_link(const std::string& written, std::size_t to, const std::string& to_port) {
    const std::string sender = filled(written);
    const std::size_t dot = sender.find('.');
    const auto from = drawing_.index.find(sender.substr(0, dot));
    if (from == drawing_.index.end() || drawing_.links.size() == kMaxEdges) return;
    Box& receiver = drawing_.boxes[to];
    Arrow arrow{.from = from->first, .from_port = std::string(kOutPort), .to = receiver.name, .to_port = to_port};
    if (dot != std::string::npos) arrow.from_port = sender.substr(dot + 1);
    if (receiver.family == Family::kWorkflow && to_port == kFailuresPort) arrow.from_port = kFailsPort;
    if (!arrows_.insert(arrow).second) return;
    std::erase(drawing_.boxes[from->second].spare_outputs, arrow.from_port);
    drawing_.links.push_back({.arrow = arrow,
                              .written = written,
                              .from = from->second,
                              .from_row = row_of(drawing_.boxes[from->second].outputs, arrow.from_port),
                              .to = to,
                              .to_row = row_of(receiver.inputs, to_port)});
  }

  void add_links(std::size_t to) {
    const Yaml& entry = *entries_[to];
    const Box& box = drawing_.boxes[to];
    const auto add = [&](const Yaml& senders, const std::string& port) {
      for (const std::string& sender : texts_at(senders, {})) add_link(sender, to, port);
    };
    const Yaml* from = entry.find("from");
    if (from != nullptr && from->kind == Kind::kMap) {
      for (const Yaml& port : from->items) add(port, port.key);
    } else if (from != nullptr) {
      add(*from, box.inputs.size() == 1 ? std::string(box.inputs.front()) : std::string(kInPort));
    }
    const Yaml* watched = entry.find(kFailuresPort);
    if (watched != nullptr && box.family == Family::kWorkflow) add(*watched, std::string(kFailuresPort));
  }

  // As in a plan: the arrows that close a cycle, on a walk from the sources in the order written.
  void mark_feedback() {
    enum class Visit : std::uint8_t { kNotYet, kOpen, kDone };
    std::vector<Visit> visits(entries_.size());
    std::vector<std::vector<Link*>> leaving(entries_.size());
    std::vector<bool> has_input(entries_.size());
    for (Link& link : drawing_.links) {
      leaving[link.from].push_back(&link);
      has_input[link.to] = true;
    }
    const std::function<void(std::size_t)> walk = [&](std::size_t box) {
      if (visits[box] != Visit::kNotYet) return;
      visits[box] = Visit::kOpen;
      for (Link* link : leaving[box]) {
        link->feedback = visits[link->to] == Visit::kOpen;
        walk(link->to);
      }
      visits[box] = Visit::kDone;
    };
    for (std::size_t box = 0; box < entries_.size(); ++box) {
      if (!has_input[box]) walk(box);
    }
    for (std::size_t box = 0; box < entries_.size(); ++box) walk(box);
  }

  void place_boxes() {
    std::vector<bool> is_loose(entries_.size(), true);
    std::optional<Point> corner;  // At the left of, and below, the boxes that have a place.
    for (const Yaml& stored : items_at(process_, {"layout", "boxes"})) {
      const auto index = drawing_.index.find(stored.key);
      const std::optional<Point> point = read_point(&stored);
      if (index == drawing_.index.end() || !point) continue;
      Box& box = drawing_.boxes[index->second];
      box.at = *point;
      is_loose[index->second] = false;
      const Point below{.x = point->x, .y = point->y + box.height() + kRowGap};
      corner = corner ? Point{std::min(corner->x, below.x), std::max(corner->y, below.y)} : below;
    }
    const std::vector<Point> places = arrange(drawing_, is_loose, corner.value_or(Point()));
    for (std::size_t box = 0; box < places.size(); ++box) drawing_.boxes[box].at = places[box];
  }

  const Yaml& process_;
  const Registry& registry_;
  Problems ignored_{""};  // Checking reports them.
  Parameters params_;
  Drawing drawing_;
  std::vector<const Yaml*> entries_;  // Of the boxes.
  std::set<Arrow> arrows_;
};

}  // namespace

Family family_of(const OperatorSpec& spec) {
  if (spec.role == Role::kSource || has(spec.inputs, "coordinator")) return Family::kSensor;
  if (spec.role == Role::kSink || spec.role == Role::kExactSink || spec.outputs.empty()) return Family::kOutput;
  const bool aggregates = std::ranges::find(spec.params, "compute", &ParamSpec::name) != spec.params.end();
  return spec.inputs.size() > 1 || !spec.addressed.empty() || aggregates ? Family::kCoordinator : Family::kFilter;
}

bool is_failure_port(std::string_view port) {
  return port == kMissingPort || port == kBypassPort || port == kLatePort || port == kRejectedPort ||
         port == kFailsPort;
}

std::string port_label(std::string_view port) { return std::string(port == kFailsPort ? "fails" : port); }

const Box* Drawing::find(std::string_view box) const {
  const auto found = index.find(box);
  return found == index.end() ? nullptr : &boxes[found->second];
}

const Link* Drawing::find(const Arrow& arrow) const {
  const auto found = std::ranges::find(links, arrow, &Link::arrow);
  return found == links.end() ? nullptr : &*found;
}

Drawing draw(const Yaml& process, const Registry& registry) { return Drawer(process, registry).run(); }

}  // namespace bennu::designer
