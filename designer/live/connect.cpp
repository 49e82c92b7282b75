#include "designer/live/connect.hpp"

#include <QAction>
#include <QBoxLayout>
#include <QDialogButtonBox>
#include <QFileDialog>
#include <QLabel>
#include <QLineEdit>
#include <QPushButton>
#include <QSettings>

#include "designer/ui/theme.hpp"
#include "wire/real/core_addresses.hpp"

namespace bennu::designer {
namespace {

QLabel* add_note(QBoxLayout& column, const char* style, const QString& text) {
  auto* note = new QLabel(text);
  note->setObjectName(style);
  note->setTextFormat(Qt::PlainText);
  note->setWordWrap(true);
  column.addWidget(note);
  return note;
}

QLineEdit* add_field(QBoxLayout& column, const char* title, const QString& text, const char* help) {
  auto* field = new QLineEdit(text);
  add_note(column, "", title)->setBuddy(field);
  column.addWidget(field);
  add_note(column, "help", help);
  column.addSpacing(6);
  return field;
}

}  // namespace

std::optional<RemoteCore> ask_for_core(QWidget& parent) {
  QSettings settings("bennu", "designer");
  QDialog dialog(&parent);
  dialog.setWindowTitle("Connect to a Core");
  dialog.setMinimumWidth(420);
  auto* column = new QVBoxLayout(&dialog);
  column->setSpacing(4);
  const QString last_core = settings.value("core", "127.0.0.1:7400").toString();
  QLineEdit* address = add_field(*column, "&Address", qEnvironmentVariable("BENNU_CORE", last_core),
                                 "HOST:PORT, with commas between those of several cores.");
  QLineEdit* keys =
      add_field(*column, "&Key file", qEnvironmentVariable("BENNU_KEYS", settings.value("keys").toString()),
                "Yours, if the site has keys. A viewer's can watch, and an admin's can also deploy.");
  QAction* browse = keys->addAction(icon(Icon::kOpen), QLineEdit::TrailingPosition);
  browse->setText("Choose the key file");
  QObject::connect(browse, &QAction::triggered, &dialog, [&] {
    if (const QString file = QFileDialog::getOpenFileName(&dialog, "Key File"); !file.isEmpty()) keys->setText(file);
  });
  QLabel* problem = add_note(*column, "problem", "");
  auto* buttons = new QDialogButtonBox(QDialogButtonBox::Cancel);
  buttons->addButton("Connect", QDialogButtonBox::AcceptRole)->setDefault(true);
  buttons->button(QDialogButtonBox::Cancel)->setIcon(QIcon());
  column->addWidget(buttons);

  std::optional<RemoteCore> core;
  QObject::connect(buttons, &QDialogButtonBox::rejected, &dialog, &QDialog::reject);
  QObject::connect(buttons, &QDialogButtonBox::accepted, &dialog, [&] {
    try {
      core = {parse_core_addresses(address->text().toStdString()), keys->text().trimmed().toStdString()};
      settings.setValue("core", address->text());
      settings.setValue("keys", keys->text());
      dialog.accept();
    } catch (const UsageError& error) {
      problem->setText(qt(error.what()));
    }
  });
  address->selectAll();
  dialog.exec();
  return core;
}

}  // namespace bennu::designer
