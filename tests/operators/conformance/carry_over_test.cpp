#include <gmock/gmock.h>

#include "operators/api/harness.hpp"
#include "operators/builtin/builtin.hpp"
#include "tests/support/files.hpp"

// Holds each type to what it declares for live updates, on its own examples.
namespace bennu::test {
namespace {

constexpr std::size_t kRowsInAStep = 9;

// The instances of one operator, as the layer would drive them.
class Group {
 public:
  Group(const OperatorSpec& spec, Settings with) : spec_(spec), with_(std::move(with)) {
    const Params params(spec.params, with_);
    if (!spec.key_param.empty()) by_ = params.names(spec.key_param);
    instances_.push_back(std::make_unique<Harness>(spec, with_));
  }

  void feed(const std::string& port, const Batch& rows) {
    const std::vector<Selection> shares = split_by_key(rows, by_, size());
    for (std::uint32_t index = 0; index < size(); ++index) {
      if (!shares[index].empty()) instances_[index]->feed(rows.select(shares[index]), port);
    }
  }

  void watermark(Timestamp time) {
    for (const auto& instance : instances_) instance->watermark(time);
  }

  // An ordinary checkpoint comes first, so that the state is not all among the changed parts anyway.
  Harness::Checkpoint whole_state(std::uint32_t index) {
    Harness::Checkpoint checkpoint = instances_[index]->checkpoint();
    checkpoint.state = instances_[index]->op().save_all();
    return checkpoint;
  }

  void reload() { instances_.front()->restore(whole_state(0)); }

  void rescale(std::uint32_t instances) {
    std::vector<std::unique_ptr<Harness>> heirs;
    for (std::uint32_t heir = 0; heir < instances; ++heir) {
      const std::unique_ptr<Operator> op = create();
      for (std::uint32_t index = 0; index < size(); ++index) {
        const KeyGroupSet groups = groups_of(index, size()) & groups_of(heir, instances);
        if (groups.none()) continue;
        SavedState share = whole_state(index).state;
        std::erase_if(share.parts, [&](const auto& part) { return !groups[part.first]; });
        const std::unique_ptr<Operator> earlier = create();
        earlier->load(share);
        op->absorb(*earlier, groups);
      }
      Harness::Checkpoint start = instances_.front()->checkpoint();
      start.state = op->save();
      heirs.push_back(std::make_unique<Harness>(spec_, with_, start));
    }
    collect();
    instances_ = std::move(heirs);
  }

  std::multiset<std::string> finish() {
    for (const auto& instance : instances_) instance->end();
    collect();
    return output_;
  }

 private:
  std::uint32_t size() const { return static_cast<std::uint32_t>(instances_.size()); }
  std::unique_ptr<Operator> create() const { return spec_.create(Params(spec_.params, with_)); }

  void collect() {
    for (const auto& instance : instances_) {
      for (const Harness::Output& output : instance->outputs()) {
        for (const std::string& row : rows_as_text(output.rows)) output_.insert(output.port + ": " + row);
      }
    }
  }

  const OperatorSpec& spec_;
  Settings with_;
  Names by_;
  std::vector<std::unique_ptr<Harness>> instances_;
  std::multiset<std::string> output_;
};

// The watermark stays a step behind, so that rows are waiting whenever `between` is called.
std::multiset<std::string> output_of(const OperatorSpec& spec, Example example,
                                     const std::function<void(Group&, std::size_t step)>& between) {
  const TempFolder folder;
  for (const auto& [name, contents] : example.files) example.with["path"] = folder.write(name, contents);
  example.with.erase("max_keys");  // Which holds for each instance.
  Group group(spec, example.with);
  for (std::size_t step = 0, fed = 1; std::exchange(fed, 0) > 0; ++step) {
    Timestamp oldest = Timestamp::max();
    for (const auto& [port, rows] : example.inputs) {
      const std::size_t first = step * kRowsInAStep;
      if (first >= rows.rows()) continue;
      group.feed(port, rows.slice(first, std::min(kRowsInAStep, rows.rows() - first)));
      oldest = std::min(oldest, std::get<Timestamp>(rows.find(kTimestampColumn)->value(first)));
      ++fed;
    }
    if (fed > 0) group.watermark(oldest);
    between(group, step);
  }
  return group.finish();
}

void expect_same_output(const OperatorSpec& spec, const std::function<void(Group&, std::size_t)>& between) {
  for (const Example& example : spec.examples()) {
    const std::multiset<std::string> undisturbed = output_of(spec, example, [](Group&, std::size_t) {});
    EXPECT_EQ(output_of(spec, example, between), undisturbed) << spec.type;
  }
}

TEST(CarryOver, ATypeThatRescalesPutsOutTheSameRowsHoweverItsStateIsDivided) {
  const Registry registry = builtin_operators();
  int tried = 0;
  for (const std::string& type : registry.types()) {
    if (!registry.at(type).rescales) continue;
    ++tried;
    expect_same_output(registry.at(type), [](Group& group, std::size_t step) {
      group.rescale(std::array{2U, 5U, 3U, 1U, 64U, 7U}.at(step % 6));
    });
  }
  EXPECT_GE(tried, 8);
}

TEST(CarryOver, ATunableTypeNamesItsOwnParametersAndSavesAllItsState) {
  const Registry registry = builtin_operators();
  for (const std::string& type : registry.types()) {
    const OperatorSpec& spec = registry.at(type);
    for (const std::string_view name : spec.tunable) {
      EXPECT_EQ(std::ranges::count(spec.params, name, &ParamSpec::name), 1) << type << ": " << name;
    }
    if (spec.tunable.empty() || spec.role != Role::kTransform) continue;
    expect_same_output(spec, [](Group& group, std::size_t /*step*/) { group.reload(); });
  }
}

}  // namespace
}  // namespace bennu::test
