#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "layer/progress.hpp"
#include "layer/steps.hpp"
#include "layer/wiring.hpp"
#include "wire/world.hpp"

namespace bennu {

// Batches above this are cut in halves, and a row above four times this is rejected, so that each fits in a frame.
constexpr std::uint64_t kMaxBatchBytes = 8 * kMiB;

struct Emission {
  ChannelKey output;
  Packet packet;
  Extent through;
};

// What some steps have put out.
struct Effects {
  std::vector<Emission> emissions;
  std::uint64_t bytes = 0;
  std::vector<std::pair<std::uint64_t, Batch>> shown;  // For `bennu tail`, each with its first row's number.
  std::vector<PrintedLine> lines;
  std::vector<std::string> warnings;
  std::vector<Step> readings;
  Instant poll_at = kNever;
  std::optional<std::string> setback;  // Why the rest of the steps were not taken.
};

// The context of one step: it routes the operator's rows to channels, as numbered packets.
class StepContext final : public Context {
 public:
  StepContext(const Wiring& wiring, std::uint32_t incarnation, bool already_acted, Progress& progress,
              Effects& effects);

  void deliver_from(ChannelKey input) { input_ = input; }
  bool finished() const { return finished_; }
  // Sends the rows of an output down its receiver's bypass.
  void bypass(ChannelKey output, const Batch& rows);
  // A packet without rows, for the sake of its totals.
  void touch(ChannelKey output);
  // Puts the mark of its present generation on each output that has not had it.
  void mark_generation(Timestamp output_watermark);
  // To one of the instances that take over its state.
  void bequeath(ChannelKey heir, const Batch& piece) { add_packet(heir, piece); }
  // Tells each receiver that needs to know of a new watermark, idleness, loop mark or end.
  void close(Timestamp output_watermark);

  using Context::emit;
  void emit(std::string_view port, const Batch& rows) override;
  void emit_to(std::uint32_t instance, std::string_view port, const Batch& rows) override;
  void warn(const std::string& text) override;
  std::string_view input() const override;
  std::uint32_t sender() const override { return input_ ? input_->far : 0; }
  std::uint32_t index() const override { return wiring_.id().index; }
  std::uint32_t group_size(std::string_view port) const override;
  Timestamp watermark() const override { return progress_.watermark; }
  Random& random() override { return progress_.random; }
  void set_timer(TimerId timer, Duration delay) override;
  void cancel_timer(TimerId timer) override { progress_.timers.erase(timer); }
  void emit_with_late(const Batch& rows, const Selection& late) override;
  void advance_watermark(Timestamp watermark) override;
  void declare_idle() override { progress_.idle |= wiring_.op().role == Role::kSource; }
  void finish() override { finished_ = true; }
  bool already_acted() const override { return already_acted_; }
  std::string row_id(std::size_t row) const override;
  void print(std::optional<std::size_t> row, std::string line) override;

 private:
  std::vector<EdgeIndex> edges_from(std::string_view port) const;
  bool is_in_use(const Edge& edge) const;
  void close(EdgeIndex index, Timestamp output_watermark, bool ends);
  void account(std::string_view port, const Batch& rows, bool wired);
  void route(EdgeIndex edge, const Batch& rows);
  void send(ChannelKey output, const Batch& rows);
  Packet& add_packet(ChannelKey output, const Batch& rows);

  const Wiring& wiring_;
  std::uint32_t incarnation_;
  bool already_acted_;
  Progress& progress_;
  Effects& effects_;
  std::uint64_t first_row_;
  std::optional<ChannelKey> input_;
  std::map<ChannelKey, std::size_t> last_emission_;  // Of this step.
  bool finished_ = false;
};

}  // namespace bennu
