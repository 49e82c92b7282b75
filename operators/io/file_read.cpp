#include <fmt/core.h>

#include <filesystem>
#include <memory>
#include <utility>

#include "base/error.hpp"
#include "base/text.hpp"
#include "operators/api/pacer.hpp"
#include "operators/io/merged_reader.hpp"
#include "operators/io/specs.hpp"

namespace bennu {
namespace {

// What is journalled of a stretch: enough to read it again, and to tell that it is the same.
struct Reading {
  std::uint64_t rows = 0;
  std::uint64_t checksum = 0;

  static Reading of(const Stretch& stretch) { return {stretch.rows, stable_hash(encode(stretch.files))}; }
  bool operator==(const Reading&) const = default;
  void serialize(auto& archive, unsigned /*version*/) { archive(rows, checksum); }
};

// Rounded up, and as a user would write it.
std::string as_setting(Duration delay) {
  if (delay > 48h) return fmt::format("{}d", ceil<std::chrono::days>(delay).count());
  if (delay > 2h) return fmt::format("{}h", ceil<std::chrono::hours>(delay).count());
  return fmt::format("{}s", ceil<std::chrono::seconds>(delay).count());
}

class FileRead final : public Stateful<FileRead, Source> {
 public:
  explicit FileRead(const Params& params) : options_(params), pacer_(options_.speed) {}

  std::optional<Schema> describe(const InputSchemas& /*inputs*/) const override {
    const Names paths = matching_files(options_.path);
    if (paths.empty()) return std::nullopt;
    const Survey survey = survey_files(paths, options_);
    return survey.columns.empty() ? std::nullopt : std::optional(schema_of(survey.columns));
  }

  void begin(Beginning /*why*/) override {
    const Names paths = matching_files(options_.path);
    if (paths.empty()) throw UsageError({.key = "path", .cause = "there is no file " + in_quotes(options_.path)});
    state_ = {.survey = survey_files(paths, options_),
              .files = std::vector<FileProgress>(paths.size()),
              .clock = options_.clock};
    open();
  }

  void load(const SavedState& state) override {
    Stateful::load(state);
    open();
  }

  Poll poll(Instant now) override {
    if (finished_) return {};
    if (!polled_) {
      while (!reader_->at_end() && !reader_->stretch_is_full()) {
        const Timestamp time = reader_->next_time();
        if (time != MergedReader::kNoTime && time.time_since_epoch() > pacer_.reached(now, time.time_since_epoch())) {
          if (reader_->rows_taken() > 0) break;
          return {.again_at = pacer_.due_at(time.time_since_epoch())};
        }
        reader_->take();
      }
      polled_ = reader_->finish_stretch();
    }
    return {.reading = encode(Reading::of(*polled_))};
  }

  void on_reading(std::string_view bytes, Context& context) override {
    const auto reading = decode<Reading>(bytes);
    Stretch stretch = polled_ ? std::move(*polled_) : read_again(reading.rows);
    polled_.reset();
    if (Reading::of(stretch) != reading) InputFile{options_.path}.report_change();

    for (const std::string& warning : std::exchange(state_.survey.warnings, {})) context.warn(warning);
    for (const RowBuilder::Part& part : stretch.parts) context.emit_with_late(part.rows, part.late);
    context.emit(kRejectedPort, stretch.rejected);
    for (const auto& [file, progress] : stretch.files) state_.files[file] = progress;
    if (stretch.columns) state_.survey.columns = std::move(*stretch.columns);
    state_.clock = stretch.clock;
    state_.clock.advance_watermark(context);
    if (stretch.last) finish(context);
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(state_, finished_); }

 private:
  void open() {
    polled_.reset();
    if (!finished_) reader_ = std::make_unique<MergedReader>(state_, options_);
  }

  Stretch read_again(std::uint64_t rows) {
    while (reader_->rows_taken() < rows && !reader_->at_end()) reader_->take();
    return reader_->finish_stretch();
  }

  void finish(Context& context) {
    if (const EventClock& seen = state_.clock; seen.late_rows() > 0) {
      context.warn(fmt::format("{}: rows are out of order, and {} came late. With `max_delay: {}`, none would.",
                               options_.path, seen.late_rows(), as_setting(seen.worst_delay())));
    }
    for (const Layout& layout : state_.survey.files) {
      std::error_code gone;
      if (std::filesystem::file_size(layout.file.path, gone) > layout.file.size && !gone) {
        context.warn(layout.file.path + ": what was added to it after the run began is not read");
      }
    }
    finished_ = true;
    context.finish();
  }

  ReadOptions options_;
  Pacer pacer_;
  ReadState state_;
  bool finished_ = false;
  std::unique_ptr<MergedReader> reader_;  // Ahead of state_ by `polled_`.
  std::optional<Stretch> polled_;
};

// With a speed, each time in the files is a step of its own.
std::vector<Example> examples() {
  const Bytes table =
      "Readings\n\ntime;id;temp\n01.03.2024 12:00:00;007;20,5\n01.03.2024 12:00:02;008;\n01.03.2024 12:00:09;007;21\n"
      "soon;007;22\n01.03.2024 12:00:01;\"0;\n9\";19\n01.03.2024 12:00:08;008;23\n01.03.2024 12:00:12;007;24";
  const Bytes first = "{\"timestamp\":1700000000,\"gps\":{\"lat\":1.5}}\n{\"timestamp\":1700000002,\"v\":[1,2]}\n{\n";
  const Bytes second = "{\"timestamp\":1700000001,\"ok\":true}\n{\"timestamp\":1700000003,\"gps\":{\"lat\":2}}\n";
  return {
      {.with = {{"path", "a.csv"}, {"time", "time"}, {"max_delay", "2s"}, {"speed", "1"}}, .files = {{"a.csv", table}}},
      {.with = {{"path", "*.jsonl"}, {"speed", "1"}}, .files = {{"a.jsonl", first}, {"b.jsonl", second}}}};
}

}  // namespace

OperatorSpec file_read_spec() {
  return {.type = "file.read",
          .help = "Reads the rows of a file, or of several in the order of their times.",
          .role = Role::kSource,
          .params = ReadOptions::declared(),
          .local = true,
          .tunable = {"speed"},
          .examples = examples,
          .create = [](const Params& params) { return std::make_unique<FileRead>(params); }};
}

}  // namespace bennu
