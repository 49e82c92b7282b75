#include "operators/connect/live_source.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "operators/api/event_clock.hpp"

namespace bennu::connect {
namespace {

class LiveSource final : public Stateful<LiveSource, Source> {
 public:
  LiveSource(const Params& params, Framing framing, Feed feed)
      : feed_(std::move(feed)),
        exposure_(exposure_of(params)),
        longest_message_(params.size("max_message")),
        skip_(params.has("skip") ? static_cast<std::uint64_t>(params.integer("skip")) : 0),
        max_delay_(params.duration("max_delay")),
        idle_after_(params.duration("idle_after")),
        decoder_(params, framing, feed_.origin_column),
        clock_(params) {}
  LiveSource(const LiveSource&) = delete;
  LiveSource& operator=(const LiveSource&) = delete;
  ~LiveSource() override {
    if (inbox_) inbox_->close();
  }

  void connect(Surroundings& surroundings) override {
    if (surroundings.is_simulated() || finished_) return;
    const Feed::Work work = feed_.open();
    if (!exposure_.empty()) surroundings.log(exposure_);
    inbox_ = std::make_unique<Inbox>(surroundings, feed_.other_side);
    const Feed::Start start{{longest_message_, decoder_.expects_header(), skip_}, position_};
    thread_ = outside::start_thread([this, work, start] { work(*inbox_, start); });
  }

  Poll poll(Instant now) override {
    if (finished_) return {};
    if (!inbox_) {
      // In the simulator. It says once that others need not wait for it.
      return std::exchange(declared_idle_, true) ? Poll() : Poll{.reading = encode(Arrivals{.quiet = idle_after_})};
    }
    if (const std::optional<Arrivals> arrivals = inbox_->take(now)) return {.reading = encode(*arrivals)};
    return {.again_at = inbox_->next_tick()};
  }

  void on_reading(std::string_view reading, Context& context) override {
    auto arrivals = decode<Arrivals>(reading);
    arrivals.messages.empty() ? pass_time(arrivals, context) : put_out(arrivals, context);
    finished_ = arrivals.last;
    if (finished_) context.finish();
  }

  void on_committed(std::uint64_t readings) override {
    if (inbox_) inbox_->on_committed(readings);
  }
  bool awaits_commit() const override { return inbox_ && inbox_->has_uncommitted(); }

  void serialize(auto& archive, unsigned /*version*/) {
    archive(decoder_, clock_, position_, wall_time_, last_heard_, finished_);
  }

 private:
  void put_out(Arrivals& arrivals, Context& context) {
    for (Message& message : arrivals.messages) message.arrived = wall_time_ = std::max(wall_time_, message.arrived);
    decoder_.decode(arrivals.messages, {.rows = [&](const Batch& rows) { clock_.emit(rows, wall_time_, context); },
                                        .rejected = [&](const Batch& rows) { context.emit(kRejectedPort, rows); }});
    position_ = std::move(arrivals.position);
    last_heard_ = clock_.newest();
    if (last_heard_ != kNoWatermark && !decoder_.has_own_times()) advance_to(wall_time_, context);
  }

  // Times of arrival go by the wall clock. The rows' own are taken to go on at its pace, but only while a row could
  // have come: what waits behind an outage is not late.
  void pass_time(const Arrivals& tick, Context& context) {
    wall_time_ = std::max(wall_time_, tick.now);
    if (last_heard_ != kNoWatermark && !decoder_.has_own_times()) {
      advance_to(wall_time_, context);
    } else if (last_heard_ != kNoWatermark && tick.listening >= idle_after_) {
      advance_to(last_heard_ + (tick.listening - idle_after_) - max_delay_, context);
    } else if (tick.quiet >= idle_after_ && (last_heard_ == kNoWatermark || tick.listening == 0s)) {
      context.declare_idle();
    }
  }

  void advance_to(Timestamp watermark, Context& context) {
    clock_.take(std::max(clock_.newest(), watermark + max_delay_));
    clock_.advance_watermark(context);
  }

  Feed feed_;
  std::string exposure_;
  std::size_t longest_message_;
  std::uint64_t skip_;
  Duration max_delay_;
  Duration idle_after_;

  MessageDecoder decoder_;
  EventClock clock_;
  Bytes position_;
  Timestamp wall_time_;                  // It never goes back.
  Timestamp last_heard_ = kNoWatermark;  // The event time when the last message had come.
  bool finished_ = false;

  bool declared_idle_ = false;
  std::unique_ptr<Inbox> inbox_;
  std::jthread thread_;  // Last, so that it ends first.
};

ParamSpecs line_params(Framing framing) {
  if (framing != Framing::kLines) return {};
  return {{.name = "skip",
           .kind = ParamKind::kInteger,
           .help = "Lines to drop at the start of each file or connection: a title, or a greeting.",
           .unit = "lines",
           .min = 0}};
}

ParamSpecs timing_params() {
  ParamSpec max_delay = EventClock::max_delay_param();
  max_delay.initial = "2s";  // Senders' clocks differ.
  return {max_delay,
          EventClock::max_jump_param(),
          {.name = "idle_after",
           .kind = ParamKind::kDuration,
           .help = "Once it has been quiet for this long, event time goes on without rows.",
           .initial = "5s",
           .min = 0,
           .max = 366 * 86'400.0},
          {.name = "max_message",
           .kind = ParamKind::kSize,
           .help = "A longer message or line is rejected.",
           .initial = "1MiB",
           .min = 1,
           .max = 16 * kMiB}};
}

// Messages with a bad one, a late one, a new key and a widened column among them, and quiet spells.
Example example_of(Settings with, std::string_view pattern, const Settings& more) {
  with.insert(more.begin(), more.end());
  Example example{.with = std::move(with)};
  const Timestamp start = Timestamp(1'700'000'000s);
  for (int i = 0; i < 24; ++i) {
    const Timestamp now = start + i * 20s;
    const std::string payload = fmt::format(fmt::runtime(pattern), format_timestamp(i == 9 ? start : now),
                                            i < 12 ? "21" : "21.5", i < 18 ? "a" : "b");
    const Messages messages = {{"origin", payload, "", now}, {"origin", i == 5 ? "{\"" : payload, "", now}};
    example.readings.push_back(encode(Arrivals{.messages = messages, .now = now}));
    example.readings.push_back(encode(Arrivals{.now = now + 10s, .quiet = 10s, .listening = 10s}));
  }
  return example;
}

}  // namespace

OperatorSpec live_source(const LiveSourceType& type) {
  return {.type = type.type,
          .help = type.help,
          .role = Role::kSource,
          .params = joined({type.params, MessageDecoder::declared(), line_params(type.framing), timing_params()}),
          .local = type.local,
          .examples =
              [with = type.example] {
                return std::vector{example_of(with, R"({{"timestamp": "{}", "temp": {}, "{}": true}})", {}),
                                   example_of(with, "{},{},{}", {{"names", Names{"sent", "temp", "room"}}})};
              },
          .create = [framing = type.framing, feed = type.feed](
                        const Params& params) { return std::make_unique<LiveSource>(params, framing, feed(params)); }};
}

}  // namespace bennu::connect
