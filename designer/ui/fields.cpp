#include "designer/ui/fields.hpp"

#include <QAbstractItemView>
#include <QBoxLayout>
#include <QComboBox>
#include <QCompleter>
#include <QDir>
#include <QFileDialog>
#include <QGridLayout>
#include <QKeyEvent>
#include <QLineEdit>
#include <QPlainTextEdit>
#include <QScopedValueRollback>
#include <QStringListModel>
#include <climits>

#include "designer/model/document.hpp"
#include "designer/model/rewrite.hpp"
#include "designer/model/words.hpp"
#include "designer/ui/widgets.hpp"

namespace bennu::designer {

using Kind = Yaml::Kind;

class Field::Editor : public QWidget {
 public:
  virtual void display(const Yaml* value) = 0;
  // Nothing while it is empty. Throws an Error for what cannot be written.
  virtual std::optional<Yaml> value() const = 0;

  std::function<void()> edited;
  std::function<void()> finished;
  std::function<Names(bool expression)> columns;
};

namespace {

constexpr std::size_t kMostRows = 100;

// Offers columns, and in an expression functions too, for the word at the cursor. Ctrl+Space offers them all.
class Line final : public QLineEdit {
 public:
  Line(Field::Editor& editor, ParamKind kind) : editor_(editor), kind_(kind) {
    setMaxLength(INT_MAX);
    setMinimumWidth(40);
    connect(this, &QLineEdit::textEdited, this, [this] { editor_.edited(); });
    connect(this, &QLineEdit::editingFinished, this, [this] { editor_.finished(); });
    if (kind != ParamKind::kColumn && kind != ParamKind::kColumns && !is_expression()) return;
    completer_ = new QCompleter(new QStringListModel(this), this);
    completer_->setWidget(this);
    completer_->popup()->setObjectName("offers");
    completer_->setCaseSensitivity(Qt::CaseInsensitive);
    connect(completer_, qOverload<const QString&>(&QCompleter::activated), this, [this](const QString& word) {
      setSelection(word_start(), cursorPosition() - word_start());
      insert(word);
    });
    connect(addAction(icon(Icon::kDown), TrailingPosition), &QAction::triggered, this, [this] { offer(true); });
    actions().front()->setToolTip("Columns (Ctrl+Space)");
  }

  void display(const QString& words) {
    if (words == text()) return;
    setText(words);
    if (!hasFocus()) setCursorPosition(0);
  }

 protected:
  bool event(QEvent* event) override { return is_undo_shortcut(*event) || QLineEdit::event(event); }

  void keyPressEvent(QKeyEvent* event) override {
    if (completer_ == nullptr) return QLineEdit::keyPressEvent(event);
    const int key = event->key();
    const bool is_for_list =
        key == Qt::Key_Return || key == Qt::Key_Enter || key == Qt::Key_Tab || key == Qt::Key_Escape;
    if (is_for_list && completer_->popup()->isVisible()) return event->ignore();
    if (key == Qt::Key_Space && event->modifiers().testFlag(Qt::ControlModifier)) return offer(true);
    const QString before = text();
    QLineEdit::keyPressEvent(event);
    if (text() != before || completer_->popup()->isVisible()) offer(false);
  }

 private:
  bool is_expression() const { return kind_ == ParamKind::kExpression || kind_ == ParamKind::kExpressions; }

  int word_start() const {
    int start = cursorPosition();
    while (start > 0 && (text()[start - 1].isLetterOrNumber() || text()[start - 1] == '_')) --start;
    return start;
  }

  void offer(bool asked) {
    const QString word = text().mid(word_start(), cursorPosition() - word_start());
    const bool in_quotes = text().left(cursorPosition()).count('\'') % 2 == 1;
    QStringList words;
    for (const std::string& column : editor_.columns(is_expression())) words << qt(column);
    if (is_expression() && !word.isEmpty()) {
      for (const std::string& function : function_names()) words << qt(function) + "(";
    }
    if (!asked && (word.isEmpty() || in_quotes || words.contains(word) || word == "and" || word == "or")) {
      return completer_->popup()->hide();
    }
    setFocus();
    static_cast<QStringListModel*>(completer_->model())->setStringList(words);
    completer_->setCompletionPrefix(word);
    completer_->complete();
    completer_->popup()->setCurrentIndex(completer_->completionModel()->index(0, 0));
  }

  Field::Editor& editor_;
  ParamKind kind_;
  QCompleter* completer_ = nullptr;
};

template <class Layout>
Layout* tight(QWidget* parent = nullptr) {
  auto* layout = new Layout(parent);
  layout->setContentsMargins(0, 0, 0, 0);
  layout->setSpacing(4);
  return layout;
}

class LineEditor final : public Field::Editor {
 public:
  LineEditor(const FieldSpec& spec, const Document& document) : shape_(spec.shape), line_(new Line(*this, spec.kind)) {
    auto* row = tight<QHBoxLayout>(this);
    row->addWidget(line_);
    line_->setPlaceholderText(qt(spec.hint));
    setFocusProxy(line_);
    if (!spec.unit.empty()) row->addWidget(new QLabel(qt(spec.unit)));
    if (spec.kind != ParamKind::kPath) return;
    connect(line_->addAction(icon(Icon::kOpen), QLineEdit::TrailingPosition), &QAction::triggered, this,
            [this, &document] {
              const QDir folder = QFileInfo(qt(document.path_or_untitled())).dir();
              auto* dialog = new QFileDialog(this, "Choose a file", folder.path());
              dialog->setAttribute(Qt::WA_DeleteOnClose);
              connect(dialog, &QFileDialog::fileSelected, this, [this, folder, &document](const QString& file) {
                const QString relative = folder.relativeFilePath(file);
                line_->setText(document.path().empty() || relative.startsWith("..") ? file : relative);
                edited();
              });
              dialog->open();
            });
  }

  void display(const Yaml* value) override {
    if (value == nullptr) return line_->display("");
    if (shape_ == FieldShape::kYaml) return line_->display(qt(write_flow(*value)));
    line_->display(qt(shape_ == FieldShape::kCommas ? with_commas(texts_at(*value, {})) : value->text));
  }

  std::optional<Yaml> value() const override {
    const std::string text = line_->text().toStdString();
    if (text.empty()) return std::nullopt;
    if (shape_ == FieldShape::kYaml) return parse_yaml(text, "");
    return shape_ == FieldShape::kCommas ? list_of(between_commas(text)) : scalar(text);
  }

 private:
  FieldShape shape_;
  Line* line_;
};

class TextEditor final : public Field::Editor {
 public:
  explicit TextEditor(const FieldSpec& spec) {
    tight<QHBoxLayout>(this)->addWidget(text_);
    text_->setObjectName("field");
    setFixedHeight(84);
    text_->setTabChangesFocus(true);
    text_->setUndoRedoEnabled(false);
    text_->setPlaceholderText(qt(spec.hint));
    text_->installEventFilter(this);
    setFocusProxy(text_);
    connect(text_, &QPlainTextEdit::textChanged, this, [this] { edited(); });
  }

  void display(const Yaml* value) override {
    const QSignalBlocker quiet(text_);
    const QString words = value != nullptr ? qt(value->text) : "";
    if (words != text_->toPlainText()) text_->setPlainText(words);
  }

  std::optional<Yaml> value() const override {
    const std::string text = text_->toPlainText().toStdString();
    return text.empty() ? std::nullopt : std::optional(scalar(text));
  }

 protected:
  bool eventFilter(QObject* /*watched*/, QEvent* event) override {
    if (event->type() == QEvent::FocusOut) finished();
    return is_undo_shortcut(*event);
  }

 private:
  QPlainTextEdit* text_ = new QPlainTextEdit;
};

class WheelFilter final : public QObject {
 public:
  using QObject::QObject;

  bool eventFilter(QObject* /*watched*/, QEvent* event) override {
    if (event->type() == QEvent::Wheel) event->ignore();
    return event->type() == QEvent::Wheel;
  }
};

class ChoiceEditor final : public Field::Editor {
 public:
  explicit ChoiceEditor(const FieldSpec& spec) {
    tight<QHBoxLayout>(this)->addWidget(choice_);
    choice_->addItem(spec.hint.empty() || spec.hint == "required" ? "(not set)" : qt(spec.hint) + " (default)");
    for (const std::string& choice : spec.choices) choice_->addItem(qt(choice));
    choice_->setSizeAdjustPolicy(QComboBox::AdjustToMinimumContentsLengthWithIcon);
    ignore_wheel(*choice_);
    setFocusProxy(choice_);
    connect(choice_, &QComboBox::activated, this, [this] {
      edited();
      finished();
    });
  }

  void display(const Yaml* value) override {
    if (value != nullptr && choice_->findText(qt(value->text)) < 0) choice_->addItem(qt(value->text));
    choice_->setCurrentIndex(value != nullptr ? choice_->findText(qt(value->text)) : 0);
  }

  std::optional<Yaml> value() const override {
    return choice_->currentIndex() == 0 ? std::nullopt : std::optional(scalar(choice_->currentText().toStdString()));
  }

 private:
  QComboBox* choice_ = new QComboBox;
};

class RowsEditor final : public Field::Editor {
 public:
  explicit RowsEditor(const FieldSpec& spec) : has_keys_(spec.shape == FieldShape::kPairs), kind_(spec.kind) {
    auto* add = icon_button(Icon::kAdd, "Add", [this] { add_row({}).front()->setFocus(); });
    add->setToolButtonStyle(Qt::ToolButtonTextBesideIcon);
    layout_->addWidget(add, 0, Qt::AlignLeft);
    setFocusProxy(add);
  }

  void display(const Yaml* value) override {
    Yaml wanted = value != nullptr ? *value : Yaml();
    if (wanted.kind == Kind::kScalar) wanted = list_of({wanted.text});
    if (same(wanted, this->value().value_or(Yaml()))) return;
    while (!rows_.empty()) remove_row(rows_.back().front()->parentWidget());
    for (const Yaml& item : wanted.items) add_row(item);
  }

  // A row without a name does not count yet.
  std::optional<Yaml> value() const override {
    Yaml all{.kind = has_keys_ ? Kind::kMap : Kind::kList};
    for (const std::vector<Line*>& row : rows_) {
      const std::string key = has_keys_ ? row.front()->text().trimmed().toStdString() : "";
      if (!has_keys_ || !key.empty()) all.items.emplace_back(scalar(row.back()->text().toStdString())).key = key;
    }
    return all.items.empty() ? std::nullopt : std::optional(all);
  }

 private:
  const std::vector<Line*>& add_row(const Yaml& item) {
    auto* widget = new QWidget;
    auto* grid = tight<QGridLayout>(widget);
    std::vector<Line*>& lines = rows_.emplace_back();
    const auto add_line = [&](ParamKind kind, const std::string& text, const char* hint) {
      lines.push_back(new Line(*this, kind));
      lines.back()->display(qt(text));
      lines.back()->setPlaceholderText(hint);
    };
    if (has_keys_) add_line(ParamKind::kText, item.key, "name");
    add_line(kind_, item.text, kind_ == ParamKind::kExpressions ? "expression" : "value");
    auto* remove = icon_button(Icon::kRemove, "Remove", [this, widget] {
      remove_row(widget);
      edited();
      finished();
    });
    grid->addWidget(remove, 0, 2);
    grid->addWidget(lines.front(), 0, 0, 1, 2);
    if (has_keys_) {
      // A line of its own, as it may be long.
      grid->addWidget(new QLabel(" ="), 1, 0);
      grid->addWidget(lines.back(), 1, 1, 1, 2);
      grid->setColumnStretch(1, 1);
      grid->setContentsMargins(0, 0, 0, 4);
    }
    layout_->insertWidget(layout_->count() - 1, widget);
    widget->show();
    setTabOrder(focusProxy()->previousInFocusChain(), lines.front());
    setTabOrder(lines.front(), lines.back());
    setTabOrder(lines.back(), remove);
    return lines;
  }

  void remove_row(QWidget* widget) {
    std::erase_if(rows_, [&](const std::vector<Line*>& row) { return row.front()->parentWidget() == widget; });
    widget->hide();
    widget->deleteLater();
    layout_->removeWidget(widget);
  }

  bool has_keys_;
  ParamKind kind_;
  QVBoxLayout* layout_ = tight<QVBoxLayout>(this);
  std::vector<std::vector<Line*>> rows_;
};

// What is written in another shape than its declaration's is shown as it is, so that none of it is lost.
FieldShape shape_to_show(FieldShape declared, const Yaml* value) {
  if (value == nullptr) return declared;
  const bool is_flat = std::ranges::all_of(value->items, [](const Yaml& item) { return item.kind == Kind::kScalar; });
  bool fits = value->kind == Kind::kScalar && declared != FieldShape::kPairs;
  if (value->kind == Kind::kMap) fits = declared == FieldShape::kPairs;
  if (value->kind == Kind::kList) fits = declared == FieldShape::kRows || declared == FieldShape::kCommas;
  if (!fits || !is_flat || value->items.size() > kMostRows) return FieldShape::kYaml;
  return declared == FieldShape::kLine && value->text.find('\n') != std::string::npos ? FieldShape::kLines : declared;
}

Field::Editor* make_editor(const FieldSpec& spec, const Document& document) {
  if (spec.shape == FieldShape::kLines) return new TextEditor(spec);
  if (spec.shape == FieldShape::kChoice) return new ChoiceEditor(spec);
  if (spec.shape == FieldShape::kRows || spec.shape == FieldShape::kPairs) return new RowsEditor(spec);
  return new LineEditor(spec, document);
}

Path parent_of(const Path& path) { return {path.begin(), path.end() - 1}; }

}  // namespace

bool is_undo_shortcut(const QEvent& event) {
  if (event.type() != QEvent::ShortcutOverride) return false;
  const auto& key = static_cast<const QKeyEvent&>(event);
  return key.matches(QKeySequence::Undo) || key.matches(QKeySequence::Redo);
}

void ignore_wheel(QWidget& widget) {
  widget.setFocusPolicy(Qt::StrongFocus);
  widget.installEventFilter(new WheelFilter(&widget));
}

FieldSpec field_for(const ParamSpec& param, const Path& parent) {
  const std::string name(param.name);
  FieldSpec spec{.path = parent / name,
                 .key = name,
                 .caption = name,
                 .help = std::string(param.help),
                 .hint = param.required ? "required" : std::string(param.initial),
                 .unit = std::string(param.unit),
                 .kind = param.kind,
                 .choices = Names(param.choices.begin(), param.choices.end())};
  if (param.kind == ParamKind::kFlag) spec.choices = {"true", "false"};
  if (!spec.choices.empty()) spec.shape = FieldShape::kChoice;
  if (param.kind == ParamKind::kColumns) spec.shape = FieldShape::kCommas;
  if (param.kind == ParamKind::kExpressions || param.kind == ParamKind::kTexts) spec.shape = FieldShape::kPairs;
  if (param.kind == ParamKind::kDuration && spec.hint.empty()) spec.hint = "as in 500ms, 10s or 5m";
  if (const std::string allowed = allowed_values(param); spec.choices.empty() && !allowed.empty()) {
    spec.help += (spec.help.empty() ? "(" : " (") + allowed + ")";
  }
  return spec;
}

Field::Field(Document& document, std::string box, FieldSpec spec)
    : document_(document),
      spec_(std::move(spec)),
      link_(new QToolButton),
      problem_(label("", "problem")),
      problem_row_(new QWidget) {
  setObjectName("field " + qt(spec_.key));
  spec_.shape = shape_to_show(spec_.shape, written(tree()));
  editor_ = make_editor(spec_, document);
  editor_->focusProxy()->setAccessibleName(qt(spec_.caption));
  editor_->finished = [&document] { document.end_run(); };
  editor_->edited = [this] {
    try {
      write(editor_->value());
    } catch (const Error& error) {
      show_problem("Not applied: " + qt(error.what()));
    }
  };
  editor_->columns = [&document, box = std::move(box)](bool expression) {
    const auto& known = document.last_check().columns;
    return known.contains(box) ? column_words(known.at(box), expression) : Names();
  };
  link_->setObjectName("parameter");
  link_->setCheckable(true);
  link_->setChecked(true);
  link_->setFocusPolicy(Qt::NoFocus);
  link_->setToolTip(
      "The value is that of a parameter of the process, and changes wherever that is used.\n"
      "Click to edit this box's own setting instead.");
  connect(link_, &QToolButton::clicked, this, [this] {
    document_.end_run();
    refresh();
  });

  auto* head = tight<QHBoxLayout>();
  head->addWidget(label(qt(spec_.caption)), 1);
  head->addWidget(link_);
  auto* sign = new QLabel;
  sign->setPixmap(icon(Tone::kBad).pixmap(12));
  tight<QHBoxLayout>(problem_row_)->addWidget(sign, 0, Qt::AlignTop);
  static_cast<QHBoxLayout*>(problem_row_->layout())->addWidget(problem_, 1);
  auto* column = tight<QVBoxLayout>(this);
  column->setSpacing(3);
  column->addLayout(head);
  column->addWidget(editor_);
  column->addWidget(problem_row_);
  if (!spec_.help.empty()) column->addWidget(label(qt(spec_.help).remove('`'), "help"));
  problem_row_->hide();
  refresh();
}

const Yaml& Field::tree() const { return document_.tree(); }

const Yaml* Field::written(const Yaml& tree) const {
  const Yaml* value = at(tree, spec_.path);
  const Yaml* action = at(tree, parent_of(spec_.path));
  if (spec_.path.back() == spec_.short_key && action != nullptr && action->kind == Kind::kScalar) value = action;
  return value != nullptr && value->kind != Kind::kNull ? value : nullptr;
}

void Field::store(Yaml& tree, const std::optional<Yaml>& value) const {
  const Path above = parent_of(spec_.path);
  const Yaml* action = at(tree, above);
  if (!parameter_.empty() && link_->isChecked()) {
    put(tree, {"params", parameter_}, value.value_or(Yaml()));
    return;
  }
  if (!spec_.short_key.empty() && action != nullptr && action->kind != Kind::kMap) {
    if (spec_.path.back() == spec_.short_key) {
      put(tree, above, value.value_or(Yaml()));
      return;
    }
    if (value && action->kind == Kind::kScalar) put(tree, above, map_of({{spec_.short_key, *action}}));
  }
  if (value || spec_.null_when_empty) {
    put(tree, spec_.path, value.value_or(Yaml()));
  } else {
    erase(tree, spec_.path);
  }
}

void Field::write(const std::optional<Yaml>& value) {
  const QScopedValueRollback<bool> writing(writing_, true);
  std::string run;
  for (const std::string& key : spec_.path) run += key + "\n";
  document_.edit("change " + spec_.caption, [&](Yaml& tree) { store(tree, value); }, run + parameter_);
}

void Field::refresh() {
  if (writing_) return;
  const Yaml* value = written(tree());
  const bool is_reference = value != nullptr && value->text.starts_with("${") && value->text.ends_with('}');
  const Yaml* parameter =
      is_reference ? at(tree(), {"params", value->text.substr(2, value->text.size() - 3)}) : nullptr;
  if (spec_.shape != FieldShape::kLine && spec_.shape != FieldShape::kChoice) parameter = nullptr;
  parameter_ = parameter != nullptr ? parameter->key : "";
  link_->setVisible(parameter != nullptr);
  link_->setText("${" + fontMetrics().elidedText(qt(parameter_), Qt::ElideRight, 130) + "}");
  if (parameter != nullptr && link_->isChecked()) value = parameter->kind == Kind::kNull ? nullptr : parameter;
  editor_->display(value);
}

void Field::show_problem(const QString& text) {
  problem_->setText(text);
  problem_row_->setVisible(!text.isEmpty());
}

void Field::take_focus() {
  editor_->setFocus(Qt::TabFocusReason);
  if (auto* text = findChild<QPlainTextEdit*>()) text->selectAll();
}

}  // namespace bennu::designer
