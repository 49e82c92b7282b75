#include "designer/ui/inspector.hpp"

#include <QApplication>
#include <QBoxLayout>
#include <QComboBox>
#include <QLineEdit>
#include <QPainter>
#include <QScrollBar>
#include <utility>

#include "designer/model/document.hpp"
#include "designer/model/rewrite.hpp"
#include "designer/model/words.hpp"
#include "designer/ui/board.hpp"
#include "designer/ui/widgets.hpp"
#include "processes/rules.hpp"
#include "processes/workflow_steps.hpp"

namespace bennu::designer {
namespace {

using Kind = Yaml::Kind;

constexpr std::size_t kMostFields = 100;  // Of the parameters, and of a box's unknown keys.

QVBoxLayout* column_in(QWidget* widget, int margin) {
  auto* column = new QVBoxLayout(widget);
  column->setContentsMargins(margin, margin / 2, margin, margin);
  column->setSpacing(11);
  return column;
}

// Empty if it has none.
std::string action_in(const Yaml& tree, const Path& step) {
  for (const Yaml& entry : items_at(tree, step)) {
    if (std::ranges::count(action_names(), entry.key) > 0) return entry.key;
  }
  return "";
}

// An empty action takes the step itself away, as is wanted for an `undo`.
void set_action(Yaml& tree, const Path& step, const std::string& action) {
  const std::string old = action_in(tree, step);
  if (action.empty()) {
    erase(tree, step);
  } else if (old.empty()) {
    put(tree, step / action, {});
  } else if (old != action) {
    *at(tree, step / old) = {.key = action};
  }
}

FieldSpec description_of(const Path& owner) {
  return {.path = owner / "description", .key = "description", .caption = "description", .shape = FieldShape::kLines};
}

}  // namespace

Inspector::Inspector(Document& document, Board& board) : document_(document), board_(board) {
  setObjectName("form");
  setWidgetResizable(true);
  setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  setMinimumWidth(270);
  setFocusPolicy(Qt::NoFocus);
  const auto start_anew = [this] {
    open_sections_.clear();
    rebuild();
    verticalScrollBar()->setValue(0);
  };
  listening_ = {board.selection_changed.listen(start_anew), document.opened.listen(start_anew),
                theme_changed().listen([this] { rebuild(); }), document.changed.listen([this] { follow_document(); }),
                document.checked.listen([this] { show_problems(); })};
  rebuild();
}

std::string Inspector::outline() const {
  const Yaml& tree = document_.tree();
  const designer::Box* box = document_.drawing().find(box_);
  std::string outline = box != nullptr ? box->type : "";
  if (box == nullptr) {
    for (const Yaml& param : items_at(tree, {"params"})) outline += param.key + "\n";
    return outline;
  }
  for (std::size_t index = 0; index < items_at(tree, box->path / "steps").size(); ++index) {
    const Path step = box->path / "steps" / std::to_string(index);
    outline += "\n" + action_in(tree, step) + " " + action_in(tree, step / "undo");
  }
  return outline;
}

std::string Inspector::content() const {
  const designer::Box* box = document_.drawing().find(box_);
  std::string content = document_.syntax_error() ? "!" : "";
  for (const Path& path : {Path{"name"}, Path{"description"}, Path{"params"}, Path{"reliability"},
                           box != nullptr ? box->path : Path{"layout", "notes"}}) {
    const Yaml* value = at(document_.tree(), path);
    content += (value != nullptr ? write_flow(*value) : "") + "\n";
  }
  return content;
}

// A change from elsewhere may have given a value any shape, so only those made in the form leave its fields standing.
void Inspector::follow_document() {
  const QWidget* focus = window()->focusWidget();
  const std::string before = std::exchange(content_, content());
  if (before == content_) return;
  if (outline() != outline_ || focus == nullptr || !isAncestorOf(focus)) return rebuild();
  for (Field* field : fields_) field->refresh();
}

void Inspector::rebuild() {
  const int scrolled = verticalScrollBar()->value();
  const Selection& selection = board_.selection();
  const designer::Box* box =
      selection.size() == 1 && !selection.boxes.empty() ? document_.drawing().find(*selection.boxes.begin()) : nullptr;
  box_ = box != nullptr ? box->name : "";
  outline_ = outline();
  content_ = content();
  fields_.clear();
  if (name_ != nullptr) name_->setModified(false);
  name_ = nullptr;
  if (isAncestorOf(window()->focusWidget())) board_.setFocus();
  // One of its buttons may be what has led here.
  if (QWidget* old = takeWidget()) old->deleteLater();

  auto* form = new QWidget;
  column_ = column_in(form, 12);
  other_problems_ = label("", "problem");
  if (box != nullptr) {
    add_box(*box);
  } else if (selection.size() == 1 && !selection.notes.empty()) {
    column_->addWidget(label("Note", "heading"));
    add({.path = {"layout", "notes", std::to_string(*selection.notes.begin()), "text"},
         .key = "text",
         .caption = "text",
         .shape = FieldShape::kLines});
  } else {
    add_process();
  }
  if (other_problems_->parent() == nullptr) column_->addWidget(other_problems_);
  column_->addStretch(1);
  form->setEnabled(!document_.syntax_error());
  setWidget(form);
  show_problems();
  verticalScrollBar()->setValue(scrolled);
}

// Keys are paths, as in "step 2, webhook, url" or "compute.mean".
Field* Inspector::field_of(const std::string& key) const {
  Field* best = nullptr;
  for (Field* field : fields_) {
    const std::string& own = field->spec().key;
    const bool fits = key == own || key.starts_with(own + ".") || key.starts_with(own + ",");
    if (fits && (best == nullptr || own.size() > best->spec().key.size())) best = field;
  }
  return best;
}

void Inspector::show_problems() {
  std::map<Field*, QStringList> texts;
  for (const Problem& problem : document_.last_check().process.errors) {
    // Also below each parameter that the setting at fault uses.
    const designer::Box* box = document_.drawing().find(problem.op);
    const Yaml* setting = box != nullptr ? at(document_.tree(), box->path / "with" / problem.key) : nullptr;
    for (Field* field : fields_) {
      const Path& path = field->spec().path;
      if (setting != nullptr && path.front() == "params" && mentions(*setting, "${" + path.back() + "}")) {
        texts[field] << qt(problem_words(problem, false));
      }
    }
    if (problem.op != box_) continue;
    Field* field = field_of(problem.key);
    texts[field] << qt(problem_words(problem, field == nullptr || field->spec().key != problem.key));
  }
  for (Field* field : fields_) {
    texts[field].removeDuplicates();
    field->show_problem(texts[field].join('\n'));
  }
  other_problems_->setText(texts[nullptr].join('\n'));
  other_problems_->setVisible(!box_.empty() && !texts[nullptr].empty());
}

void Inspector::focus_on(const std::string& key) {
  Field* field = key.empty() && !fields_.empty() ? fields_.front() : field_of(key);
  if (field == nullptr) return;
  for (QWidget* part = field; part != this; part = part->parentWidget()) {
    if (auto* fold = part->property("fold").value<QToolButton*>()) fold->setChecked(true);
  }
  QApplication::sendPostedEvents(nullptr, QEvent::LayoutRequest);
  field->take_focus();
  ensureWidgetVisible(field);
}

void Inspector::focus_on_name() {
  if (name_ == nullptr) return;
  name_->setFocus(Qt::TabFocusReason);
  ensureWidgetVisible(name_);
}

void Inspector::edit(const std::string& what, const std::function<void(Yaml&)>& change) {
  try {
    document_.edit(what, change);
  } catch (const Error& error) {
    board_.refused(error.what());
  }
}

void Inspector::add(FieldSpec spec) {
  column_->addWidget(fields_.emplace_back(new Field(document_, box_, std::move(spec))));
}

void Inspector::add_all(const std::vector<ParamSpec>& params, const Path& parent, const std::string& key_above) {
  for (const ParamSpec& param : params) {
    FieldSpec spec = field_for(with_help(param), parent);
    spec.key = key_above + spec.key;
    if (spec.key == "needs") spec.kind = ParamKind::kText;  // A list of tags, not of columns.
    add(std::move(spec));
  }
}

void Inspector::add_section(const QString& title, Start start, const std::function<void()>& fill) {
  auto* fold = new QToolButton;
  auto* body = new QWidget;
  fold->setObjectName("section");
  fold->setText(title);
  fold->setCheckable(true);
  fold->setIconSize({14, 14});
  fold->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
  fold->setSizePolicy(QSizePolicy::Expanding, QSizePolicy::Fixed);
  body->setProperty("fold", QVariant::fromValue(fold));
  column_->addWidget(fold);
  column_->addWidget(body);

  const auto first = static_cast<std::ptrdiff_t>(fields_.size());
  const QString id = title + QString::number(first);
  QVBoxLayout* outer = std::exchange(column_, column_in(body, 0));
  fill();
  column_ = outer;
  const bool open = start == Start::kOpenIfSet && std::any_of(fields_.begin() + first, fields_.end(),
                                                              [](const Field* field) { return field->is_set(); });
  const auto show = [fold, body](bool shown) {
    fold->setIcon(icon(shown ? Icon::kUp : Icon::kDown));
    body->setVisible(shown);
  };
  fold->setChecked(open_sections_.contains(id) ? open_sections_[id] : open);
  show(fold->isChecked());
  connect(fold, &QToolButton::toggled, this, [this, id, show](bool shown) { show(open_sections_[id] = shown); });
}

void Inspector::add_parameter(const Yaml& param) {
  const ParamSpec* use = declaration_of_use(document_.tree(), document_.drawing(), param.key);
  FieldSpec spec = use != nullptr ? field_for(*use, {}) : FieldSpec();
  spec.path = {"params", param.key};
  spec.caption = param.key;
  spec.key = box_.empty() ? param.key : "${" + param.key + "}";
  if (spec.shape != FieldShape::kChoice) spec.shape = FieldShape::kLine;
  if (const std::string comment = comment_on(document_.text(), param.line); !comment.empty()) spec.help = comment;
  spec.null_when_empty = true;
  add(std::move(spec));
}

// Those that are only a part of a setting, as in "temp > ${limit}", and so have no field yet.
void Inspector::add_parameters_in(const designer::Box& box) {
  const Yaml* entry = at(document_.tree(), box.path);
  std::vector<const Yaml*> used;
  for (const Yaml& param : items_at(document_.tree(), {"params"})) {
    if (entry == nullptr || used.size() == kMostFields || !mentions(*entry, "${" + param.key + "}")) continue;
    if (std::ranges::count(fields_, param.key, &Field::parameter) == 0) used.push_back(&param);
  }
  if (used.empty()) return;
  add_section("Parameters that it uses", Start::kOpenIfSet, [&] {
    for (const Yaml* param : used) add_parameter(*param);
  });
}

void Inspector::add_process() {
  column_->addWidget(label("The whole process", "heading"));
  const std::vector<Yaml>& params = items_at(document_.tree(), {"params"});
  if (params.empty()) column_->addWidget(label("Select a box to see its own settings.", "muted"));
  for (const Yaml& param : params) {
    if (fields_.size() == kMostFields) {
      column_->addWidget(label("The other parameters are in the text view.", "muted"));
      break;
    }
    add_parameter(param);
  }
  auto* fresh = new QLineEdit;
  fresh->setObjectName("new parameter");
  fresh->setPlaceholderText("Add a parameter: its name, then Enter");
  column_->addWidget(fresh);
  connect(fresh, &QLineEdit::returnPressed, this, [this, fresh] {
    const std::string name = fresh->text().trimmed().toStdString();
    edit("add a parameter", [&](Yaml& tree) {
      check_name(name);
      if (at(tree, {"params", name}) == nullptr) put(tree, {"params", name}, {});
    });
    focus_on(name);
  });
  add_section("Name and description", Start::kOpenIfSet, [&] {
    add({.path = {"name"}, .key = "name", .caption = "name", .hint = "that of the file"});
    add(description_of({}));
  });
  add_reliability({});
}

void Inspector::add_heading(const designer::Box& box) {
  QPixmap tile(QSize(36, 36) * devicePixelRatio());
  tile.setDevicePixelRatio(devicePixelRatio());
  tile.fill(Qt::transparent);
  if (QPainter painter(&tile); painter.isActive()) paint_family(painter, QRectF(0, 0, 36, 36), box.family);
  auto* picture = new QLabel;
  picture->setPixmap(tile);
  auto* name = name_ = new QLineEdit(qt(box.name));
  name->setObjectName("name");
  name->setAccessibleName("Name");
  connect(name, &QLineEdit::editingFinished, this, [this, name, old_name = box.name] {
    if (!name->isModified()) return;
    name->setModified(false);
    const std::string new_name = name->text().trimmed().toStdString();
    edit("rename", [&](Yaml& tree) { rename_box(tree, document_.drawing(), old_name, new_name); });
    name->setText(qt(old_name));
    if (document_.drawing().find(old_name) == nullptr) board_.show_box(new_name);
  });
  auto* row = new QHBoxLayout;
  row->addWidget(picture);
  row->addWidget(name, 1);
  column_->addLayout(row);
  std::string help = box.type + ": no such type is known here. Its settings are kept as they are.";
  if (box.spec != nullptr) help = box.type + ": " + std::string(box.spec->help);
  if (box.family == Family::kWorkflow) help = kWorkflowHelp;
  column_->addWidget(label(qt(help).remove('`'), "muted"));
  column_->addWidget(other_problems_);
}

void Inspector::add_settings(const designer::Box& box) {
  const std::vector<ParamSpec> declared = box.spec != nullptr ? box.spec->params : std::vector<ParamSpec>();
  for (const ParamSpec& param : declared) add(field_for(param, box.path / "with"));
  for (const Yaml& entry : items_at(document_.tree(), box.path / "with")) {
    if (std::ranges::count(declared, entry.key, &ParamSpec::name) > 0 || fields_.size() >= kMostFields) continue;
    add({.path = box.path / "with" / entry.key, .key = entry.key, .caption = entry.key});
  }
}

void Inspector::add_box(const designer::Box& box) {
  const bool is_workflow = box.family == Family::kWorkflow;
  add_heading(box);
  is_workflow ? add_steps(box) : add_settings(box);
  add_parameters_in(box);
  add_section("Placement", Start::kOpenIfSet, [&] { add_all(placement_keys(is_workflow), box.path); });
  if (!is_workflow)
    add_section("Failure branches and storage", Start::kOpenIfSet, [&] { add_all(branch_keys(), box.path); });
  add_reliability(box.path);
  add_section("Wiring and description", Start::kFolded, [&] {
    for (const char* key : {"from", "on_failure"}) {
      if (key != std::string_view("from") && !is_workflow) continue;
      add({.path = box.path / key,
           .key = key,
           .caption = key,
           .help = "As in a process file: a, [a, b.late] or {left: a, right: b}.",
           .shape = FieldShape::kYaml});
    }
    add(description_of(box.path));
  });
}

void Inspector::add_reliability(const Path& owner) {
  add_section("Reliability", Start::kOpenIfSet, [&] {
    for (const ParamSpec& key : reliability_keys()) {
      FieldSpec spec = field_for(with_help(key), owner / "reliability");
      const std::string inherited = owner.empty() ? "" : text_at(document_.tree(), {"reliability", spec.key});
      if (!inherited.empty()) spec.hint = inherited;
      add(std::move(spec));
    }
  });
}

void Inspector::add_steps(const designer::Box& box) {
  add_all(workflow_keys(), box.path);
  const Path steps = box.path / "steps";
  const std::size_t count = items_at(document_.tree(), steps).size();
  for (std::size_t index = 0; index < std::min(count, kMaxSteps); ++index) add_step(steps, index);
  auto* more = icon_button(Icon::kAdd, "Add a step", [this, steps] {
    edit("add a step", [&](Yaml& tree) {
      Yaml list{.kind = Kind::kList, .items = items_at(tree, steps)};
      list.items.push_back(map_of({{"wait", scalar("1s")}}));
      put(tree, steps, std::move(list));
    });
  });
  more->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
  more->setEnabled(count < kMaxSteps);
  column_->addWidget(more, 0, Qt::AlignLeft);
}

void Inspector::add_step(const Path& steps, std::size_t index) {
  const Path step = steps / std::to_string(index);
  const std::string key = step_key(index);
  auto* card = new QFrame;
  card->setObjectName("card");
  column_->addWidget(card);
  QVBoxLayout* outer = std::exchange(column_, column_in(card, 10));

  auto* head = new QHBoxLayout;
  head->setSpacing(0);
  head->addWidget(label(QString("Step %1").arg(index + 1), "heading"), 1);
  const auto add_mover = [&](Icon which, const char* name, std::size_t to) {
    auto* button = icon_button(which, name, [this, steps, index, to] {
      edit("move a step",
           [&](Yaml& tree) { std::swap(at(tree, steps)->items.at(index), at(tree, steps)->items.at(to)); });
      rebuild();
    });
    button->setEnabled(to < items_at(document_.tree(), steps).size());
    head->addWidget(button);
  };
  add_mover(Icon::kUp, "Earlier", index - 1);
  add_mover(Icon::kDown, "Later", index + 1);
  head->addWidget(icon_button(Icon::kRemove, "Remove the step",
                              [this, step] { edit("remove a step", [&](Yaml& tree) { erase(tree, step); }); }));
  column_->addLayout(head);

  add_action(step, key, false);
  add_section("Conditions, retries and undo", Start::kOpenIfSet, [&] {
    add_all(step_keys(), step, key + ", ");
    column_->addWidget(label("undo, if this or a later step fails"));
    add_action(step / "undo", key + ", undo", true);
    if (!action_in(document_.tree(), step / "undo").empty()) add_all(undo_keys(), step / "undo", key + ", undo, ");
  });
  column_ = outer;
}

void Inspector::add_action(const Path& step, const std::string& key, bool may_be_none) {
  const std::string action = action_in(document_.tree(), step);
  auto* choice = new QComboBox;
  choice->setObjectName("action of " + qt(key));
  choice->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
  if (may_be_none) choice->addItem("(nothing)", "");
  for (const std::string& name : action_names()) choice->addItem(qt(name + ": " + action_help(name)), qt(name));
  choice->setCurrentIndex(choice->findData(qt(action)));
  ignore_wheel(*choice);
  column_->addWidget(choice);
  connect(choice, &QComboBox::activated, this, [this, choice, step] {
    edit("change an action",
         [&](Yaml& tree) { set_action(tree, step, choice->currentData().toString().toStdString()); });
  });
  if (action.empty()) return;

  const Path path = step / action;
  const std::string action_key = key_below(key, action);
  const auto kind = static_cast<ActionKind>(std::ranges::find(action_names(), action) - action_names().begin());
  if (kind == ActionKind::kRun || kind == ActionKind::kEmit) {
    const bool runs = kind == ActionKind::kRun;
    add({.path = path,
         .key = action_key,
         .caption = runs ? "the program and its arguments" : "columns",
         .help = runs ? "{{column}} puts in a value of the row." : "",
         .kind = runs ? ParamKind::kText : ParamKind::kExpressions,
         .shape = runs ? FieldShape::kRows : FieldShape::kPairs,
         .null_when_empty = true});
    return;
  }
  const std::vector<ParamSpec>& keys = action_keys(kind);
  std::string short_key(keys.front().name);
  if (kind == ActionKind::kStart && text_at(document_.tree(), path).find('.') != std::string::npos) short_key = "file";
  const auto add_keys = [&](bool secure) {
    for (const ParamSpec& param : keys) {
      if (secure != (param.name.ends_with("_file") || param.name.ends_with("_env") || param.name == "username"))
        continue;
      FieldSpec spec = field_for(with_help(param), path);
      spec.key = spec.key == short_key ? action_key : key_below(action_key, spec.key);
      spec.short_key = short_key;
      add(std::move(spec));
    }
  };
  add_keys(false);
  if (kind == ActionKind::kWebhook || kind == ActionKind::kPublish)
    add_section("Credentials", Start::kOpenIfSet, [&] { add_keys(true); });
}

}  // namespace bennu::designer
