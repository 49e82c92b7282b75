#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "designer/model/arrow.hpp"
#include "designer/ui/theme.hpp"

namespace bennu::designer {

struct BoxStatus {
  Tone tone = Tone::kIdle;
  std::string state;                 // A word or two: "running", "taking over".
  std::string device;                // "base", or "12 devices".
  std::vector<std::string> backups;  // Their devices.
  std::string detail;                // For its tool tip. Plain text.

  bool operator==(const BoxStatus&) const = default;
};

struct ArrowStatus {
  std::optional<double> rate;  // Rows a second.
  std::uint64_t backlog = 0;   // Rows that wait.

  bool operator==(const ArrowStatus&) const = default;
};

// What a running process adds to its drawing. Entries that the drawing lacks are ignored.
struct Overlay {
  std::map<std::string, BoxStatus> boxes;
  std::map<Arrow, ArrowStatus> arrows;

  bool operator==(const Overlay&) const = default;
};

}  // namespace bennu::designer
