#include <fmt/core.h>

#include <cmath>

#include "operators/mobility/operators.hpp"
#include "operators/mobility/places.hpp"
#include "operators/mobility/player.hpp"

namespace bennu::mobility {
namespace {

Duration between(Duration least, Duration most, Random& random) {
  return least + Duration(random.below(static_cast<std::uint64_t>((most - least).count())));
}

Position near(Position centre, double metres, Random& random) {
  const double north = (2 * random.fraction() - 1) * metres;
  return centre.moved(north, (2 * random.fraction() - 1) * metres);
}

// A made-up person, who leaves home each morning for much the same round.
class Commuter {
 public:
  Commuter(const std::vector<Place>& places, std::uint64_t seed) : places_(&places), random_(seed) {
    home_ = near(any_place().centre, 4000, random_);
    leaves_at_ = between(6h, 10h, random_);
    round_.resize(2 + random_.below(6));
    for (Stop& stop : round_) stop = any_stop();
    to_.position = home_;
  }

  // For times that do not go back.
  Position position_at(Timestamp time) {
    while (to_.time <= time) {
      if (plan_.empty()) plan_day();
      from_ = std::exchange(to_, plan_.back());
      plan_.pop_back();
    }
    const double share = std::chrono::duration<double>(time - from_.time) / (to_.time - from_.time);
    return near({std::lerp(from_.position.latitude, to_.position.latitude, share),
                 std::lerp(from_.position.longitude, to_.position.longitude, share)},
                kReceiverMetres, random_);
  }

 private:
  static constexpr double kMetresPerSecond = 8;
  static constexpr double kReceiverMetres = 10;
  static constexpr double kChanceOfDetour = 0.1;

  struct Stop {
    Position position;
    Duration stay{};
  };
  struct Waypoint {
    Timestamp time;
    Position position;
  };

  const Place& any_place() { return (*places_)[random_.below(places_->size())]; }

  Stop any_stop() {
    const Place& place = any_place();
    return {near(place.centre, place.radius / 2, random_), between(5min, 90min, random_)};
  }

  void plan_day() {
    Waypoint last{std::max(to_.time, day_ + leaves_at_ + between(0min, 20min, random_)), home_};
    plan_ = {last};
    const auto go = [&](const Stop& stop) {
      const double seconds = last.position.metres_to(stop.position) / kMetresPerSecond;
      plan_.push_back({last.time + std::chrono::seconds(std::llround(seconds)), stop.position});
      last = {plan_.back().time + stop.stay, stop.position};
      plan_.push_back(last);
    };
    for (const Stop& stop : round_) go(random_.chance(kChanceOfDetour) ? any_stop() : stop);
    go({home_, 1h});
    std::ranges::reverse(plan_);
    day_ += 24h;
  }

  const std::vector<Place>* places_;
  Random random_;
  Position home_;
  Duration leaves_at_{};
  std::vector<Stop> round_;
  Timestamp day_;
  std::vector<Waypoint> plan_;  // The next one last.
  Waypoint from_;
  Waypoint to_;
};

class Gps final : public Player {
 public:
  static OperatorSpec spec() {
    ParamSpec places = places_param("The places between which the made-up person moves.");
    places.required = false;
    return declare(
        {.type = "mobility.gps",
         .help = "Plays one device's `latitude` and `longitude`, from a recording of many or made up.",
         .params = {{.name = kLatitudeColumn,
                     .kind = ParamKind::kColumn,
                     .help = "The file's column of latitudes.",
                     .initial = kLatitudeColumn},
                    {.name = kLongitudeColumn,
                     .kind = ParamKind::kColumn,
                     .help = "The file's column of longitudes.",
                     .initial = kLongitudeColumn},
                    places},
         .examples =
             [] {
               const Bytes table =
                   "vehicle_id,timestamp,latitude,longitude\na,2024-03-01 12:09,47.1,8\nb,2024-03-01 12:00,1,2\n"
                   "a,2024-03-01 12:03,47.2,8\na,2024-03-01 12:04,470,8\n";
               return std::vector<Example>{
                   {.with = {{"places", example_places()}, {"duration", "12h"}, {"every", "10m"}, {"replay_in", "3s"}}},
                   {.with = {{"path", "a.csv"}, {"speed", "600"}}, .files = {{"a.csv", table}}}};
             }},
        "vehicle_id");
  }

  explicit Gps(const Params& params) : Player(params, fix_schema(), false) {
    if (!params.has("path")) places_ = places_in(params);
  }

 private:
  void make_up(Recording& recording) const override {
    Commuter commuter(places_, stable_hash(encode(std::pair(seed(), device()))));
    for (Timestamp time = recording.start; time <= recording.end; time += every()) {
      const Position position = commuter.position_at(time);
      recording.rows.push_back({time, position.latitude, position.longitude});
    }
  }

  std::string fault_of(const std::vector<Value>& row) const override {
    return Position{std::get<double>(row[1]), std::get<double>(row[2])}.is_valid() ? ""
                                                                                   : "its position is not on Earth";
  }

  std::vector<Place> places_;
};

class Scanner final : public Player {
 public:
  static OperatorSpec spec() {
    return declare(
        {.type = "mobility.scanner",
         .help = "Plays each `address` that one stationary scanner sees, from a recording of many or made up.",
         .params = {{.name = "address",
                     .kind = ParamKind::kColumn,
                     .help = "The file's column of addresses.",
                     .initial = "address"},
                    {.name = "visitors",
                     .kind = ParamKind::kInteger,
                     .help = "How many made-up people pass the scanners.",
                     .initial = "5000",
                     .min = 0,
                     .max = 1e7}},
         .examples =
             [] {
               return std::vector<Example>{
                   {.with = {{"visitors", "9"}, {"devices", "2"}, {"duration", "3h"}, {"replay_in", "2s"}}}};
             }},
        "scanner");
  }

  explicit Scanner(const Params& params)
      : Player(params, Schema({{std::string(kTimestampColumn), Type::kTimestamp}, {"address", Type::kText}}), true),
        visitors_(params.integer("visitors")) {}

 private:
  // The scanners stand in a ring, along which each visitor walks for a few stops. Most come in the middle of the time.
  void make_up(Recording& recording) const override {
    Random random(seed());
    const Duration half = (recording.end - recording.start) / 2 + 1us;
    for (std::int64_t visitor = 0; visitor < visitors_; ++visitor) {
      const std::string address = address_of(random.next());
      Timestamp time = recording.start + between(0us, half, random);
      time += between(0us, half, random);
      std::uint64_t scanner = random.below(devices());
      for (std::uint64_t stops = 1 + random.below(4); stops > 0; --stops) {
        const Timestamp leaves = time + between(5min, 40min, random);
        for (; scanner == device() && time < leaves && time <= recording.end; time += every()) {
          if (recording.rows.size() == Recording::kMaxRows)
            throw Error("the visitors make too many rows", "Use fewer.");
          recording.rows.push_back({time, address});
        }
        time = leaves;
        scanner = (scanner + (random.chance(0.8) ? 1 : devices() - 1)) % devices();
      }
    }
  }

  static std::string address_of(std::uint64_t bits) {
    std::string address = "02";  // The prefix of addresses that belong to no maker.
    for (int part = 0; part < 5; ++part, bits >>= 8U) address += fmt::format(":{:02x}", bits % 256);
    return address;
  }

  std::int64_t visitors_;
};

}  // namespace

void add_sources(Registry& registry) {
  registry.add<Gps>();
  registry.add<Scanner>();
}

}  // namespace bennu::mobility
