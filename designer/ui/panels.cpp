#include "designer/ui/panels.hpp"

#include <QFontDatabase>
#include <QKeyEvent>
#include <QPainter>
#include <QRegularExpression>
#include <QScopedValueRollback>
#include <QSyntaxHighlighter>

#include "designer/model/document.hpp"
#include "designer/model/rewrite.hpp"
#include "designer/model/words.hpp"
#include "designer/ui/painting.hpp"
#include "designer/ui/widgets.hpp"

namespace bennu::designer {
namespace {

// Qt takes seconds to lay out more.
constexpr qsizetype kLongestLine = 20'000;
constexpr qsizetype kMostLines = 30'000;

class Highlighter final : public QSyntaxHighlighter {
 public:
  explicit Highlighter(QTextDocument* text) : QSyntaxHighlighter(text) {}

 protected:
  void highlightBlock(const QString& line) override {
    static const QRegularExpression kParts(R"(("(?:[^"\\]|\\.)*+"|'[^']*+')|((?<!\S)#.*)|([\w.<-]++(?=:(?:\s|$))))");
    const QList<QColor> colours = {colour_of(Family::kSensor), theme().muted, theme().accent};
    for (const QRegularExpressionMatch& match : kParts.globalMatch(line.left(400))) {
      setFormat(static_cast<int>(match.capturedStart()), static_cast<int>(match.capturedLength()),
                colours[match.lastCapturedIndex() - 1]);
    }
  }

 private:
  Listening theme_ = theme_changed().listen([this] { rehighlight(); });
};

// Of two lists of lines: how many are the same at the start, and at the end. At least one of each list is left.
std::pair<qsizetype, qsizetype> common_ends(const QStringList& one, const QStringList& other) {
  const qsizetype most = std::min(one.size(), other.size()) - 1;
  qsizetype head = 0;
  qsizetype tail = 0;
  while (head < most && one[head] == other[head]) ++head;
  while (head + tail < most && one[one.size() - 1 - tail] == other[other.size() - 1 - tail]) ++tail;
  return {head, tail};
}

}  // namespace

ProblemList::ProblemList(Document& document) : document_(document) {
  setObjectName("problems");
  setWordWrap(true);
  setHorizontalScrollBarPolicy(Qt::ScrollBarAlwaysOff);
  setIconSize({14, 14});
  const auto choose = [this](const QListWidgetItem* item) {
    const auto index = static_cast<std::size_t>(row(item));
    if (index < problems_.size()) chosen(Problem(problems_[index]));
  };
  connect(this, &QListWidget::itemClicked, this, choose);
  connect(this, &QListWidget::itemActivated, this, choose);
  listening_ = {document.checked.listen([this] { fill(); }), document.opened.listen([this] { clear(); })};
}

void ProblemList::fill() {
  const LoadedProcess& process = document_.last_check().process;
  clear();
  problems_.clear();
  const auto add = [&](const std::vector<Problem>& problems, Tone tone) {
    for (const Problem& problem : problems) {
      std::string where = problem.op;
      if (where.empty() && problem.line > 0) where = "line " + std::to_string(problem.line);
      addItem(new QListWidgetItem(icon(tone),
                                  qt((where.empty() ? "" : where + " – ") + problem_words(problem, true)).left(1000)));
      problems_.push_back(problem);
    }
  };
  add(process.errors, Tone::kBad);
  add(process.warnings, Tone::kWarning);
  if (problems_.empty()) addItem(new QListWidgetItem(icon(Tone::kGood), "No problems. It is ready to run."));
}

TextView::TextView(Document& document) : document_(document), lines_({""}) {
  setObjectName("text");
  setAccessibleName("The file's text");
  setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
  setLineWrapMode(NoWrap);
  setUndoRedoEnabled(false);
  new Highlighter(QPlainTextEdit::document());
  setViewportMargins(fontMetrics().horizontalAdvance("00000") + 6, 0, 0, 0);
  connect(this, &QPlainTextEdit::updateRequest, this, [this] { QWidget::update(0, 0, viewport()->x(), height()); });
  connect(QPlainTextEdit::document(), &QTextDocument::contentsChange, this, [this] {
    // After the text's own layout has caught up.
    if (!busy_) QMetaObject::invokeMethod(this, [this] { write_document(); }, Qt::QueuedConnection);
  });
  listening_ = {document.changed.listen([this] { follow_document(); }),
                document.checked.listen([this] { mark_lines(); })};
}

void TextView::show_line(std::uint32_t line) {
  const QTextBlock block = document()->findBlockByNumber(static_cast<int>(line) - 1);
  if (!block.isValid()) return;
  setTextCursor(QTextCursor(block));
  centerCursor();
}

// Only the lines that differ are replaced, in either direction, so the cursor stays, and so do the others' bytes.
void TextView::follow_document() {
  if (busy_ || !isVisible()) return;
  const QScopedValueRollback<bool> busy(busy_, true);
  QString text = qt(document_.text()).replace("\r\n", "\n").replace('\r', '\n');
  if (text.startsWith(QChar::ByteOrderMark)) text.remove(0, 1);
  QStringList lines = text.replace(QChar::ParagraphSeparator, QChar::ReplacementCharacter).split('\n');
  setReadOnly(lines.size() > kMostLines ||
              std::ranges::any_of(lines, [](const QString& line) { return line.size() > kLongestLine; }));
  if (isReadOnly()) lines = {"This file has too many or too long lines to be shown here."};
  const QStringList shown = document()->toRawText().split(QChar::ParagraphSeparator);
  lines_ = lines;
  if (lines == shown) return;
  const auto [head, tail] = common_ends(shown, lines);
  QTextCursor cursor(document()->findBlockByNumber(static_cast<int>(head)));
  const QTextBlock last = document()->findBlockByNumber(static_cast<int>(shown.size() - tail - 1));
  cursor.setPosition(last.position() + last.length() - 1, QTextCursor::KeepAnchor);
  cursor.insertText(lines.mid(head, lines.size() - head - tail).join('\n'));
  if (head == 0 && tail == 0) moveCursor(QTextCursor::Start);
}

void TextView::write_document() {
  const QStringList lines = document()->toRawText().split(QChar::ParagraphSeparator);
  if (lines == lines_ || isReadOnly()) return;
  const auto [head, tail] = common_ends(lines_, lines);
  const std::string changed = lines.mid(head, lines.size() - head - tail).join('\n').toStdString();
  try {
    const QScopedValueRollback<bool> busy(busy_, true);
    document_.replace_text("typing",
                           replace_lines(document_.text(), static_cast<std::size_t>(head),
                                         static_cast<std::size_t>(lines_.size() - tail), changed),
                           "line " + std::to_string(textCursor().blockNumber()));
    lines_ = lines;
  } catch (const Error& error) {
    refused(error.what());
    follow_document();
  }
}

void TextView::mark_lines() {
  QList<QTextEdit::ExtraSelection> marks;
  for (const Problem& problem : document_.last_check().process.errors) {
    const QTextBlock block = document()->findBlockByNumber(static_cast<int>(problem.line) - 1);
    if (!block.isValid()) continue;
    QTextEdit::ExtraSelection& mark = marks.emplace_back();
    mark.cursor = QTextCursor(block);
    mark.cursor.movePosition(QTextCursor::EndOfBlock, QTextCursor::KeepAnchor);
    mark.format.setUnderlineStyle(QTextCharFormat::WaveUnderline);
    mark.format.setUnderlineColor(theme().bad);
    mark.format.setBackground(mixed(theme().surface, theme().bad, 0.1));
  }
  setExtraSelections(marks);
}

void TextView::paint_line_numbers() {
  QPainter painter(this);
  painter.fillRect(0, 0, viewport()->x(), height(), theme().window);
  painter.setPen(theme().muted);
  for (QTextBlock block = firstVisibleBlock(); block.isValid(); block = block.next()) {
    const QRectF line = blockBoundingGeometry(block).translated(contentOffset());
    if (line.top() > height()) break;
    painter.drawText(QRectF(0, line.top(), viewport()->x() - 6, line.height()), Qt::AlignRight,
                     QString::number(block.blockNumber() + 1));
  }
}

bool TextView::event(QEvent* event) {
  if (is_undo_shortcut(*event)) return true;
  const bool handled = QPlainTextEdit::event(event);
  if (event->type() == QEvent::Paint) paint_line_numbers();
  if (event->type() == QEvent::Show) {
    follow_document();
    mark_lines();
  }
  return handled;
}

// YAML is indented with spaces.
void TextView::keyPressEvent(QKeyEvent* event) {
  if (!isReadOnly() && event->key() == Qt::Key_Tab) {
    insertPlainText("  ");
  } else if (!isReadOnly() && event->key() == Qt::Key_Return) {
    const QString line = textCursor().block().text().left(textCursor().positionInBlock());
    insertPlainText("\n" + line.left(line.indexOf(QRegularExpression("[^ ]|$"))));
  } else {
    QPlainTextEdit::keyPressEvent(event);
  }
  write_document();
}

}  // namespace bennu::designer
