#pragma once

#include <QWidget>
#include <functional>
#include <optional>

#include "designer/model/tree.hpp"
#include "operators/api/params.hpp"

class QLabel;
class QToolButton;
class QVBoxLayout;

namespace bennu::designer {

class Document;

enum class FieldShape : std::uint8_t {
  kLine,
  kLines,  // One text of several lines.
  kChoice,
  kCommas,  // A list of names, on one line.
  kRows,    // A list, with a row for each item.
  kPairs,   // A map, likewise.
  kYaml,    // Anything, in flow style.
};

struct FieldSpec {
  Path path;
  std::string key;  // As problems name it.
  std::string caption;
  std::string help;
  std::string hint;  // Shown while it is empty.
  std::string unit;
  ParamKind kind = ParamKind::kText;
  FieldShape shape = FieldShape::kLine;
  Names choices;
  bool null_when_empty = false;  // Otherwise its key goes.
  // For a key of an action: the one that the short form sets, as `for` in `wait: 1s`.
  std::string short_key;
};

// For the key of that name in the map at `parent`.
FieldSpec field_for(const ParamSpec& param, const Path& parent);

// One setting in a form: its caption, an editor, its help and what is wrong with it. Each key that is typed changes the
// document. Where the setting is just `${name}`, it shows and changes that parameter.
class Field final : public QWidget {
 public:
  class Editor;

  // `box` says whose columns to offer.
  Field(Document& document, std::string box, FieldSpec spec);

  const FieldSpec& spec() const { return spec_; }
  const std::string& parameter() const { return parameter_; }
  bool is_set() const { return written(tree()) != nullptr; }
  // Shows what the document says, unless this field is what changes it.
  void refresh();
  void show_problem(const QString& text);
  void take_focus();

 private:
  const Yaml& tree() const;
  const Yaml* written(const Yaml& tree) const;
  void store(Yaml& tree, const std::optional<Yaml>& value) const;
  void write(const std::optional<Yaml>& value);

  Document& document_;
  FieldSpec spec_;
  Editor* editor_;
  QToolButton* link_;
  QLabel* problem_;
  QWidget* problem_row_;
  std::string parameter_;  // The one that it stands for.
  bool writing_ = false;
};

}  // namespace bennu::designer
