#include <cmath>

#include "operators/privacy/algorithms.hpp"

namespace bennu::privacy {
namespace {

// Protects each object by itself, with a privacy loss of epsilon.
class Randomiser : public PrivacyAlgorithm {
 public:
  using PrivacyAlgorithm::PrivacyAlgorithm;

 protected:
  // Noise is added to whole numbers of steps, of which a sensitivity has so many.
  static constexpr double kSteps = 0x1p20;
  static constexpr double kMostSensitivities = 0x1p30;

  double epsilon() const { return epsilon_; }

  // The Laplace mechanism, for numbers whose changes sum to at most `sensitivity`.
  void blur(Numbers& numbers, double sensitivity) {
    const double step = sensitivity / kSteps;
    // Rounding may move two values apart by a little more than a step.
    const double steps = kSteps + 2 * static_cast<double>(numbers.size());
    const auto scale = static_cast<std::uint64_t>(std::ceil(steps / epsilon_));
    for (double& number : numbers)
      number = static_cast<double>(std::llround(number / step) + noise().laplace(scale)) * step;
  }

  static std::string fault_of_size(const Numbers& numbers, double sensitivity) {
    const auto fits = [sensitivity](double number) { return std::abs(number) <= kMostSensitivities * sensitivity; };
    return std::ranges::all_of(numbers, fits) ? "" : "it has a number that is too large for the noise to hide it";
  }

 private:
  virtual void tune(const Params& /*params*/) {}
  virtual void randomise(PersonalData& object) = 0;

  void configure(const Params& params) final {
    epsilon_ = params.number("epsilon");
    tune(params);
  }

  void transform(std::vector<PersonalData>& objects) final {
    for (PersonalData& object : objects) randomise(object);
  }

  double epsilon_ = 0;
};

// A move by `radius` changes each distance by at most that.
class NoisyDistances final : public Randomiser {
 public:
  using Randomiser::Randomiser;

 private:
  std::vector<ParamSpec> own_parameters() const override { return {parameter("epsilon"), parameter("radius")}; }
  void tune(const Params& params) override { radius_ = params.number("radius"); }
  std::string fault_in(const Numbers& numbers) const override { return fault_of_size(numbers, radius_); }

  void randomise(PersonalData& object) override {
    auto& distances = std::get<Numbers>(object.data);
    blur(distances, radius_ * static_cast<double>(distances.size()));
    for (double& distance : distances) distance = std::max(0.0, distance);
  }

  double radius_ = 0;
};

// Whether a sensor leaves its safe zone then depends on the noisy vector alone.
class NoisyVector final : public Randomiser {
 public:
  using Randomiser::Randomiser;

 private:
  std::vector<ParamSpec> own_parameters() const override { return {parameter("epsilon"), parameter("sensitivity")}; }
  void tune(const Params& params) override { sensitivity_ = params.number("sensitivity"); }
  std::string fault_in(const Numbers& numbers) const override { return fault_of_size(numbers, sensitivity_); }
  void randomise(PersonalData& object) override { blur(std::get<Numbers>(object.data), sensitivity_); }

  double sensitivity_ = 0;
};

// The noise is added in space, where no pole or date line is special, and the result is put back on the surface.
class NoisyPositions final : public Randomiser {
 public:
  using Randomiser::Randomiser;

 private:
  std::vector<ParamSpec> own_parameters() const override { return {parameter("epsilon"), parameter("radius")}; }
  void tune(const Params& params) override { radius_ = params.number("radius"); }

  void randomise(PersonalData& object) override {
    auto& points = std::get<Numbers>(object.data);
    const double sensitivity = std::numbers::sqrt3 * radius_ * static_cast<double>(points.size()) / 2;
    for (std::size_t at = 0; at < points.size(); at += 2) {
      const double latitude = points[at] * kDegree;
      const double longitude = points[at + 1] * kDegree;
      Numbers space{kEarthMetres * std::cos(latitude) * std::cos(longitude),
                    kEarthMetres * std::cos(latitude) * std::sin(longitude), kEarthMetres * std::sin(latitude)};
      blur(space, sensitivity);
      points[at] = std::atan2(space[2], std::hypot(space[0], space[1])) / kDegree;
      points[at + 1] = std::atan2(space[1], space[0]) / kDegree;
    }
  }

  double radius_ = 0;
};

// Each entry says whether a place was visited.
class RandomisedResponse final : public Randomiser {
 public:
  using Randomiser::Randomiser;

 private:
  std::vector<ParamSpec> own_parameters() const override { return {parameter("epsilon")}; }

  void randomise(PersonalData& object) override {
    for (double& entry : std::get<Numbers>(object.data)) entry = (entry != 0) != noise().lies(epsilon()) ? 1 : 0;
  }
};

// A sketch alone would still show which transitions never occurred, so its counters get noise too.
class SketchedTransitions final : public Randomiser {
 public:
  using Randomiser::Randomiser;

 private:
  static constexpr double kRisk = 0.05;

  std::vector<ParamSpec> own_parameters() const override {
    std::vector<ParamSpec> own{parameter("epsilon"), parameter("error", "0.01")};
    if (data_type() == DataType::kTrajectories) own.push_back(parameter("cell"));
    return own;
  }

  void tune(const Params& params) override { grid_ = sketch::Grid::with(params.number("error"), kRisk); }

  std::string fault_in(const Numbers& numbers) const override {
    const auto is_count = [](double number) { return number >= 0 && number <= 1e15 && number == std::floor(number); };
    const bool fine = data_type() != DataType::kVector || std::ranges::all_of(numbers, is_count);
    return fine ? "" : "it has a frequency that is not a whole number from 0 to 10^15";
  }

  void randomise(PersonalData& object) override {
    sketch::CountMin counts(grid_);
    if (data_type() == DataType::kVector) {
      std::size_t place = 0;
      for (const double count : std::get<Numbers>(object.data))
        counts.add(std::to_string(++place), std::llround(count));
    } else {
      const Items items = items_of(object);
      for (std::size_t to = 1; to < items.size(); ++to) counts.add(items[to - 1] + sketch::kKeySeparator + items[to]);
    }
    const double scale = std::ceil((grid_.depth + 1) / epsilon());
    counts.perturb([&] { return noise().laplace(static_cast<std::uint64_t>(scale)); }, 2 * scale * scale);
    object.data = std::move(counts);
  }

  sketch::Grid grid_;
};

}  // namespace

std::unique_ptr<PrivacyAlgorithm> randomisation(DataType data, AttackType attack) {
  if (attack == AttackType::kDistance) return std::make_unique<NoisyDistances>(data);
  if (attack == AttackType::kSafeZone) return std::make_unique<NoisyVector>(data);
  if (attack == AttackType::kTransition) return std::make_unique<SketchedTransitions>(data);
  if (data == DataType::kVector) return std::make_unique<RandomisedResponse>(data);
  return std::make_unique<NoisyPositions>(data);
}

}  // namespace bennu::privacy
