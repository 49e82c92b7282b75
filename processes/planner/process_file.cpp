#include "processes/planner/process_file.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/overloaded.hpp"
#include "base/text.hpp"
#include "operators/relation/relation.hpp"
#include "processes/template.hpp"

namespace bennu::planner {
namespace {

std::string scalar(std::string_view text) {
  const auto is_plain = [](char c) { return c > 0 && (std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-'); };
  if (!text.empty() && std::ranges::all_of(text, is_plain) && text.front() != '-' && lower_case(text) != "null") {
    return std::string(text);
  }
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\') quoted += '\\';
    quoted += (c >= 0 && c < ' ') || c == '\x7f' ? fmt::format("\\x{:02x}", static_cast<int>(c)) : std::string(1, c);
  }
  return quoted + '"';
}

std::string list_text(Names items) {
  for (std::string& item : items) item = scalar(item);
  return fmt::format("[{}]", fmt::join(items, ", "));
}

std::string map_text(const NamedTexts& entries) {
  Names items;
  for (const auto& [key, value] : entries)
    items.push_back(scalar(Template::literal(key).written()) + ": " + scalar(value));
  return fmt::format("{{{}}}", fmt::join(items, ", "));
}

std::string senders_text(const PlacedBox& placed) {
  if (placed.from.size() == 1) return scalar(placed.from.front());
  if (!placed.has_ports) return list_text(placed.from);
  NamedTexts ports;
  for (const std::string& sender : placed.from) ports.emplace_back(kRelationPorts.at(ports.size()), sender);
  return map_text(ports);
}

std::string box_text(const PlacedBox& placed) {
  std::string text = fmt::format("  {}:\n    type: {}\n", scalar(placed.name), scalar(placed.box.type));
  if (!placed.from.empty()) text += fmt::format("    from: {}\n", senders_text(placed));
  if (!placed.pin.empty()) text += fmt::format("    pin: {}\n", scalar(placed.pin));
  if (!placed.each.empty()) text += fmt::format("    each: {}\n", scalar(placed.each));
  if (!placed.needs.empty()) text += fmt::format("    needs: {}\n", list_text(placed.needs));
  if (placed.patience > 0us) {
    text += fmt::format("    reliability: {{failure_timeout: {0}, checkpoint_every: {0}}}\n",
                        relation::duration_text(placed.patience));
  }
  if (!placed.box.with.empty()) text += "    with:\n";
  for (auto [key, setting] : placed.box.with) {
    for (std::string* value : texts_in(setting)) {
      if (!placed.has_references) *value = Template::literal(*value).written();
    }
    const Overloaded as_text{[](const std::string& one) { return scalar(one); },
                             [](const Names& list) { return list_text(list); },
                             [](const NamedTexts& map) { return map_text(map); }};
    text += fmt::format("      {}: {}\n", scalar(key), std::visit(as_text, setting));
  }
  return text;
}

}  // namespace

std::string process_file(const std::string& name, const std::vector<PlacedBox>& boxes) {
  std::string text = fmt::format("bennu: 1\nname: {}\noperators:\n", scalar(name));
  for (const PlacedBox& box : boxes) text += box_text(box);
  return text;
}

}  // namespace bennu::planner
