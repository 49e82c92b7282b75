#include "processes/planner/mote_image.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/containers.hpp"
#include "base/units.hpp"
#include "operators/mining/operators.hpp"
#include "processes/planner/mote_expressions.hpp"
#include "processes/planner/mote_runtime.hpp"

namespace bennu::planner {
namespace {

using cql::Computed;
using Kind = Step::Kind;

// Rows that are held back. When there are more, those are sent on, which costs messages but changes no result.
constexpr std::size_t kHeldGroups = 8;
constexpr std::size_t kHeldAnomalies = 32;
constexpr std::size_t kMostColumns = 32;
// Each is a case in the program.
constexpr std::size_t kMostLedSensors = 400;
// On a mote with 32-bit doubles.
constexpr std::size_t kValueBytes = 6;
constexpr std::size_t kPartBytes = 200;
constexpr std::size_t kRuntimeBytes = 2 * kKiB;  // With the stack.
// A byte of flash for every three of the parts' source is on the safe side, and the runtime takes up to 12 KiB.
constexpr std::size_t kMostSourceBytes = 48 * kKiB;

std::int64_t seconds_of(Duration duration) { return duration / 1s; }

bool has_members(const Fragment& fragment, std::size_t on_sensors) {
  return on_sensors == fragment.chain.size() && fragment.combiner != nullptr &&
         fragment.combiner->kind == Kind::kRegions;
}

char letter_of(Type type) { return type_name(type).front(); }

std::string switch_over(const std::map<std::string, std::vector<SensorId>>& cases, std::string_view variable) {
  std::string code = fmt::format("  switch ({}) {{\n", variable);
  for (const auto& [result, ids] : cases)
    code += fmt::format("    case {}L:\n      return {};\n", fmt::join(ids, "L: case "), result);
  return code + "  }\n";
}

// Writes the C of one part. In its templates, @ stands for the part's prefix.
class PartWriter {
 public:
  // `measures` are those of all parts so far.
  PartWriter(const Fragment& fragment, Split split, std::uint16_t port, Names& measures)
      : fragment_(fragment),
        split_(split),
        port_(port),
        measures_(measures),
        period_(seconds_of(fragment.stream().network->sampling)) {
    for (const Field& field : fragment.after(split.on_sensors).columns->fields()) {
      if (field.name == kTimestampColumn) continue;
      sent_.push_back(field.name);
      types_ += letter_of(field.type);
    }
    sample();
    for (std::size_t step = 0; step < split.on_sensors && is_possible_; ++step) write_step(*fragment.chain[step]);
    is_possible_ = is_possible_ && sent_.size() <= kMostColumns && (!split.uses_leaders || can_lead());
    if (is_possible_) write_functions();
  }

  bool is_possible() const { return is_possible_; }
  std::size_t ram_bytes() const { return ram_bytes_; }
  std::size_t columns() const { return sent_.size(); }

  std::string state;      // Members of the struct.
  std::string functions;  // Among them @tick and @flush.
  std::string receiving;  // For bennu_receive.

 private:
  MoteValue variable(const MoteValue& value) {
    const std::string name = fmt::format("v[{}]", variables_++);
    if (!value.code.empty()) body_ += fmt::format("  {} = {};\n", name, value.code);
    return {name, value.type};
  }

  MoteValue expression(const cql::Syntax& syntax) {
    const std::optional<MoteValue> value = mote_expression(syntax, row_);
    is_possible_ = is_possible_ && value;
    return value.value_or(MoteValue());
  }

  void sample() {
    for (const auto& [name, type] : fragment_.scan->columns->fields()) {
      if (name == cql::kSensorColumn) row_[name] = {"whole(state.id)", Type::kInt};
      if (name == cql::kSensorColumn || name == kTimestampColumn) continue;
      if (!contains(measures_, name)) measures_.push_back(name);
      const auto index = std::ranges::find(measures_, name) - measures_.begin();
      body_ += fmt::format("  if (!measure({}, {})) return -1;\n", index, c_text(name));
      const char* conversion = type == Type::kInt ? "narrowed" : "flag";
      row_[name] =
          variable({fmt::format("{}(state.samples[{}])", type == Type::kDouble ? "" : conversion, index), type});
    }
  }

  void write_step(const Step& step) {
    if (step.kind == Kind::kFilter) {
      body_ += fmt::format("  if (!is_true({})) return {};\n", expression(*step.condition).code, passed_++);
    } else if (step.kind == Kind::kBursts) {
      write_bursts(step);
    } else if (step.kind == Kind::kWindow) {
      begin_aggregates(step);
    } else {
      MoteRow next;
      for (const Computed& output : step.outputs) {
        if (output.name == kTimestampColumn) continue;
        const MoteValue value = expression(output.value);
        next[output.name] = output.value.arguments.empty() ? value : variable(value);
      }
      row_ = std::move(next);
    }
  }

  void write_bursts(const Step& step) {
    const Params params = params_of(step);
    const mining::BurstRule rule(params);
    is_possible_ = is_possible_ && params.names("by").size() == 1;
    const int number = passed_++;
    state += fmt::format("  Forecast @forecast{};\n", number);
    if (rule.season > 0) state += fmt::format("  double @shape{}[{}];\n", number, rule.season);
    ram_bytes_ += kPartBytes + (4 * static_cast<std::size_t>(rule.season));
    functions +=
        fmt::format("\nstatic const Rule @rule{} = {{{}L, {}L, {}L, {}, {}, {}, {}, {:d}, {:d}, {:d}}};\n", number,
                    rule.window, rule.warm_up, rule.season, c_number(rule.alpha), c_number(rule.beta),
                    c_number(rule.gamma), c_number(rule.sigmas), rule.upwards, rule.downwards, rule.learns_bursts);
    const MoteValue value = as_real(expression(cql::column(params.text("of"))));
    const MoteValue expected = row_[std::string(mining::kExpectedColumn)] = variable({"", Type::kDouble});
    const MoteValue degree = row_[std::string(mining::kDegreeColumn)] = variable({"", Type::kDouble});
    body_ += fmt::format("  if (!is_burst(&state.@forecast{0}, &@rule{0}, {1}, {2}, &{3}, &{4})) return {0};\n", number,
                         rule.season > 0 ? fmt::format("state.@shape{}", number) : "0", value.code, expected.code,
                         degree.code);
  }

  // Each sample becomes the aggregates of itself alone, which are then merged as a leader merges those of sensors.
  void begin_aggregates(const Step& partial) {
    pane_ = partial.windows.front().second.range;
    is_possible_ = is_possible_ && pane_ % 1s == 0us && pane_ <= 24h * 365;
    MoteRow next;
    for (const Computed& key : partial.keys) next[key.name] = expression(key.value);
    for (const auto& [name, aggregate] : partial.outputs) {
      const cql::Syntax& argument = aggregate.arguments.front();
      next[name] = argument.kind == cql::Syntax::Kind::kStar ? MoteValue{"whole(1)"} : expression(argument);
      if (aggregate.name == "count") next[name] = {fmt::format("whole({}.ok)", next[name].code)};
    }
    row_ = std::move(next);
  }

  // For `merge`.
  std::string roles_in(const Step& window) const {
    std::string roles;
    for (const std::string& name : sent_) {
      const auto output = std::ranges::find(window.outputs, name, &Computed::name);
      if (output == window.outputs.end()) {
        roles += std::ranges::find(window.keys, name, &Computed::name) != window.keys.end() ? 'k' : '-';
      } else if (output->value.name == "min" || output->value.name == "max") {
        roles += output->value.name == "min" ? '<' : '>';
      } else {
        roles += '+';
      }
    }
    return roles;
  }

  bool can_lead() const {
    std::size_t led = 0;
    for (const auto& [leader, members] : fragment_.network.clusters) led += members.size();
    return split_.on_sensors == fragment_.chain.size() && led <= kMostLedSensors;
  }

  // @NAME_add takes a row, and @NAME_flush runs `send` on those that are held.
  void write_store(std::string_view name, std::size_t most, const std::string& send, const std::string& first_try) {
    state += fmt::format("  Held @{0};\n  Value @{0}_cells[{1}];\n", name, most * sent_.size());
    ram_bytes_ += most * sent_.size() * kValueBytes;
    functions += fmt::format(R"c(
static void @{0}_flush(void) {{
  Held *held = &state.@{0};
  Value *cells = state.@{0}_cells;
{3}  held->rows = 0;
}}

static void @{0}_add(unsigned long time, const Value *row) {{
  Held *held = &state.@{0};
  Value *cells = state.@{0}_cells;
  if (time != held->time) @{0}_flush();
  held->time = time;
{4}  if (held->rows == {1}) @{0}_flush();
  copy_row(cells + held->rows++ * {2}, row, {2});
}}
)c",
                             name, most, sent_.size(), send, first_try);
  }

  void write_groups(std::string_view name, const Step& window, std::string_view next) {
    const std::string roles = roles_in(window);
    const bool is_one_group = std::ranges::count(roles, 'k') <= (window.is_partial ? 1 : 0);
    write_store(name, is_one_group ? 1 : kHeldGroups,
                fmt::format("  for (; held->rows; --held->rows, cells += {}) @{}({}, cells);\n", sent_.size(), next,
                            window.is_partial ? "held->time < state.now ? held->time : state.now" : "held->time"),
                fmt::format("  {{\n    int group = held->rows;\n    while (group--)\n      if (merge(cells + group * "
                            "{}, row, \"{}\", \"{}\")) return;\n  }}\n",
                            sent_.size(), types_, roles));
  }

  void write_regions() {
    const Params params = params_of(*fragment_.combiner);
    mining::SensorField field = fragment_.field();
    std::map<std::string, std::vector<SensorId>> cases;
    for (const auto& [leader, members] : fragment_.network.clusters) {
      for (const SensorId member : members) {
        std::vector<SensorId> later = field.neighbours_of(member);
        std::erase_if(later,
                      [&, &members = members](SensorId other) { return other < member || !contains(members, other); });
        if (!later.empty()) cases[fmt::format("b == {}L", fmt::join(later, "L || b == "))].push_back(member);
      }
    }
    functions += fmt::format(
        "\nstatic int @are_neighbours(long a, long b) {{\n  if (a > b) return @are_neighbours(b, a);\n{}  return "
        "0;\n}}\n",
        switch_over(cases, "a"));
    const auto place = [&](const char* key) {
      return params.has(key) ? std::ranges::find(sent_, params.text(key)) - sent_.begin() : -1;
    };
    const MoteValue degree = params.has("degree")
                                 ? MoteValue{fmt::format("row[{}]", place("degree")), row_[params.text("degree")].type}
                                 : MoteValue{"whole(1)"};
    write_store("led", kHeldAnomalies,
                fmt::format("  send_regions({}U, \"{}\", held, cells, {}, {}, {}, @are_neighbours);\n", port_, types_,
                            sent_.size(), place("sensor"), place("degree")),
                fmt::format("  if (!is_true(compare('d', {}, real({}), 4))) return;\n", as_real(degree).code,
                            c_number(params.number("above"))));
  }

  void write_to_base(std::string_view name) {
    functions += fmt::format(
        "\nstatic void @{}(unsigned long time, const Value *row) {{ send_row({}U, \"{}\", time, row, \"{}\"); }}\n",
        name, port_, types_, has_members(fragment_, split_.on_sensors) ? ";" : "");
  }

  void write_leading() {
    if (fragment_.combiner->kind == Kind::kRegions) {
      write_regions();
    } else {
      write_to_base("to_base");
      write_groups("led", *fragment_.combiner, "to_base");
    }
    std::map<std::string, std::vector<SensorId>> cases;
    const auto& clusters = fragment_.network.clusters;
    for (auto cluster = std::next(clusters.begin()); cluster != clusters.end(); ++cluster)
      cases[fmt::format("{}L", cluster->first)] = cluster->second;
    functions += fmt::format(R"c(
static long @leader(void) {{
{}  return {}L;
}}

static void @deliver(unsigned long time, const Value *row) {{
  if (@leader() == state.id) @led_add(time, row);
  else send_to_leader(@leader(), {}U, time, row, {});
}}
)c",
                             switch_over(cases, "state.id"), clusters.begin()->first, port_, sent_.size());
    receiving = fmt::format(
        "  if (message.port == {}U && length == head + {} * sizeof(Value)) {{\n    @led_add(message.time, "
        "message.row);\n    return 1;\n  }}\n",
        port_, sent_.size());
  }

  void write_functions() {
    split_.uses_leaders ? write_leading() : write_to_base("deliver");
    std::string closing;  // Before a sample, whose time is `time`.
    std::string flushing;
    std::string handing_on = "@deliver(time, row)";
    if (split_.uses_leaders) {
      closing = fmt::format("  if (time >= state.@led.time + {}UL) @led_flush();\n", period_ + (pane_ > 0us ? 1 : 0));
      flushing = "  @led_flush();\n";
    }
    if (pane_ > 0us) {
      // They bear the last second of their window, or the present if they go early, so that they arrive in order.
      write_groups("own", *fragment_.chain.back(), "deliver");
      closing += "  if (time > state.@own.time) @own_flush();\n";
      flushing.insert(0, "  @own_flush();\n");
      handing_on = fmt::format("@own_add(time - time % {0}UL + {0}UL - 1, row)", seconds_of(pane_));
    }
    for (std::size_t index = 0; index < sent_.size(); ++index)
      body_ += fmt::format("  row[{}] = {};\n", index, row_[sent_[index]].code);
    const std::string probe = fmt::format(
        "  if (passed.as.whole >= 0 && (epoch + (unsigned long)state.id) % {} == 0) send_row({}U, \"i\", time, "
        "&passed, \"\");\n",
        kSamplesPerProbe, port_ + 1);
    state += "  unsigned long @next_epoch;\n";
    functions += fmt::format(
        R"c(
/* Returns how many tests the sample has passed. */
static int @sample(unsigned long time) {{
  Value {0}row[{1}];
{2}{3}  {4};
  return {5};
}}

static unsigned long @tick(unsigned long now) {{
  unsigned long epoch = now / {6}UL, time = epoch * {6}UL;
{7}  if (epoch + 1 == state.@next_epoch) return time + {6}UL - now;
  state.@next_epoch = epoch + 1;
{8}{9}  return time + {6}UL - now;
}}

static void @flush(void) {{
{10}}}
)c",
        variables_ > 0 ? fmt::format("v[{}], ", variables_) : "", std::max<std::size_t>(1, sent_.size()), body_,
        fmt::format("{}{}", sent_.empty() ? "  row[0] = missing();\n" : "", variables_ > 0 ? "  (void)v;\n" : ""),
        handing_on, passed_, period_, passed_ > 0 ? "  Value passed;\n" : "", closing,
        passed_ > 0 ? "  passed = whole(@sample(time));\n" + probe : "  @sample(time);\n", flushing);
    ram_bytes_ += kPartBytes + (variables_ * kValueBytes);
  }

  const Fragment& fragment_;
  Split split_;
  std::uint16_t port_;
  Names& measures_;
  std::int64_t period_;
  Names sent_;  // Without the time.
  std::string types_;

  bool is_possible_ = true;
  std::size_t ram_bytes_ = 0;
  MoteRow row_;
  std::string body_;
  std::size_t variables_ = 0;
  int passed_ = 0;
  Duration pane_{};
};

std::string with_prefix(std::string_view code, std::size_t part) {
  std::string named;
  for (const char c : code) named += c == '@' ? fmt::format("q{}_", part) : std::string(1, c);
  return named;
}

constexpr std::string_view kMeasuring = R"c(
/* Each is measured once in a tick, however many queries need it. Returns 0 if this mote cannot. */
static int measure(int index, const char *name) {
  if (!state.measured[index]) {
    double value = 0;
    int found = bennu_sample(name, &value);
    state.samples[index] = found > 0 ? real(value) : missing();
    state.measured[index] = found < 0 ? 2 : 1;
  }
  return state.measured[index] == 1;
}
)c";

constexpr std::string_view kReceiving = R"c(  static Message message;
  const unsigned head = (unsigned)((char *)message.row - (char *)&message);
  unsigned byte;
  if (length < head || length > sizeof message) return 0;
  for (byte = 0; byte < length; ++byte) ((char *)&message)[byte] = ((const char *)bytes)[byte];
)c";

constexpr std::string_view kEntryPoints = R"c(
void bennu_start(long id) {{ state.id = id; }}

unsigned long bennu_tick(unsigned long now) {{
  unsigned long sleep = 86400UL, next = now;
  unsigned index;
  state.now = now;
  for (index = 0; index < sizeof state.measured; ++index) state.measured[index] = 0;
{}  (void)next;
  return sleep;
}}

int bennu_receive(const void *bytes, unsigned length) {{
{}  return 0;
}}

void bennu_flush(void) {{
{}}}
)c";

}  // namespace

bool motes_can_run(const Fragment& fragment, Split split) {
  Names measures;
  const PartWriter part(fragment, split, 0, measures);
  return split == Split() || (part.is_possible() && part.functions.size() <= kMostSourceBytes &&
                              kRuntimeBytes + part.ram_bytes() <= fragment.network.device.ram_bytes);
}

std::vector<std::size_t> probed_steps(const Fragment& fragment, std::size_t on_sensors) {
  std::vector<std::size_t> steps;
  for (std::size_t step = 0; step < on_sensors; ++step) {
    if (is_selective(*fragment.chain[step])) steps.push_back(step);
  }
  return steps;
}

Schema sent_columns(const Fragment& fragment, std::size_t on_sensors) {
  Schema columns({{std::string(kTimestampColumn), Type::kTimestamp}});
  for (const Field& field : fragment.after(on_sensors).columns->fields()) columns = columns.with(field);
  return has_members(fragment, on_sensors) ? columns.with({std::string(mining::kMembersColumn), Type::kVector})
                                           : columns;
}

outside::Endpoint address_of(const Fragment& fragment, const Inlet& inlet, Port port) {
  outside::Endpoint address =
      outside::Endpoint::parse(std::get<std::string>(fragment.stream().origin.with.at("listen")));
  const std::uint32_t number = address.port + (2 * inlet.slot) + (port == Port::kProbes ? 1 : 0);
  if (number > 65'535)
    throw UsageError(fmt::format("the motes' ports would go up to {}", number), "Start at a lower one.");
  address.port = static_cast<std::uint16_t>(number);
  return address;
}

Duration longest_delay(const Fragment& fragment) {
  return ((fragment.combiner != nullptr ? 3 : 1) * fragment.stream().network->sampling) + 2s;
}

std::string mote_image(const std::vector<ImagePart>& parts, std::uint64_t version) {
  Names measures;
  std::string state;
  std::string functions;
  std::string ticking;
  std::string receiving;
  std::string flushing;
  std::size_t columns = 1;
  std::size_t ram = kRuntimeBytes;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const auto& [fragment, allocation] = parts[index];
    const PartWriter part(*fragment, allocation.split, address_of(*fragment, allocation.current(), Port::kRows).port,
                          measures);
    state += with_prefix(part.state, index);
    functions += with_prefix(part.functions, index);
    receiving += with_prefix(part.receiving, index);
    ticking += with_prefix("  next = @tick(now);\n  if (next < sleep) sleep = next;\n", index);
    flushing += with_prefix("  @flush();\n", index);
    columns = std::max(columns, part.columns());
    ram += part.ram_bytes();
    if (!part.is_possible()) throw UsageError(fmt::format("a mote's row has at most {} columns", kMostColumns));
    if (index >= kMostImageParts || functions.size() > kMostSourceBytes || ram > fragment->network.device.ram_bytes) {
      throw UsageError("the queries on motes are too many or too large for one program", "Stop one.");
    }
  }
  const std::string code =
      fmt::format("{}{}", measures.empty() ? "" : kMeasuring, functions) +
      fmt::format(kEntryPoints, ticking,
                  receiving.empty() ? "  (void)bytes;\n  (void)length;\n" : std::string(kReceiving) + receiving,
                  flushing);
  return fmt::format(
      R"c(/* The in-network part of Bennu's running queries, in ANSI C without a library. */

#define BENNU_IMAGE_VERSION {0}
#define COLUMNS {1}
#define HELD {2}
#define TEXT (16 + 26 * COLUMNS + 11 * HELD)
{3}
static struct State {{
  long id;
  unsigned long now;
  char measured[{4}];
  Value samples[{4}];
{5}}} state;
{6}{7})c",
      version, columns, kHeldAnomalies, mote_preamble(), std::max<std::size_t>(1, measures.size()), state,
      mote_functions_for(code), code);
}

}  // namespace bennu::planner
