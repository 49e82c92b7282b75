#include "operators/privacy/support.hpp"

#include "base/error.hpp"
#include "operators/lift/storage.hpp"

namespace bennu::privacy {
namespace {

constexpr std::string_view kVectorKey = "vector";

}  // namespace

PrivateSupport::PrivateSupport(lift::StreamProvider& filter, std::shared_ptr<const lift::Function> function,
                               const lift::Event& configuration)
    : privacy_{{"data", "vector"}}, zone_(protected_, std::move(function), configuration) {
  privacy_.set("attack", configuration.get("attack"));
  if (!is_missing(configuration.get("data"))) privacy_.set("data", configuration.get("data"));
  const DataType data = data_type_named(privacy_.text("data"));
  const AttackType attack = attack_type_named(privacy_.text("attack"));
  algorithm_ = PrivacyAlgorithm::get_instance(data, attack);
  if (attack >= AttackType::kTransition) {
    throw UsageError(Problem{.key = "attack",
                             .cause = "its algorithm leaves no vector to monitor",
                             .fix = "Use distance, location or safe_zone."});
  }
  Settings settings;
  for (const ParamSpec& spec : PrivacyAlgorithm::parameters(false)) {
    privacy_.set(spec.name, configuration.get(spec.name));
    if (!is_missing(configuration.get(spec.name))) settings.emplace(spec.name, configuration.text(spec.name));
  }
  algorithm_->set_parameters(settings);
  filter.register_listener(*this);
}

lift::Event PrivateSupport::anonymise_data(lift::Event event) {
  const lift::DataObject raw{{std::string(lift::kObjectDataKey), event.get(kVectorKey)}};
  event.set(kVectorKey, algorithm_->apply({raw}).front().get(lift::kObjectDataKey));
  return event;
}

void PrivateSupport::update(const lift::Event& event) {
  if (!is_missing(event.get(kVectorKey))) protected_.notify_listeners(anonymise_data(event));
}

}  // namespace bennu::privacy
