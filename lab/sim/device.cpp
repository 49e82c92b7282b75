#include "lab/sim/device.hpp"

#include "lab/sim/fabric.hpp"

namespace bennu {
namespace {

constexpr Duration kLongestJob = 400us;

}  // namespace

Device::Device(Timeline& timeline, Fabric& fabric, const DeviceOutput& output, std::string name, std::uint64_t seed,
               Program program)
    : timeline_(timeline),
      fabric_(fabric),
      output_(output),
      name_(std::move(name)),
      program_(std::move(program)),
      random_(seed),
      disk_(*this, random_),
      world_{*this, *this, disk_, *this, *this, random_} {
  fabric.plug_in(*this);
}

void Device::start() {
  if (!is_running()) running_ = program_(world_);
}

void Device::kill(bool refusing) {
  if (!is_running()) return;
  running_.reset();
  ++run_;
  listener_ = nullptr;
  frozen_ = false;
  refusing_ = refusing;
  postponed_.clear();
  disk_.lose_power();
  fabric_.hang_up(*this);
}

void Device::thaw() {
  frozen_ = false;
  for (Task& task : std::exchange(postponed_, {})) post(std::move(task));
}

void Device::at(Instant when, Task task) {
  timeline_.at(when, [this, run = run_, task = std::move(task)]() mutable {
    if (run != run_) return;
    if (frozen_) {
      postponed_.push_back(std::move(task));
    } else {
      task();
    }
  });
}

// The work is done some time before its end is reported, so that a crash can come between the two.
void Device::run(Task work, Task done) {
  post([this, work = std::move(work), done = std::move(done)]() mutable {
    work();
    at(now() + 1us + some_of(kLongestJob, random_), std::move(done));
  });
}

void Device::open(NodeId self, NetworkListener& listener) {
  id_ = self;
  listener_ = &listener;
  refusing_ = false;
}

void Device::send(const Destination& to, Lane lane, Traffic traffic, Bytes frame) {
  fabric_.send(*this, to, lane, traffic, std::move(frame));
}

void Device::send_datagram(const Destination& to, Bytes frame) { fabric_.send_datagram(*this, to, std::move(frame)); }

void Device::receive(Instant when, NodeId from, Bytes frame) {
  timeline_.at(when, [this, run = run_, from, frame = std::move(frame)]() mutable {
    if (run != run_) return;
    if (frozen_) {
      postponed_.emplace_back(
          [this, from, frame = std::move(frame)]() mutable { receive(now(), from, std::move(frame)); });
    } else if (listener_ != nullptr) {
      listener_->on_frame(from, frame);
    }
  });
}

void Device::receive(Instant when, std::function<void(NetworkListener&)> news) {
  at(when, [this, news = std::move(news)] {
    if (listener_ != nullptr) news(*listener_);
  });
}

void Device::print(const std::vector<PrintedLine>& lines) {
  if (!output_.print) return;
  for (const PrintedLine& line : lines) output_.print(line);
}

void Device::log(Severity /*severity*/, const std::string& text) {
  if (output_.log) output_.log(name_, text);
}

}  // namespace bennu
