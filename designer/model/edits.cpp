#include "designer/model/edits.hpp"

#include <algorithm>
#include <climits>
#include <ranges>

#include "base/text.hpp"
#include "designer/model/rewrite.hpp"
#include "processes/compile.hpp"
#include "processes/rules.hpp"
#include "processes/workflow.hpp"
#include "processes/yaml_form.hpp"

namespace bennu::designer {
namespace {

using Kind = Yaml::Kind;

const Path kPlaces = {"layout", "boxes"};
const Path kNotes = {"layout", "notes"};

Yaml written(Point point) { return list_of({std::to_string(point.x), std::to_string(point.y)}); }
Point operator+(Point one, Point other) { return {one.x + other.x, one.y + other.y}; }

const Box& box_named(const Drawing& drawing, const std::string& name) {
  const Box* box = drawing.find(name);
  if (box == nullptr) throw Error("there is no box " + in_quotes(name));
  return *box;
}

void check_room(std::size_t count, const char* things) {
  if (count > kMaxOperators) throw Error("a process may have at most " + std::to_string(kMaxOperators) + " " + things);
}

std::string free_name(const std::string& wanted, const auto& is_taken) {
  if (!is_taken(wanted)) return wanted;
  const std::string stem = wanted.substr(0, std::min(wanted.find_last_not_of("0123456789") + 1, kMaxNameBytes - 4));
  for (int number = 2;; ++number) {
    if (std::string name = stem + std::to_string(number); !is_taken(name)) return name;
  }
}

// Of a receiver: where the senders of one of its inputs are listed.
Path senders_path(const Yaml& process, const Box& box, const std::string& port) {
  if (box.family == Family::kWorkflow && port == kFailuresPort) return box.path / kFailuresPort;
  const Yaml* from = at(process, box.path / "from");
  return from != nullptr && from->kind == Kind::kMap ? box.path / "from" / port : box.path / "from";
}

void set_senders(Yaml& process, const Path& path, const Names& senders) {
  if (!senders.empty()) {
    put(process, path, senders.size() == 1 ? scalar(senders.front()) : list_of(senders));
    return;
  }
  erase(process, path);
  const Path above(path.begin(), path.end() - 1);
  if (path.size() > 3 && items_at(process, above).empty()) erase(process, above);
}

void disconnect(Yaml& process, const Drawing& drawing, const Link& link) {
  const Path path = senders_path(process, drawing.boxes[link.to], link.arrow.to_port);
  Names senders = texts_at(process, path);
  std::erase(senders, link.written);
  set_senders(process, path, senders);
}

std::string sender_text(const std::string& box, const std::string& port) {
  return port == kOutPort || port == kFailsPort ? box : box + "." + port;
}

// All at once, so that one box may take the name that another gives up.
void rename_boxes(Yaml& process, const Drawing& drawing, const std::map<std::string, std::string>& names) {
  std::vector<std::pair<std::string*, std::string>> changes;
  for (const Link& link : drawing.links) {
    const auto name = names.find(link.arrow.from);
    Yaml* senders = at(process, senders_path(process, drawing.boxes[link.to], link.arrow.to_port));
    if (name == names.end() || senders == nullptr) continue;
    const auto follow = [&](Yaml& sender) {
      if (sender.text == link.written)
        changes.emplace_back(&sender.text, sender_text(name->second, link.arrow.from_port));
    };
    follow(*senders);
    std::ranges::for_each(senders->items, follow);
  }
  for (const Box& box : drawing.boxes) {
    for (std::size_t step = 0; step < items_at(process, box.path / "steps").size(); ++step) {
      const Path path = box.path / "steps" / std::to_string(step);
      for (Yaml* moved : {at(process, path / "move" / "operator"), at(process, path / "undo" / "move" / "operator")}) {
        if (moved != nullptr && names.contains(moved->text)) changes.emplace_back(&moved->text, names.at(moved->text));
      }
    }
    if (!names.contains(box.name)) continue;
    for (Yaml* entry : {at(process, box.path), at(process, kPlaces / box.name)}) {
      if (entry != nullptr) changes.emplace_back(&entry->key, names.at(box.name));
    }
  }
  for (auto& [text, replacement] : changes) *text = std::move(replacement);
}

// It touches no file, and so cannot hang: paths are left alone, and steps, which may name files, are left out.
std::vector<Problem> wiring_errors(Yaml process, const Registry& registry) {
  if (Yaml* workflows = at(process, {"workflows"})) {
    for (Yaml& workflow : workflows->items) {
      put(workflow, {"steps"}, {.kind = Kind::kList, .items = {map_of({{"wait", scalar("1s")}})}});
    }
  }
  Problems problems("");
  problems.attempt({}, [&] { compile(read_process(process, problems), {}, registry, Paths::kRemote, problems); });
  std::vector<Problem> errors = problems.errors();
  std::erase_if(errors, [](const Problem& error) { return error.key != "from" && error.key != kFailuresPort; });
  return errors;
}

}  // namespace

void store_places(Yaml& process, const Drawing& drawing) {
  for (const Box& box : drawing.boxes) put(process, kPlaces / box.name, written(box.at));
}

void move_by(Yaml& process, const Drawing& drawing, const Selection& moved, Point offset) {
  store_places(process, drawing);
  for (const std::string& box : moved.boxes) put(process, kPlaces / box, written(box_named(drawing, box).at + offset));
  for (const std::size_t note : moved.notes) move_note(process, note, drawing.notes.at(note).at + offset);
}

void tidy(Yaml& process) { erase(process, kPlaces); }

std::string add_box(Yaml& process, const Drawing& drawing, const std::string& type, Point at) {
  check_room(drawing.boxes.size() + 1, "boxes");
  std::string wanted = type.substr(type.rfind('.') + 1);
  if (wanted == "read" || wanted == "write") wanted = type.substr(0, type.find('.')) + "_" + wanted;
  std::string name = free_name(wanted, [&](const std::string& other) { return drawing.find(other) != nullptr; });
  if (type == kWorkflowType) {
    const Yaml step = map_of({{"emit", map_of({{"message", scalar("'started'")}})}});
    put(process, {"workflows", name, "steps"}, {.kind = Kind::kList, .items = {step}});
  } else {
    put(process, {"operators", name, "type"}, scalar(type));
  }
  store_places(process, drawing);
  put(process, kPlaces / name, written(at));
  return name;
}

void rename_box(Yaml& process, const Drawing& drawing, const std::string& name, const std::string& new_name) {
  if (name == new_name) return;
  check_name(new_name);
  if (drawing.find(new_name) != nullptr) throw Error("there is a box " + in_quotes(new_name) + " already");
  erase(process, kPlaces / new_name);
  rename_boxes(process, drawing, {{name, new_name}});
}

void add_note(Yaml& process, const Note& note) {
  check_room(items_at(process, kNotes).size() + 1, "notes");
  Yaml notes{.kind = Kind::kList, .items = items_at(process, kNotes)};
  notes.items.push_back(map_of({{"text", scalar(note.text)}, {"at", written(note.at)}}));
  put(process, kNotes, std::move(notes));
}

void move_note(Yaml& process, std::size_t note, Point to) {
  put(process, kNotes / std::to_string(note) / "at", written(to));
}

void remove(Yaml& process, const Drawing& drawing, const Selection& removed) {
  if (!removed.boxes.empty() || !removed.arrows.empty()) store_places(process, drawing);
  for (const Link& link : drawing.links) {
    if (removed.arrows.contains(link.arrow) || removed.boxes.contains(link.arrow.from))
      disconnect(process, drawing, link);
  }
  for (const std::string& name : removed.boxes) {
    erase(process, box_named(drawing, name).path);
    erase(process, kPlaces / name);
  }
  for (const std::size_t note : std::views::reverse(removed.notes)) erase(process, kNotes / std::to_string(note));
}

void connect(Yaml& process, const Drawing& drawing, const Arrow& arrow) {
  const Box& box = box_named(drawing, arrow.to);
  const bool watches = box.family == Family::kWorkflow && arrow.to_port == kFailuresPort;
  if (box.inputs.empty()) throw Error(in_quotes(box.name) + " is a source, and takes no input");
  if (drawing.find(arrow) != nullptr) throw Error("these two are connected already");
  if (watches && arrow.from_port != kFailsPort) throw Error("only the port \"fails\" of a box leads to \"on_failure\"");
  if (!watches && arrow.from_port == kFailsPort) {
    throw Error("\"fails\" carries no rows", "Connect it to the \"on_failure\" of a workflow.");
  }
  if (box.family == Family::kWorkflow && at(process, box.path / (watches ? "from" : kFailuresPort)) != nullptr) {
    throw Error("a workflow is started by rows or by failures, not by both", "Add a second workflow.");
  }

  const Yaml* from = at(process, box.path / "from");
  const bool must_name_port = !watches && box.inputs.size() > 1 && arrow.to_port != kInPort;
  if (must_name_port && (from == nullptr || from->kind != Kind::kMap)) {
    const bool has_senders = from != nullptr && from->kind != Kind::kNull;
    put(process, box.path / "from", has_senders ? map_of({{std::string(kInPort), *from}}) : map_of({}));
  }
  const Path path = senders_path(process, box, arrow.to_port);
  Names senders = texts_at(process, path);
  senders.push_back(sender_text(arrow.from, arrow.from_port));
  set_senders(process, path, senders);
}

std::optional<std::string> refusal(const Yaml& process, const Drawing& drawing, const Registry& registry,
                                   const Arrow& arrow) {
  Yaml joined = process;
  try {
    connect(joined, drawing, arrow);
  } catch (const Error& error) {
    return error.what();
  }
  const std::vector<Problem> errors = wiring_errors(std::move(joined), registry);
  const std::vector<Problem> known = errors.empty() ? errors : wiring_errors(process, registry);
  for (const Problem& error : errors) {
    if (std::ranges::find(known, error.cause, &Problem::cause) == known.end()) {
      return Problem{.cause = error.cause, .fix = error.fix}.text();
    }
  }
  return std::nullopt;
}

std::string copy(const Yaml& process, const Drawing& drawing, const Selection& copied) {
  Yaml whole = process;
  Yaml part = map_of({{"bennu", scalar("1")}});
  for (const Link& link : drawing.links) {
    if (!copied.boxes.contains(link.arrow.from)) disconnect(whole, drawing, link);
  }
  for (const Box& box : drawing.boxes) {
    const Yaml* entry = at(whole, box.path);
    if (entry == nullptr || !copied.boxes.contains(box.name)) continue;
    put(part, box.path, *entry);
    put(part, kPlaces / box.name, written(box.at));
  }
  for (const std::size_t note : copied.notes) add_note(part, drawing.notes.at(note));

  // From the last, as one parameter may use those above it.
  Yaml used = map_of({});
  const std::vector<Yaml>& params = items_at(process, {"params"});
  for (const Yaml& param : std::views::reverse(params)) {
    const std::string reference = "${" + param.key + "}";
    if (mentions(part, reference) || mentions(used, reference)) used.items.insert(used.items.begin(), param);
  }
  if (!used.items.empty()) put(part, {"params"}, used);
  return write_yaml(part);
}

Selection paste(Yaml& process, const Drawing& drawing, const Registry& registry, const std::string& text, Point at) {
  if (text.size() > kMaxYamlBytes) throw Error("the clipboard holds more than a process may have");
  Yaml part = parse_yaml(text, "the clipboard");
  const Drawing pasted = draw(part, registry);
  if (pasted.boxes.empty() && pasted.notes.empty()) throw Error("the clipboard holds no boxes");
  check_room(drawing.boxes.size() + pasted.boxes.size(), "boxes");

  Selection added;
  std::map<std::string, std::string> names;
  Point corner{INT_MAX, INT_MAX};
  const auto include = [&](Point point) { corner = {std::min(corner.x, point.x), std::min(corner.y, point.y)}; };
  for (const Box& box : pasted.boxes) {
    names[box.name] = free_name(
        box.name, [&](const std::string& name) { return drawing.find(name) != nullptr || added.boxes.contains(name); });
    added.boxes.insert(names[box.name]);
    include(box.at);
  }
  for (const Note& note : pasted.notes) include(note.at);
  const Point offset{at.x - corner.x, at.y - corner.y};
  rename_boxes(part, pasted, names);

  store_places(process, drawing);
  for (const Yaml& param : items_at(part, {"params"})) {
    if (designer::at(process, {"params", param.key}) == nullptr) put(process, {"params", param.key}, param);
  }
  for (const Box& box : pasted.boxes) {
    const Path path = {box.path.front(), names[box.name]};
    if (const Yaml* entry = designer::at(part, path)) put(process, path, *entry);
    put(process, kPlaces / path.back(), written(box.at + offset));
  }
  for (const Note& note : pasted.notes) {
    added.notes.insert(items_at(process, kNotes).size());
    add_note(process, {.text = note.text, .at = note.at + offset});
  }
  return added;
}

}  // namespace bennu::designer
