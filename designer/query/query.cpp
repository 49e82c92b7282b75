#include "designer/query/query.hpp"

#include <QBoxLayout>
#include <QDialog>
#include <QDialogButtonBox>
#include <QFontDatabase>
#include <QLabel>
#include <QMenuBar>
#include <QPlainTextEdit>
#include <QPushButton>
#include <QShortcut>
#include <filesystem>

#include "designer/model/document.hpp"
#include "designer/ui/window.hpp"
#include "processes/cql/from_boxes.hpp"
#include "processes/planner/script.hpp"

namespace bennu::designer {
namespace {

constexpr const char* kSample =
    "CREATE STREAM readings FROM FILE 'readings.csv';\n\n"
    "SELECT sensor, max(temp) AS peak\nFROM readings [RANGE 1 MINUTE SLIDE 1 MINUTE]\nWHERE temp > 80\nGROUP BY "
    "sensor;";

std::string process_of(const std::string& script, const Document& document) {
  const std::string folder = std::filesystem::path(document.path_or_untitled()).parent_path().string();
  const auto query =
      planner::plan_script(script, {.registry = &document.registry(), .folder = folder, .runs_here = true});
  return query->process_text(query->choose({}, planner::first_slots()), "query", {});
}

// Comments have become blanks byte for byte, so a position holds for the typed text too.
void select_word(QPlainTextEdit& editor, const std::string& typed, std::size_t position) {
  const std::size_t length = std::max<std::size_t>(1, relation::Cursor(typed, position).word().size());
  QTextCursor cursor = editor.textCursor();
  cursor.setPosition(static_cast<int>(qt(std::string_view(typed).substr(0, position)).size()));
  cursor.setPosition(static_cast<int>(qt(std::string_view(typed).substr(0, position + length)).size()),
                     QTextCursor::KeepAnchor);
  editor.setTextCursor(cursor);
  editor.setFocus();
}

// `script` is left as it was last typed.
void edit_query(Window& window, QString& script) {
  QDialog dialog(&window);
  dialog.setWindowTitle("Query");
  dialog.resize(720, 440);
  auto* column = new QVBoxLayout(&dialog);
  auto* editor = new QPlainTextEdit(script);
  editor->setObjectName("query");
  editor->setAccessibleName("The query, in CQL");
  editor->setFont(QFontDatabase::systemFont(QFontDatabase::FixedFont));
  editor->setPlaceholderText(kSample);
  editor->setTabChangesFocus(true);
  column->addWidget(editor);
  auto* problem = new QLabel;
  problem->setObjectName("problem");
  problem->setTextFormat(Qt::PlainText);
  problem->setWordWrap(true);
  column->addWidget(problem);
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Close);
  buttons->button(QDialogButtonBox::Close)->setIcon(QIcon());
  QPushButton* make = buttons->addButton("Make &boxes", QDialogButtonBox::AcceptRole);
  make->setDefault(true);
  column->addWidget(buttons);

  std::string process;
  QObject::connect(new QShortcut(Qt::CTRL | Qt::Key_Return, &dialog), &QShortcut::activated, make, &QPushButton::click);
  QObject::connect(buttons, &QDialogButtonBox::rejected, &dialog, &QDialog::reject);
  QObject::connect(buttons, &QDialogButtonBox::accepted, &dialog, [&] {
    const std::string typed = editor->toPlainText().toStdString();
    try {
      process = process_of(cql::without_comments(typed), window.document());
      dialog.accept();
    } catch (const expr::PlacedError& error) {
      problem->setText(qt(Problem{.cause = error.cause(), .fix = error.problem().fix}.text()));
      select_word(*editor, typed, error.position());
    } catch (const Error& error) {
      problem->setText(qt(error.what()));
    }
  });
  editor->setFocus();
  dialog.exec();
  script = editor->toPlainText();
  if (!process.empty()) window.open_text(process, "");
}

void show_as_query(Window& window, QString& script) {
  const Document& document = window.document();
  try {
    const LoadedProcess loaded =
        load_process_text(document.text(), document.path_or_untitled(), {}, document.registry(), Paths::kHere);
    if (!loaded.errors.empty()) throw UsageError("only a process without errors can become a query");
    script = qt(cql::script_of(loaded.plan, document.registry()));
  } catch (const Error& error) {
    window.tell(Tone::kWarning, error.what());
    return;
  }
  edit_query(window, script);
}

}  // namespace

void add_query_menu(Window& window) {
  auto* menu = new QMenu("&Query", &window);
  window.menuBar()->insertMenu(window.run_menu().menuAction(), menu);
  const auto script = std::make_shared<QString>();
  menu->addAction("&Boxes from a query…", Qt::CTRL | Qt::SHIFT | Qt::Key_B, &window,
                  [&window, script] { edit_query(window, *script); });
  menu->addAction("&Query from these boxes…", Qt::CTRL | Qt::SHIFT | Qt::Key_Y, &window,
                  [&window, script] { show_as_query(window, *script); });
}

}  // namespace bennu::designer
