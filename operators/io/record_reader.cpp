#include "operators/io/record_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "operators/io/text.hpp"

namespace bennu {
namespace {

bool all_empty(std::span<const std::string_view> fields) {
  return std::all_of(fields.begin(), fields.end(), std::mem_fn(&std::string_view::empty));
}

}  // namespace

RecordReader::RecordReader(const Layout& layout, const ReadOptions& options, std::size_t read_bytes)
    : layout_(&layout), options_(&options), lines_(layout.file, read_bytes), made_up_names_(layout.names.size()) {
  const Names& names = layout.names;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i].empty()) {
      made_up_names_[i] = unused_name(name_by_place(i), [&](const std::string& name) {
        return std::find(names.begin(), names.end(), name) != names.end();
      });
    } else {
      fewest_fields_ = i + 1;
    }
    cells_.push_back({.key = names[i].empty() ? made_up_names_[i] : names[i]});
  }
  time_fields_ = find_time_cells();
}

[[gnu::flatten]] bool RecordReader::next() {
  while (layout_->json_array ? lines_.next_element() : lines_.next()) {
    if (lines_.line() < layout_->first_line) continue;
    problem_.clear();
    time_text_.reset();
    if (lines_.too_long()) {
      problem_ =
          layout_->json_array ? "the element is longer than 1MiB, or not closed" : "the line is longer than 1MiB";
      return true;
    }
    if (layout_->json ? split_json() : split_fields()) return true;
  }
  return false;
}

// False for an empty row, as is split_json.
bool RecordReader::split_fields() {
  const FieldSplitter::Outcome outcome = fields_.split(lines_, layout_->separator, cells_.size());
  const std::span<const std::string_view> fields = fields_.fields();
  const std::size_t used = std::min(fields.size(), cells_.size());
  if (outcome != FieldSplitter::Outcome::kComplete) {
    problem_ = "a quote is not closed, or out of place. Inside a quoted field, write it twice.";
  } else if (all_empty(fields)) {
    return false;
  } else if (used < fewest_fields_ || !all_empty(fields.subspan(used))) {
    problem_ = fmt::format("the row has {} field{} instead of {}", fields.size(), fields.size() == 1 ? "" : "s",
                           cells_.size());
  } else if (!lines_.text_is_utf8()) {
    problem_ = "the row is not UTF-8. Save the file as UTF-8.";
  } else {
    for (std::size_t i = 0; i < cells_.size(); ++i) cells_[i].text = i < used ? fields[i] : std::string_view();
    take_time(time_fields_);
  }
  return true;
}

bool RecordReader::split_json() {
  if (trim(lines_.text()).empty()) return false;
  problem_ = json_.split(lines_.text(), cells_);
  if (problem_.empty()) take_time(find_time_cells());
  return true;
}

// Marks them, and returns their places. One that is absent has a place beyond the cells.
RecordReader::TimeCells RecordReader::find_time_cells() {
  TimeCells places{};
  for (std::size_t part = 0; part < options_->time.size(); ++part) {
    const std::string& name = options_->time[part];
    auto found = std::find_if(cells_.begin(), cells_.end(), [&](const Cell& cell) { return cell.key == name; });
    if (found == cells_.end()) {
      found = std::find_if(cells_.begin(), cells_.end(),
                           [&](const Cell& cell) { return same_ignoring_case(cell.key, name); });
    }
    if (found != cells_.end()) found->kind = Cell::Kind::kTime;
    places.at(part) = static_cast<std::size_t>(found - cells_.begin());
  }
  return places;
}

void RecordReader::take_time(const TimeCells& places) {
  if (options_->time.empty() || std::max(places[0], places[1]) >= cells_.size()) return;
  const std::string_view first = cells_[places[0]].text;
  if (options_->time.size() == 1) {
    time_text_ = first;
    return;
  }
  // Half a time is none: a date alone would pass for midnight.
  const std::string_view second = cells_[places[1]].text;
  joined_time_.assign(first).append(1, ' ').append(second);
  time_text_ = first.empty() || second.empty() ? std::string_view() : joined_time_;
}

}  // namespace bennu
