#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "designer/model/arrow.hpp"
#include "designer/model/tree.hpp"
#include "operators/api/registry.hpp"

// A process as boxes and arrows. Unlike a plan, there is one for any file, however wrong.
namespace bennu::designer {

enum class Family : std::uint8_t { kSensor, kFilter, kCoordinator, kOutput, kWorkflow, kUnknown };

Family family_of(const OperatorSpec& spec);
bool is_failure_port(std::string_view port);
// As people see it.
std::string port_label(std::string_view port);

struct Point {
  int x = 0;
  int y = 0;

  bool operator==(const Point&) const = default;
};

// A box is a heading, a row for each port, the lines of its summary, and a foot that says where it runs.
constexpr int kBoxWidth = 176;
constexpr int kHeadHeight = 44;
constexpr int kRowHeight = 18;
constexpr int kFootHeight = 28;
constexpr int kGrid = 8;

struct Box {
  std::string name;
  std::string type;
  Path path;                           // Of its entry in the file.
  std::uint32_t line = 0;              // Likewise.
  const OperatorSpec* spec = nullptr;  // Null for a workflow, and for an unknown type.
  Family family = Family::kUnknown;
  Names inputs;
  Names outputs;        // With the failure ports that are wired.
  Names spare_outputs;  // The other failure ports.
  Names summary;        // Its main setting, or its steps.
  std::string placement;
  Point at;  // Its top left corner.

  int rows() const { return static_cast<int>(std::max({inputs.size(), outputs.size(), std::size_t{1}})); }
  int height() const { return kHeadHeight + (rows() + static_cast<int>(summary.size())) * kRowHeight + kFootHeight; }
};

// From a box's top.
constexpr int port_offset(std::size_t row) { return kHeadHeight + static_cast<int>(row) * kRowHeight + kRowHeight / 2; }

struct Link {
  Arrow arrow;
  std::string written;  // The sender, as the receiver names it.
  std::size_t from = 0;
  std::size_t from_row = 0;
  std::size_t to = 0;
  std::size_t to_row = 0;
  bool feedback = false;
};

struct Note {
  std::string text;
  Point at;
};

struct Drawing {
  std::string name;
  std::vector<Box> boxes;  // In the order written.
  std::vector<Link> links;
  std::vector<Note> notes;
  std::map<std::string, std::size_t, std::less<>> index;  // Of the boxes, by name.

  const Box* find(std::string_view box) const;  // Null if there is none.
  const Link* find(const Arrow& arrow) const;
};

// Boxes that `layout` gives no place are arranged below the others. Only as many boxes and arrows as a process may have
// are drawn, and as many notes as boxes.
Drawing draw(const Yaml& process, const Registry& registry);

}  // namespace bennu::designer
