#include "fleet/etcd/seat.hpp"

#include <atomic>
#include <mutex>
#include <utility>

#include "fleet/etcd/ledger.hpp"
#include "operators/outside/waiter.hpp"
#include "wire/keys/keys.hpp"
#include "wire/real/disks.hpp"
#include "wire/real/loop.hpp"

namespace bennu::etcd {
namespace {

using outside::steady_now;

constexpr Duration kLookEvery = 200ms;
constexpr Duration kRenewEvery = 400ms;
constexpr Duration kRetryEvery = 50ms;
// Longer than etcd takes to choose a new leader of its own. It also bounds what piles up while nothing can be stored.
constexpr Duration kLongestOutage = 6s;

struct Deposed : std::exception {};

class Seat final : public Disk {
 public:
  Seat(RealWorld& real, const Options& options, SeatHandlers handlers)
      : loop_(real.loop()),
        console_(real.world().console),
        handlers_(std::move(handlers)),
        self_{real.world().random.next() | 1U, real.world().network.address()},
        ledger_(options, self_),
        copy_(make_memory_disk(loop_)),
        thread_(outside::start_thread([this] { serve(); })) {}
  Seat(const Seat&) = delete;
  Seat& operator=(const Seat&) = delete;
  ~Seat() override {
    waiter_.stop();
    ledger_.cancel();
  }

  void write(Transaction transaction, Task done) override {
    copy_->write(transaction, nullptr);
    const std::scoped_lock lock(mutex_);
    waiting_.transactions.push_back(std::move(transaction));
    if (done) waiting_.callbacks.push_back(std::move(done));
    waiter_.ring();
  }

  void read(KeyRange range, std::function<void(KeyValues)> done) override {
    write({}, [found = read_now(range), done = std::move(done)] { done(found); });
  }

  KeyValues read_now(const KeyRange& range) override { return copy_->read_now(range); }

 private:
  struct Writes {
    std::vector<Transaction> transactions;
    std::vector<Task> callbacks;
  };

  // A leader whose port was open and is now closed has stopped, and nobody need wait for its lease to run out. One that
  // was never reached may only have an address that is wrong from here.
  void check_on(const Leader& leader) {
    if (std::exchange(knocking_, true)) return;
    loop_.knock(parse_address(without_key(leader.address)), 1s, [this, term = leader.term](const Knock& knock) {
      knocking_ = false;
      if (knock.answer == Knock::Answer::kAccepted) reached_term_ = term;
      if (knock.answer != Knock::Answer::kRefused || reached_term_ != term) return;
      if (stopped_term_.exchange(term) != term) waiter_.ring();
    });
  }

  // All that follows runs on the seat's own thread.
  void serve() {
    try {
      stand_by();
      lead();
    } catch (const Deposed&) {
      loop_.post(handlers_.on_deposed);
    } catch (const Damage&) {
      loop_.post([damage = std::current_exception()] { std::rethrow_exception(damage); });
    }
  }

  // Whether etcd answered. An outage is logged once.
  bool attempt(const Task& call) {
    try {
      call();
    } catch (const outside::Stopped&) {
      throw;
    } catch (const Damage&) {
      throw;
    } catch (const Error& error) {
      failing_since_ = std::min(failing_since_, steady_now());
      if (steady_now() - failing_since_ >= kLookEvery && !std::exchange(told_of_outage_, true)) {
        console_.log(Severity::kWarning, std::string("waiting for ") + error.what());
      }
      waiter_.sleep(kRetryEvery);
      return false;
    }
    failing_since_ = kNever;
    if (std::exchange(told_of_outage_, false)) console_.log(Severity::kInfo, "etcd answers");
    return true;
  }

  void stand_by() {
    while (true) {
      std::optional<Leader> leader;
      attempt([&] { leader = ledger_.contend(stopped_term_); });
      if (leader && leader->term == self_.term) return;
      if (!leader) continue;
      loop_.post([this, leader = *leader] {
        handlers_.on_standby(leader.address);
        if (!leader.address.empty()) check_on(leader);
      });
      waiter_.wait(kLookEvery);
    }
  }

  void renew_if_due() {
    if (steady_now() < renewed_at_ + kRenewEvery) return;
    const Instant asked_at = steady_now();
    if (!ledger_.keep_lead()) throw Deposed();
    renewed_at_ = asked_at;
  }

  void insist(const Task& call) {
    const Task renewing = [&] {
      renew_if_due();
      call();
    };
    while (!attempt(renewing)) {
      if (steady_now() - failing_since_ > kLongestOutage) throw Deposed();
    }
  }

  void lead() {
    KeyValues contents;
    insist([&] { contents = ledger_.load([this] { renew_if_due(); }); });
    loop_.post([this, contents = std::move(contents)]() mutable {
      copy_->write({.put = std::move(contents)}, nullptr);
      handlers_.on_lead();
    });
    while (true) {
      waiter_.wait(kRenewEvery / 4);
      insist([] {});
      Writes writes = take_writes();
      ledger_.add(std::move(writes.transactions));
      while (ledger_.has_pieces()) {
        insist([this] {
          if (!ledger_.write_piece()) throw Deposed();
        });
      }
      for (Task& done : writes.callbacks) loop_.post(std::move(done));
    }
  }

  Writes take_writes() {
    const std::scoped_lock lock(mutex_);
    return std::exchange(waiting_, {});
  }

  Loop& loop_;
  Console& console_;
  const SeatHandlers handlers_;
  const Leader self_;
  Ledger ledger_;

  // Of the node's thread.
  std::unique_ptr<RealDisk> copy_;
  bool knocking_ = false;
  std::uint64_t reached_term_ = 0;

  // Of the seat's thread.
  Instant renewed_at_;
  Instant failing_since_ = kNever;
  bool told_of_outage_ = false;

  std::mutex mutex_;
  Writes waiting_;
  std::atomic<std::uint64_t> stopped_term_ = 0;
  outside::Waiter waiter_;
  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Disk> take_seat(RealWorld& real, const Options& options, SeatHandlers handlers) {
  return std::make_unique<Seat>(real, options, std::move(handlers));
}

}  // namespace bennu::etcd
