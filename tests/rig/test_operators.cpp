#include "tests/rig/test_operators.hpp"

#include "base/event.hpp"
#include "operators/builtin/builtin.hpp"
#include "processes/load.hpp"
#include "tests/rig/story_operators.hpp"
#include "tests/support/files.hpp"

namespace bennu::test {
namespace {

const Schema& stamped() {
  static const Schema schema(
      {{"timestamp", Type::kTimestamp}, {"i", Type::kInt}, {"path", Type::kText}, {"hash", Type::kInt}});
  return schema;
}

OperatorSpec spec_of(std::string_view type) {
  return {.type = type,
          .params = {{.name = "tag", .required = true}, {.name = "by", .kind = ParamKind::kColumns}},
          .key_param = "by"};
}

class Stamp : public Stateful<Stamp> {
 public:
  static OperatorSpec spec() { return spec_of("test.stamp"); }
  explicit Stamp(const Params& params) : tag_(params.text("tag")) {}

  void on_batch(const Batch& rows, Context& context) override { context.emit(stamp(rows, context)); }
  void on_group_grown(std::string_view /*op*/, std::uint32_t instances, Context& /*context*/) override {
    fold(instances);
  }
  void serialize(auto& archive, unsigned /*version*/) { archive(hash_, held_); }

 protected:
  void fold(std::uint64_t value) { hash_ = Random(hash_ ^ value).next(); }

  Batch stamp(const Batch& rows, Context& context) {
    BatchBuilder out(stamped());
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      const Event event(rows, row);
      fold(stable_hash(to_text(event.get("i")) + to_text(event.get("hash")), context.random().next()));
      out.add({event.get("timestamp"), event.get("i"), to_text(event.get("path")) + tag_,
               static_cast<std::int64_t>(hash_ >> 1U)});
    }
    return out.finish();
  }

  const std::string& tag() const { return tag_; }
  std::vector<Batch>& held() { return held_; }

 private:
  std::string tag_;
  std::uint64_t hash_ = 0;
  std::vector<Batch> held_;
};

class Ticking final : public Stamp {
 public:
  static OperatorSpec spec() {
    OperatorSpec spec = spec_of("test.ticking");
    spec.uses_timers = true;
    return spec;
  }
  using Stamp::Stamp;

  void on_batch(const Batch& rows, Context& context) override {
    if (held().empty() && context.random().chance(0.7)) {
      Stamp::on_batch(rows, context);
      return;
    }
    if (held().empty()) context.set_timer(1, 15ms);
    held().push_back(rows);
  }
  void on_timer(TimerId /*timer*/, Timestamp now, Context& context) override {
    fold(static_cast<std::uint64_t>(now.time_since_epoch().count()));
    on_end(context);
  }
  void on_end(Context& context) override {
    for (const Batch& rows : std::exchange(held(), {})) Stamp::on_batch(rows, context);
  }
  Timestamp output_watermark(Timestamp /*input*/) const override { return kNoWatermark; }
};

class Gate final : public Stamp {
 public:
  static OperatorSpec spec() {
    OperatorSpec spec = spec_of("test.gate");
    spec.outputs = {kOutPort, "back"};
    return spec;
  }
  using Stamp::Stamp;

  void on_batch(const Batch& in, Context& context) override {
    const Batch rows = stamp(in, context);
    Selection again;
    Selection through;
    for (std::uint32_t row = 0; row < rows.rows(); ++row) {
      const std::string_view path = rows.find("path")->text(row);
      (path.find(tag()) == path.rfind(tag()) ? again : through).push_back(row);
    }
    context.emit("back", rows.select(again));
    context.emit(rows.select(through));
  }
  Timestamp output_watermark(Timestamp /*input*/) const override { return kNoWatermark; }
};

}  // namespace

const Registry& test_registry() {
  static const Registry registry = [] {
    Registry all = builtin_operators();
    add_story_operators(all);
    all.add<Stamp>();
    all.add<Ticking>();
    all.add<Gate>();
    return all;
  }();
  return registry;
}

Plan plan_of(const std::string& yaml, const Registry& registry) {
  const TempFolder folder;
  LoadedProcess loaded = load_process(folder.write("p.yaml", "bennu: 1\nname: p\n" + yaml), {}, registry, Paths::kHere);
  if (!loaded.errors.empty()) throw UsageError(loaded.errors.front());
  return std::move(loaded.plan);
}

}  // namespace bennu::test
