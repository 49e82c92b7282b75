#pragma once

#include <memory>
#include <utility>

#include "operators/lift/function.hpp"
#include "operators/lift/interfaces.hpp"

namespace bennu::lift {

// Threshold monitoring for a filter that conducts its own protocol. It listens to the filter, whose events have a
// vector under `vector`: at a sensor its own, at a coordinator the average of what the sensors have sent.
//
// A configuration may have `threshold`, `technique` (zones or balls) and `estimate`, the average at the last
// synchronisation. With an estimate, the vector's drift counts from its present value.
class GeometricSupport final : public ApplicationSupport, public StreamListener {
 public:
  GeometricSupport(StreamProvider& filter, std::shared_ptr<const Function> function, const Event& configuration)
      : function_(std::move(function)) {
    filter.register_listener(*this);
    update_configuration(configuration);
  }

  void update(const Event& event) override {
    if (const auto* vector = std::get_if<Vector>(&event.get("vector"))) vector_ = *vector;
  }

  void update_configuration(const Event& configuration) override {
    threshold_ = configuration.number("threshold").value_or(threshold_);
    if (const std::string technique = configuration.text("technique"); !technique.empty()) {
      technique_ = technique == "balls" ? Technique::kBalls : Technique::kZones;
    }
    if (const auto* estimate = std::get_if<Vector>(&configuration.get("estimate"))) {
      estimate_ = offset_ = *estimate;
      add_to(offset_, vector_.empty() ? estimate_ : vector_, -1);
    }
  }

  Event get_monitoring_technique() const override {
    return {{"technique", technique_ == Technique::kBalls ? "balls" : "zones"}, {"threshold", threshold_}};
  }

  bool check_if_local_violation() const override {
    if (vector_.empty() || estimate_.empty()) return !vector_.empty();
    Vector point = vector_;
    add_to(point, offset_);
    return !is_safe(*function_, technique_, point, {estimate_, side_of(function_->value(estimate_), threshold_)});
  }

  Event respond_to_local_violation() override { return {{"vector", vector_}}; }

  bool check_if_global_violation() const override {
    return !vector_.empty() && !estimate_.empty() && is_above(vector_) != is_above(estimate_);
  }

  // Makes the vector the estimate, and returns the configuration for the sensors.
  Event respond_to_global_violation() override {
    Event configuration = get_monitoring_technique();
    update_configuration(configuration.set("estimate", vector_));
    return configuration;
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(threshold_, technique_, vector_, estimate_, offset_); }

 private:
  bool is_above(const Vector& average) const { return function_->value(average) > threshold_; }

  std::shared_ptr<const Function> function_;
  double threshold_ = 0;
  Technique technique_ = Technique::kZones;
  Vector vector_;
  Vector estimate_;
  Vector offset_;
};

}  // namespace bennu::lift
