#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operators/api/pacer.hpp"
#include "operators/api/registry.hpp"
#include "operators/io/record_reader.hpp"
#include "operators/io/survey.hpp"

namespace bennu::mobility {

// One device's share of what all devices recorded.
struct Recording {
  static constexpr std::size_t kMaxRows = 10'000'000;

  Timestamp start;  // Of the whole, as is the end.
  Timestamp end;
  std::vector<std::vector<Value>> rows;  // Each starts with its time.
  Names warnings;
  Names faults;  // One for each line of the file that cannot be read.
};

// Stands in for one of many devices' receivers: it plays that device's rows of a file, or made-up ones. All devices
// keep the same clock, also while they have no row. Its state holds no row.
class Player : public Stateful<Player, Source> {
 public:
  std::optional<Schema> describe(const InputSchemas& /*inputs*/) const final { return schema_; }
  void begin(Beginning why) final;
  Poll poll(Instant now) final;
  void on_reading(std::string_view reading, Context& context) final;

  void serialize(auto& archive, unsigned /*version*/) { archive(survey_, played_); }

 protected:
  static OperatorSpec declare(OperatorSpec spec, std::string_view id_column);

  // For each column after the time, the file's is named by the parameter of the same name. If the file has more ids
  // than there are devices, they are either dealt out in turn or left out.
  Player(const Params& params, Schema schema, bool deals);

  std::uint64_t device() const { return device_; }
  std::uint64_t devices() const { return devices_; }
  std::uint64_t seed() const { return seed_; }
  Duration every() const { return every_; }

 private:
  // Adds this device's rows from `start` to `end`, in any order.
  virtual void make_up(Recording& recording) const = 0;
  // Why a row of the file makes no sense, or empty.
  virtual std::string fault_of(const std::vector<Value>& /*row*/) const { return ""; }

  const Recording& recording();
  std::string chosen_file() const;
  ReadOptions read_options(const std::string& file) const;
  const ColumnPlan& column_for(const std::string& parameter, const std::string& name) const;
  Recording read_file() const;
  std::string read_values(const RecordReader& reader, std::span<const ColumnPlan* const> columns,
                          std::vector<Value>& row) const;
  std::size_t rows_until(std::optional<Timestamp> time);

  Schema schema_;
  bool deals_;
  std::string path_;  // Empty for made-up rows.
  std::string time_column_;
  NamedTexts columns_;  // By parameter: the id's, and then the values'.
  std::uint64_t device_;
  std::uint64_t devices_;
  std::uint64_t seed_;
  Duration every_;
  Duration duration_;
  std::optional<double> speed_;
  std::optional<Duration> replay_in_;

  std::optional<Recording> recording_;
  std::optional<Pacer> pacer_;
  Instant rests_until_;

  Survey survey_;
  std::optional<Timestamp> played_;  // The rows up to and including this time.
};

}  // namespace bennu::mobility
