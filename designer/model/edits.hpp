#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "designer/model/drawing.hpp"

// What can be done to a drawing, as changes to its process's tree. Each throws an Error that says why it is refused.
namespace bennu::designer {

struct Selection {
  std::set<std::string> boxes;
  std::set<Arrow> arrows;
  std::set<std::size_t> notes;

  std::size_t size() const { return boxes.size() + arrows.size() + notes.size(); }
  bool operator==(const Selection&) const = default;
};

// Writes down where every box is, so that none moves by itself when the drawing changes.
void store_places(Yaml& process, const Drawing& drawing);
void move_by(Yaml& process, const Drawing& drawing, const Selection& moved, Point offset);
// Forgets the places, so that the boxes are arranged again.
void tidy(Yaml& process);

// The type may be that of workflows. Returns the name that the box gets.
std::string add_box(Yaml& process, const Drawing& drawing, const std::string& type, Point at);
// Whatever names it follows.
void rename_box(Yaml& process, const Drawing& drawing, const std::string& name, const std::string& new_name);
void add_note(Yaml& process, const Note& note);
void move_note(Yaml& process, std::size_t note, Point to);
// With a box go its arrows.
void remove(Yaml& process, const Drawing& drawing, const Selection& removed);

void connect(Yaml& process, const Drawing& drawing, const Arrow& arrow);
// Why the arrow cannot be added, by the rules of `bennu check`. Nothing if it can.
std::optional<std::string> refusal(const Yaml& process, const Drawing& drawing, const Registry& registry,
                                   const Arrow& arrow);

// A process file of the boxes and notes, the arrows between them, and the parameters that they use.
std::string copy(const Yaml& process, const Drawing& drawing, const Selection& copied);
// Adds such a text, or any process file, with its top left corner at `at`. A name that is taken gets a number.
Selection paste(Yaml& process, const Drawing& drawing, const Registry& registry, const std::string& text, Point at);

}  // namespace bennu::designer
