#pragma once

#include <QWidget>
#include <map>
#include <string>

#include "designer/live/session/picture.hpp"

class QComboBox;
class QLabel;

namespace bennu::designer {

// The instances of one group, each coloured by the error of a column in its latest row.
class GroupView final : public QWidget {
 public:
  GroupView();

  // Empty for none.
  void show_group(const std::string& name);
  const std::string& group() const { return group_; }
  void show_picture(const Picture& picture);
  void add(const std::map<std::uint32_t, Batch>& latest);

 private:
  class Discs;

  void refresh();

  QComboBox* column_box_;
  QLabel* summary_;
  Discs* discs_;

  std::string group_;
  Names devices_;  // By index.
  std::vector<bool> is_down_;
  std::map<std::uint32_t, Batch> latest_;
};

}  // namespace bennu::designer
