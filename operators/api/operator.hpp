#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/archive.hpp"
#include "base/batch.hpp"
#include "base/error.hpp"
#include "operators/api/context.hpp"
#include "operators/api/key_groups.hpp"
#include "operators/api/params.hpp"

namespace bennu {

// Keyed state, a part for each key group. An empty part stands for a group without keys.
using StateParts = std::map<std::uint32_t, Bytes>;

struct SavedState {
  Bytes main;
  StateParts parts;  // From `save`, only those changed since the last `save` or `load`; for `load`, all.

  void serialize(auto& archive, unsigned /*version*/) { archive(main, parts); }
};

// State that is saved in parts, so that a checkpoint can skip the unchanged ones. KeyedState is one.
class PartedState {
 public:
  virtual ~PartedState() = default;
  virtual StateParts save_changed() = 0;
  virtual void load(const StateParts& parts) = 0;
  // Needed for a type that is `tunable` or `rescales`.
  virtual void mark_all_changed() { throw Error("its keyed state cannot be carried over"); }
};

// By input port. A port is absent if its columns are not known before the process runs.
using InputSchemas = std::map<std::string, Schema, std::less<>>;

enum class InputStatus : std::uint8_t {
  kUnavailable,  // Its sender's device is gone, or no device can run it.
  kSilent,       // Nothing has come for the operator's `expect_every`, though nothing holds the sender up.
  kBack,         // From either of those.
  kEnded,
};

// One sending instance on one input port.
struct InputName {
  std::string_view port;
  std::string_view sender;  // The operator's name.
  std::uint32_t index = 0;  // In its group.
};

struct InputChange {
  InputName input;
  InputStatus status = InputStatus::kUnavailable;
  Timestamp at;      // By the wall clock; not set for kEnded.
  std::string node;  // The sender's, as last known; not set for kEnded.
};

enum class Beginning : std::uint8_t { kNewRun, kAfterReset };

// An operator's output must be a function of its state and its steps: no clock, socket, address or hash-table order.
// Its constructor takes `const Params&`, checks them (UsageError, with the key) and touches nothing outside.
// A row that it cannot process goes to Context::reject; an exception fails the whole instance.
class Operator {
 public:
  virtual ~Operator() = default;

  // For `bennu check`: the columns of the `out` port, if they can be known. Throws a UsageError if the inputs cannot
  // work. It may read a file's header, and returns nothing if the file is not on this machine.
  virtual std::optional<Schema> describe(const InputSchemas& /*inputs*/) const { return std::nullopt; }

  // Called on an instance that starts without state, in place of `load`. It may look at the world and prepare it:
  // the state that it leaves is the first checkpoint. If the node fails before that is stored, it is called again.
  virtual void begin(Beginning /*why*/) {}

  // The batch is never empty.
  virtual void on_batch(const Batch& /*rows*/, Context& /*context*/) {}
  virtual void on_watermark(Timestamp /*watermark*/, Context& /*context*/) {}
  virtual void on_timer(TimerId /*timer*/, Timestamp /*now*/, Context& /*context*/) {}
  // A group that this operator sends to or receives from has grown to `instances`.
  virtual void on_group_grown(std::string_view /*op*/, std::uint32_t /*instances*/, Context& /*context*/) {}
  // Comes before the watermark that an input no longer holds back.
  virtual void on_input_changed(const InputChange& /*change*/, Context& /*context*/) {}
  // A person has started this operator by hand, with these values.
  virtual void on_signal(const NamedTexts& /*values*/, Context& /*context*/) {}
  // Every input has ended, or a source has finished or been stopped. Nothing follows.
  virtual void on_end(Context& /*context*/) {}

  // The oldest timestamp that it may still put out, given the watermark of its input.
  virtual Timestamp output_watermark(Timestamp input) const { return input; }

  // A sink first makes durable all that it has written.
  virtual SavedState save() { return {}; }
  virtual void load(const SavedState& /*state*/) {}
  // As `save`, with the unchanged parts too. In a live update, an operator with the new parameters loads it.
  virtual SavedState save_all() { return save(); }
  // For a type that `rescales`, in place of `begin` or `load`, once for each earlier instance that had keys which are
  // now this one's. `other` is of the same class, and has loaded that one's main state and its parts for `groups`.
  virtual void absorb(Operator& /*other*/, KeyGroupSet /*groups*/) { throw Error("its state cannot be divided"); }
};

// What a source found when it looked outside.
struct Poll {
  std::optional<Bytes> reading;  // Journalled: the rows, or only a position if they can be read again.
  Instant again_at = kNever;     // Without a reading: when to look again.
};

// What a source or an agent may use outside its steps. It outlives them, and any thread may call it.
class Surroundings {
 public:
  virtual ~Surroundings() = default;

  // Has `poll` called soon.
  virtual void wake() = 0;
  // For the node's log, as when the other side goes down or comes back.
  virtual void log(const std::string& text) = 0;
  // Names the instance, the same way on every node, and differently in every deployment.
  virtual std::string instance_id() const = 0;
  // In the simulator nothing outside may be touched: no socket, no program.
  virtual bool is_simulated() const = 0;
};

// A source's step has two halves, of which a replay repeats only the second.
class Source : public Operator {
 public:
  // May use the clock and the world, and must not change what `save` saves. A reading is passed on at once.
  virtual Poll poll(Instant now) = 0;
  virtual void on_reading(std::string_view reading, Context& context) = 0;

  // Called once, after any replay and before the first `poll`. Connections and threads start here or later, and end in
  // the destructor. An exception fails the instance and, at its start, the activation.
  virtual void connect(Surroundings& /*surroundings*/) {}
  // The first `readings` that this object's `poll` has returned are safe, so their senders may be acknowledged.
  virtual void on_committed(std::uint64_t /*readings*/) {}
  // Whether `on_committed` should come as soon as there is news, and not only before the next poll.
  virtual bool awaits_commit() const { return false; }
};

// Acts on a world that may be slow or down: a network sink, a workflow. Its steps only change its state, such as a
// queue of rows to send. `poll` does what that state calls for, without blocking, and returns what came of it as a
// reading. It is called after each run of steps, and only once they are all committed. So an action is never based on a
// step that a failure takes back, and is repeated only if its outcome was not journalled yet.
class Agent : public Source {
 public:
  // Both depend on the state alone. Without room it is given no batch, and its senders buffer.
  virtual bool has_room() const = 0;
  // It ends only once its input has, and it is idle.
  virtual bool is_idle() const = 0;
};

// For a sink to throw from `on_batch`, before it has changed its state or put anything out, when its target cannot take
// the rows just now, as on a full disk. The flow pauses with this message, and the step is tried again.
class Setback : public Error {
 public:
  using Error::Error;
};

// Gives `save` and `load` to a class that has `serialize(archive, version)`, and perhaps keyed state.
template <class Derived, class Base = Operator>
class Stateful : public Base {
 public:
  SavedState save() override {
    PartedState* keyed = keyed_state();
    return {encode(static_cast<const Derived&>(*this)), keyed != nullptr ? keyed->save_changed() : StateParts()};
  }
  void load(const SavedState& state) override {
    decode_into(state.main, static_cast<Derived&>(*this));
    if (PartedState* keyed = keyed_state()) keyed->load(state.parts);
  }
  SavedState save_all() override {
    if (PartedState* keyed = keyed_state()) keyed->mark_all_changed();
    return save();
  }

 protected:
  virtual PartedState* keyed_state() { return nullptr; }
};

}  // namespace bennu
