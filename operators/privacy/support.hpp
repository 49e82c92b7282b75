#pragma once

#include <memory>

#include "operators/lift/support.hpp"
#include "operators/privacy/algorithm.hpp"

namespace bennu::privacy {

// A sensor's threshold monitoring, behind a privacy algorithm. The test of the safe zone sees only the protected
// vector, so neither a report nor silence tells more than that does.
//
// The first configuration also has `attack`, perhaps `data` (by default vector), and the algorithm's parameters. Later
// ones come from the coordinator, and cannot change these.
class PrivateSupport final : public lift::ApplicationSupport, public lift::StreamListener {
 public:
  // Throws a UsageError for an algorithm that does not make a vector of one person's vector.
  PrivateSupport(lift::StreamProvider& filter, std::shared_ptr<const lift::Function> function,
                 const lift::Event& configuration);

  PrivacyAlgorithm& privacy_algorithm() { return *algorithm_; }
  // The event with its `vector` protected. Throws an Error if the algorithm cannot take it.
  lift::Event anonymise_data(lift::Event event);

  void update(const lift::Event& event) override;
  void update_configuration(const lift::Event& configuration) override { zone_.update_configuration(configuration); }
  lift::Event get_monitoring_technique() const override { return zone_.get_monitoring_technique().merge(privacy_); }
  bool check_if_local_violation() const override { return zone_.check_if_local_violation(); }
  lift::Event respond_to_local_violation() override { return zone_.respond_to_local_violation(); }
  bool check_if_global_violation() const override { return zone_.check_if_global_violation(); }
  lift::Event respond_to_global_violation() override { return zone_.respond_to_global_violation(); }

  void serialize(auto& archive, unsigned /*version*/) { archive(zone_, algorithm_->noise()); }

 private:
  lift::Event privacy_;
  std::unique_ptr<PrivacyAlgorithm> algorithm_;
  lift::StreamProvider protected_;
  lift::GeometricSupport zone_;
};

}  // namespace bennu::privacy
