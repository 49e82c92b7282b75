#pragma once

#include <QScrollArea>
#include <map>
#include <string>
#include <vector>

#include "designer/model/signal.hpp"
#include "designer/ui/fields.hpp"

class QLineEdit;

namespace bennu::designer {

class Board;
struct Box;

// The form of what is selected on the canvas, or else of the process as a whole.
class Inspector final : public QScrollArea {
 public:
  Inspector(Document& document, Board& board);

  // The field that a problem with this key is about; without a key, the first one.
  void focus_on(const std::string& key);
  void focus_on_name();

 private:
  enum class Start : std::uint8_t { kFolded, kOpenIfSet };

  // Changes whenever the form needs other fields.
  std::string outline() const;
  // Changes whenever a field may have to.
  std::string content() const;
  void follow_document();
  void rebuild();
  void show_problems();
  Field* field_of(const std::string& key) const;
  void edit(const std::string& what, const std::function<void(Yaml&)>& change);

  void add(FieldSpec spec);
  void add_all(const std::vector<ParamSpec>& params, const Path& parent, const std::string& key_above = "");
  // What `fill` adds can be folded away.
  void add_section(const QString& title, Start start, const std::function<void()>& fill);
  void add_parameter(const Yaml& param);
  void add_parameters_in(const designer::Box& box);
  void add_process();
  void add_box(const designer::Box& box);
  void add_heading(const designer::Box& box);
  void add_settings(const designer::Box& box);
  void add_reliability(const Path& owner);
  void add_steps(const designer::Box& box);
  void add_step(const Path& steps, std::size_t index);
  void add_action(const Path& step, const std::string& key, bool may_be_none);

  Document& document_;
  Board& board_;
  std::string outline_;
  std::string content_;
  std::string box_;  // Empty unless the form is a box's.
  std::vector<Field*> fields_;
  std::map<QString, bool> open_sections_;  // As the user has left them, while the same thing is selected.
  QVBoxLayout* column_ = nullptr;          // Where the next field goes.
  QLineEdit* name_ = nullptr;
  QLabel* other_problems_ = nullptr;
  std::vector<Listening> listening_;
};

}  // namespace bennu::designer
