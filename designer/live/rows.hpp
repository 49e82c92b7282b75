#pragma once

#include <QWidget>
#include <deque>
#include <optional>
#include <vector>

#include "designer/live/session/picture.hpp"
#include "designer/model/signal.hpp"

class QComboBox;
class QLabel;
class QStackedWidget;
class QToolButton;

namespace bennu::designer {

class Plot;
class Table;

// The latest rows of one arrow, as a plot or a table.
class RowsView final : public QWidget {
 public:
  static constexpr std::size_t kMaxRows = 100'000;
  static constexpr std::uint64_t kMaxBytes = 32 * kMiB;
  static constexpr std::size_t kMaxTableRows = 1000;

  RowsView();

  void show_arrow(std::optional<Arrow> arrow);
  // Unless an arrow is shown already.
  void show_busiest(const Picture& picture);
  void show_picture(const Picture& picture);
  void add(const std::vector<SeenRows>& seen);
  // For another run of the process.
  void forget_rows();

  // The arrow, and the one whose rows are marked in its plot.
  std::vector<Arrow> wanted() const;
  Signal<> wanted_changed;

 private:
  struct Block {
    Batch rows;
    bool after_gap = false;
  };

  QLayout* make_controls();
  void keep(const SeenRows& seen);
  void offer_columns(const Schema& schema);
  void offer_marks(const Picture& picture);
  void mark(std::optional<Arrow> arrow);
  void replot();
  void refresh();
  void fill_table();
  QString status_text() const;
  QString absence_text() const;
  QVariant cell(std::size_t row, std::size_t column, int role) const;

  QComboBox* arrow_box_;
  QToolButton* plot_button_ = nullptr;
  QToolButton* table_button_ = nullptr;
  QToolButton* pause_button_ = nullptr;
  QComboBox* column_box_;
  QComboBox* marks_box_;
  QComboBox* span_box_;
  QStackedWidget* pages_;
  QLabel* absence_;
  Plot* plot_;
  Table* table_;
  QLabel* status_;

  std::vector<Arrow> arrows_;  // In the two boxes.
  std::optional<Arrow> arrow_;
  std::optional<Arrow> marked_;
  bool marks_are_chosen_ = false;
  std::optional<Flow> flow_;
  bool is_deployed_ = false;

  std::deque<Block> blocks_;
  std::size_t rows_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t skipped_ = 0;
  bool has_paused_ = false;  // Since the last block.
  Schema schema_;
  std::vector<std::pair<Batch, std::size_t>> listed_;  // Newest first.
};

}  // namespace bennu::designer
