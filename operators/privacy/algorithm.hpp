#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "operators/api/params.hpp"
#include "operators/lift/storage.hpp"
#include "operators/privacy/noise.hpp"
#include "operators/sketch/count_min.hpp"

// LIFT's privacy library. docs/privacy.md says what each algorithm promises.
namespace bennu::privacy {

enum class DataType : std::uint8_t { kTrajectories, kSequences, kTransactions, kVector };
enum class AttackType : std::uint8_t { kDistance, kLocation, kSafeZone, kTransition, kProfile, kHistory };

// As users write them, in the order of the enumerations.
const std::vector<std::string_view>& data_type_names();
const std::vector<std::string_view>& attack_type_names();
// Each throws a UsageError if there is none.
DataType data_type_named(const std::string& name);
AttackType attack_type_named(const std::string& name);

// Whether its algorithms hide people among each other, and so need all their objects in one call.
constexpr bool is_multi_source(AttackType attack) { return attack >= AttackType::kProfile; }

// A vector; or a trajectory, as a latitude and a longitude for each point.
using Numbers = std::vector<double>;
// A sequence, or a transaction.
using Items = std::vector<std::string>;

// Of the numbers or items of one object.
constexpr std::size_t kMaxObjectSize = 2000;

// One person's data. Only a result can be a sketch, or nothing, which means that it is withheld.
struct PersonalData {
  std::variant<std::monostate, Numbers, Items, sketch::CountMin> data;
  std::string sensitive;  // Against the history attack: what must not be inferred from the data.

  void serialize(auto& archive, unsigned /*version*/) { archive(data, sensitive); }
};

class PrivacyAlgorithm {
 public:
  // Throws a UsageError, which names the pairs that make sense, for one that does not.
  static std::unique_ptr<PrivacyAlgorithm> get_instance(DataType data, AttackType attack);
  // Those of all algorithms for one person's data, or of all those for groups.
  static std::vector<ParamSpec> parameters(bool multi_source);

  explicit PrivacyAlgorithm(DataType data) : data_(data) {}
  virtual ~PrivacyAlgorithm() = default;

  // Throws a UsageError, with the key, for one that is absent, out of range, or not this algorithm's.
  void set_parameters(const Settings& settings);
  // Why `protect` cannot take the object, in words that give nothing of it away. Empty if it can.
  std::string fault_of(const PersonalData& object) const;
  // Returns an object for each, in order. Throws an Error if one has a fault, or no parameters are set.
  std::vector<PersonalData> protect(std::vector<PersonalData> objects);
  // The same for objects as a Storage holds them. `objectData` is a vector, or a text with commas between its items,
  // and `sensitive` is as above. A result has no other key, but the attack's name as its `metaData`.
  std::vector<lift::DataObject> apply(const std::vector<lift::DataObject>& objects);

  // It starts with a secret of its own. An operator saves it, so that a replay gives the same results.
  Noise& noise() { return noise_; }

 protected:
  // The object's own items, or the cells that its trajectory passes, each as "latitude longitude".
  Items items_of(const PersonalData& object) const;
  DataType data_type() const { return data_; }

 private:
  // Those that it takes, with its own defaults.
  virtual std::vector<ParamSpec> own_parameters() const = 0;
  virtual void configure(const Params& params) = 0;
  // Of numbers that are finite.
  virtual std::string fault_in(const Numbers& /*numbers*/) const { return ""; }
  virtual void transform(std::vector<PersonalData>& objects) = 0;

  DataType data_;
  AttackType attack_{};
  bool configured_ = false;
  double cell_metres_ = 0;
  Noise noise_ = Noise::secret();
};

}  // namespace bennu::privacy
