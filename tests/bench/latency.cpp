#include <fmt/format.h>
#include <poll.h>
#include <sys/inotify.h>

#include <algorithm>
#include <array>

#include "lab/local/reserved_port.hpp"
#include "measuring.hpp"
#include "workloads.hpp"

namespace bennu::bench {
namespace {

constexpr std::size_t kWarmUpRows = 1000;
constexpr std::size_t kRows = kWarmUpRows + 5000;
constexpr std::size_t kKeys = 10;

// Sends a number every millisecond, and notes when each one's sum is in the sink's file.
class Trial {
 public:
  Trial() {
    site_.join({"source", "middle", "spare", "sink"});
    site_.must({"deploy", process_file("latency"), "--set=listen=" + port_.address(), "--set=out=" + path_});
    if (inotify_add_watch(changes_.number(), path_.c_str(), IN_MODIFY) < 0) throw system_failure("watch " + path_);
  }

  // In milliseconds, and sorted.
  std::vector<double> run() {
    const auto start = Steady::now();
    while (delays_.size() < kRows) {
      if (Steady::now() - start > test::kPatience) throw Error("latency lost rows");
      const auto due = sent_.size() < kRows ? start + 1ms * std::ssize(sent_) : Steady::now() + 1s;
      if (Steady::now() >= due) {
        send();
      } else if (has_changed_before(due)) {
        take_lines();
      }
    }
    std::vector<double> measured(delays_.begin() + kWarmUpRows, delays_.end());
    std::ranges::sort(measured);
    return measured;
  }

 private:
  void send() {
    const std::string number = std::to_string(sent_.size());
    const std::string address = port_.address();
    const auto port = static_cast<std::uint16_t>(std::stoi(address.substr(address.find(':') + 1)));
    const sockaddr_in to{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    sent_.push_back(Steady::now());
    if (sendto(socket_.number(), number.data(), number.size(), 0, reinterpret_cast<const sockaddr*>(&to), sizeof to) <
        0) {
      throw system_failure("send a datagram");
    }
  }

  bool has_changed_before(Steady::time_point until) {
    const std::chrono::nanoseconds wait = std::max(until - Steady::now(), Steady::duration::zero());
    const timespec span{static_cast<time_t>(wait / 1s), static_cast<long>((wait % 1s).count())};
    pollfd changed{.fd = changes_.number(), .events = POLLIN};
    std::array<char, 4096> events{};
    return ppoll(&changed, 1, &span, nullptr) > 0 && read(changed.fd, events.data(), events.size()) > 0;
  }

  void take_lines() {
    for (const std::string& line : output_.take()) {
      if (line.starts_with("timestamp")) continue;
      const std::size_t i = delays_.size();
      const std::string right = fmt::format(",{},{},{}", i, i % kKeys, totals_.at(i % kKeys) += i);
      if (i >= sent_.size() || !line.ends_with(right)) throw Error("latency put out a wrong row: " + line);
      delays_.push_back(1000 * seconds_since(sent_[i]));
    }
  }

  test::Site site_{{{"source"}, {"middle"}, {"spare"}, {"sink"}}};
  ReservedPort port_;
  std::string path_ = site_.folder().path("sums.csv");
  LineFollower output_{path_};
  Descriptor socket_{socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "open a socket"};
  Descriptor changes_{inotify_init1(IN_CLOEXEC), "watch files"};
  std::vector<Steady::time_point> sent_;
  std::vector<double> delays_;
  std::array<std::size_t, kKeys> totals_{};
};

void print_delays(const char* label, const std::vector<double>& delays, std::optional<double> flink) {
  fmt::print("  {}: {}{}\n", label, summary(delays, "ms"),
             flink ? fmt::format(", {:.0f} times less than Flink's", *flink / median(delays)) : "");
}

}  // namespace

void latency(const Options& options) {
  fmt::print("latency: 1000 rows/s, from a datagram through a keyed running sum into a file, on three nodes\n");
  std::vector<double> medians;
  std::vector<double> tails;
  for (std::int64_t run = 0; run < options.runs; ++run) {
    const std::vector<double> delays = Trial().run();
    medians.push_back(median(delays));
    tails.push_back(delays[delays.size() * 99 / 100]);
  }
  print_delays("p50", medians, options.flink.median_latency);
  print_delays("p99", tails, options.flink.tail_latency);
}

}  // namespace bennu::bench
