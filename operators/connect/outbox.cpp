#include "operators/connect/outbox.hpp"

#include <algorithm>

#include "base/event.hpp"
#include "base/text.hpp"
#include "operators/io/row_format.hpp"
#include "operators/io/specs.hpp"

namespace bennu::connect {
namespace {

// Turns the rows of one batch into parcels.
class Packer {
 public:
  struct Options {
    bool csv = false;
    std::string id_column;
    std::string payload_column;
    std::string topic_column;
  };

  Packer(const Options& options, const Batch& rows, const Context& context)
      : options_(&options), rows_(rows), ids_(ids_of(context)), json_(rows.with(options.id_column, ids_)) {
    for (const Column& column : rows.columns()) columns_.push_back(&column);
  }

  // Throws an Error if the row lacks a value that is needed.
  Parcel pack(std::size_t row) const {
    Parcel parcel{.id = to_text(ids_.value(row)), .time = Event(rows_, row).timestamp()};
    if (!options_->topic_column.empty()) parcel.topic = needed(options_->topic_column, row);
    if (!options_->payload_column.empty()) {
      parcel.payload = needed(options_->payload_column, row);
    } else if (options_->csv) {
      append_csv_row(parcel.payload, columns_, row, {});
    } else {
      json_.append(parcel.payload, row);
    }
    return parcel;
  }

 private:
  Column ids_of(const Context& context) const {
    if (const Column* own = rows_.find(options_->id_column)) return *own;
    ColumnBuilder ids(Type::kText);
    for (std::size_t row = 0; row < rows_.rows(); ++row) ids.add_text(context.row_id(row));
    return ids.finish();
  }

  std::string needed(const std::string& name, std::size_t row) const {
    const Column* column = rows_.find(name);
    if (column == nullptr || !column->has(row)) throw Error("the row has no value in column " + in_quotes(name));
    return column->type() == Type::kBytes ? std::string(column->text(row)) : to_text(column->value(row));
  }

  const Options* options_;
  Batch rows_;
  Column ids_;
  JsonRows json_;
  std::vector<const Column*> columns_;
};

class Outbox final : public Stateful<Outbox, Agent> {
 public:
  Outbox(const Params& params, std::string_view label_param, Courier courier)
      : packing_{text_of(params, "format") == "csv", params.text("id_column"), text_of(params, "payload_column"),
                 text_of(params, label_param)},
        label_param_(label_param),
        exposure_(exposure_of(params)),
        most_bytes_(params.size("buffer")),
        courier_(std::move(courier)) {
    if (packing_.csv && !packing_.payload_column.empty()) {
      refuse("payload_column", "a single value is sent as it is, in no format", "Remove `format`.");
    }
  }
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;
  ~Outbox() override {
    if (tray_) tray_->close();
    if (work_.cancel) work_.cancel();
  }

  std::optional<Schema> describe(const InputSchemas& inputs) const override {
    const auto input = inputs.find(kInPort);
    if (input == inputs.end()) return std::nullopt;
    for (const auto& [key, name] : {std::pair(std::string_view("payload_column"), packing_.payload_column),
                                    std::pair(label_param_, packing_.topic_column)}) {
      if (name.empty() || input->second.find(name)) continue;
      refuse(key, "the input has no column " + in_quotes(name), suggest(name, input->second.names()));
    }
    return std::nullopt;
  }

  void on_batch(const Batch& rows, Context& context) override {
    const Packer packer(packing_, rows, context);
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      try {
        add(packer.pack(row));
      } catch (const Error& error) {
        context.reject(rows.slice(row, 1), error.what());
      }
    }
  }

  bool has_room() const override { return courier_.ring_rows || bytes_ < most_bytes_; }
  bool is_idle() const override { return courier_.ring_rows || parcels_.empty(); }

  void connect(Surroundings& surroundings) override {
    simulated_ = surroundings.is_simulated();
    if (simulated_) return;
    work_ = courier_.open();
    if (!exposure_.empty()) surroundings.log(exposure_);
    tray_ = std::make_unique<Tray>(surroundings, courier_.other_side);
  }

  Poll poll(Instant /*now*/) override {
    if (simulated_) return is_idle() ? Poll() : Poll{.reading = encode(Receipt{.through = total_})};
    tray_->mirror(parcels_, total_);
    // Only now, so that a reader never finds the tray empty of what was restored.
    if (!thread_.joinable()) thread_ = outside::start_thread([this] { work_.run(*tray_); });
    const std::optional<Receipt> receipt = tray_->take_receipt();
    return receipt ? Poll{.reading = encode(*receipt)} : Poll();
  }

  void on_reading(std::string_view reading, Context& context) override {
    const auto receipt = decode<Receipt>(reading);
    auto refusal = receipt.refused.begin();
    for (; !parcels_.empty() && parcels_.front().number <= receipt.through; drop_oldest()) {
      const Parcel& parcel = parcels_.front();
      if (refusal == receipt.refused.end() || refusal->first != parcel.number) continue;
      BatchBuilder row(
          Schema({{std::string(kTimestampColumn), Type::kTimestamp}, {"row_id", Type::kText}, {"text", Type::kText}}));
      row.add({parcel.time ? Value(*parcel.time) : Value(), parcel.id, parcel.payload});
      context.reject(row.finish(), (refusal++)->second);
    }
  }

  void load(const SavedState& state) override {
    Stateful::load(state);
    for (const Parcel& parcel : parcels_) bytes_ += size_of(parcel);
  }

  void serialize(auto& archive, unsigned /*version*/) { archive(parcels_, total_); }

 private:
  // The same on every machine, as a ring's contents depend on it.
  static std::size_t size_of(const Parcel& parcel) {
    constexpr std::size_t kOverhead = 128;
    return kOverhead + parcel.id.size() + parcel.topic.size() + parcel.payload.size();
  }

  void add(Parcel parcel) {
    if (const std::string objection = courier_.objection ? courier_.objection(parcel) : ""; !objection.empty()) {
      throw Error(objection);
    }
    parcel.number = ++total_;
    bytes_ += size_of(parcel);
    parcels_.push_back(std::move(parcel));
    if (!courier_.ring_rows) return;
    while (parcels_.size() > *courier_.ring_rows || (bytes_ > most_bytes_ && parcels_.size() > 1)) drop_oldest();
  }

  void drop_oldest() {
    bytes_ -= size_of(parcels_.front());
    parcels_.pop_front();
  }

  Packer::Options packing_;
  std::string_view label_param_;
  std::string exposure_;
  std::size_t most_bytes_;
  Courier courier_;
  std::deque<Parcel> parcels_;
  std::uint64_t total_ = 0;
  std::size_t bytes_ = 0;

  bool simulated_ = false;
  Courier::Work work_;
  std::unique_ptr<Tray> tray_;
  std::jthread thread_;  // Last, so that it ends first.
};

ParamSpecs format_params() {
  return {{.name = "format",
           .kind = ParamKind::kChoice,
           .help = "Each row as a JSON object, or as CSV without a header.",
           .initial = "json",
           .choices = {"json", "csv"}},
          {.name = "payload_column", .kind = ParamKind::kColumn, .help = "Sends only this column's value, as it is."}};
}

ParamSpecs queue_params() {
  return {{.name = "id_column",
           .kind = ParamKind::kColumn,
           .help = "In JSON, the key of the id by which a repeat is known. A column of that name is the id.",
           .initial = "row_id"},
          {.name = "buffer",
           .kind = ParamKind::kSize,
           .help = "How much it keeps itself.",
           .initial = "4MiB",
           .min = kKiB,
           .max = 32 * kMiB}};
}

}  // namespace

OperatorSpec outbox(const OutboxType& type) {
  return {.type = type.type,
          .help = type.help,
          .role = Role::kAgent,
          .params = joined({type.params, type.json_only ? ParamSpecs() : format_params(), queue_params()}),
          .outputs = {},
          .local = type.local,
          .examples = [with = type.example] { return std::vector<Example>{{with, {}, {{"in", example_rows()}}}}; },
          .create = [label = type.label_param, courier = type.courier](
                        const Params& params) { return std::make_unique<Outbox>(params, label, courier(params)); }};
}

}  // namespace bennu::connect
