#include "layer/inheritance.hpp"

namespace bennu {
namespace {

constexpr std::size_t kPieceBytes = 1 * kMiB;
constexpr const char* kPieceColumn = "state";

struct Share {
  std::uint64_t groups = 0;
  Timestamp watermark;
  SavedState state;

  void serialize(auto& archive, unsigned /*version*/) { archive(groups, watermark, state); }
};

Batch piece_of(std::string_view bytes) {
  ColumnBuilder column(Type::kBytes);
  column.add_text(bytes);
  return {Schema({{kPieceColumn, Type::kBytes}}), {column.finish()}};
}

}  // namespace

void bequeath(const Wiring& wiring, const Progress& progress, SavedState state, StepContext& context) {
  const KeyGroupSet own = groups_of(wiring.id().index, wiring.op().placement.parallelism);
  for (const auto& [heir, output] : progress.outputs) {
    const Edge& edge = wiring.edge(heir.edge);
    if (!edge.carries_state()) continue;
    const KeyGroupSet groups = own & groups_of(heir.far, wiring.plan().operators[edge.to].placement.parallelism);
    if (groups.none()) continue;
    Share share{groups.to_ullong(), progress.watermark, {.main = state.main}};
    for (auto& [group, part] : state.parts) {
      if (group < kKeyGroups && groups[group] && !part.empty()) share.state.parts[group] = std::move(part);
    }
    const Bytes bytes = encode(share);
    for (std::size_t offset = 0; offset < bytes.size(); offset += kPieceBytes) {
      context.bequeath(heir, piece_of(std::string_view(bytes).substr(offset, kPieceBytes)));
    }
  }
}

void Inheritance::add(std::uint32_t sender, const Batch& piece) {
  if (piece.empty()) return;
  const Column* column = piece.find(kPieceColumn);
  Reader::require(column != nullptr && column->type() == Type::kBytes, "a piece of state is not one");
  std::optional<Bytes>& share = shares_.try_emplace(sender, Bytes()).first->second;
  if (share) *share += column->text(0);
}

// The earlier instances stand at one watermark, unless some had gone on without a lost input. The lowest loses no row.
std::optional<Timestamp> Inheritance::hand_to(Operator& heir,
                                              const std::function<std::unique_ptr<Operator>()>& create) {
  std::optional<Timestamp> watermark;
  for (auto& [sender, bytes] : std::exchange(shares_, {})) {
    if (!bytes) continue;
    const auto share = decode<Share>(*std::exchange(bytes, std::nullopt));
    const std::unique_ptr<Operator> earlier = create();
    earlier->load(share.state);
    heir.absorb(*earlier, share.groups);
    watermark = std::min(watermark.value_or(share.watermark), share.watermark);
  }
  return watermark;
}

}  // namespace bennu
