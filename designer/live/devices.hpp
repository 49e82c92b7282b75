#pragma once

#include <QWidget>
#include <string>

#include "designer/live/session/picture.hpp"
#include "designer/model/signal.hpp"
#include "lab/scenario/scenario.hpp"

class QLabel;
class QListWidget;

namespace bennu::designer {

// A card for each device, with its load and its menu of faults; and the processes of a core that is not local.
class DevicePanel final : public QWidget {
 public:
  DevicePanel();

  void show_picture(const Picture& picture, bool is_local);

  Signal<FaultKind, const std::string&> fault_chosen;
  Signal<const std::string&, const std::string&> box_dropped;  // The box, and the device.
  Signal<const std::string&> process_chosen;

 private:
  class Cards;

  Cards* cards_;
  QLabel* hint_;
  QWidget* process_part_;
  QListWidget* process_list_;
  std::vector<std::pair<std::string, ProcessState>> processes_;
};

}  // namespace bennu::designer
