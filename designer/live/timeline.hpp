#pragma once

#include <QElapsedTimer>
#include <QWidget>
#include <cstdint>
#include <map>
#include <vector>

#include "designer/live/session/picture.hpp"

class QCheckBox;

namespace bennu::designer {

class Table;

// Failures, migrations and checkpoints with their durations: the latest in a lane for each device, and all in a list.
class TimelineView final : public QWidget {
 public:
  // Of checkpoints, and as many of all else.
  static constexpr std::size_t kMaxIncidents = 2000;

  TimelineView();

  void clear();
  void add(const std::vector<Incident>& incidents);
  void show_picture(const Picture& picture);

 private:
  class Lanes;
  using Incidents = std::map<std::uint64_t, Incident>;

  void list();
  Duration span_of(const Incident& incident) const { return incident.took.value_or(now_ - incident.began); }
  QVariant cell(std::size_t row, std::size_t column, int role) const;

  Lanes* lanes_ = nullptr;
  QCheckBox* lists_checkpoints_;
  Table* table_;
  Incidents events_;
  Incidents checkpoints_;
  std::vector<Incident> listed_;  // Newest first.
  Timestamp now_;
  QElapsedTimer since_refresh_;
};

}  // namespace bennu::designer
