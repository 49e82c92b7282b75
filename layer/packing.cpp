#include "layer/packing.hpp"

#include <algorithm>
#include <limits>

#include "base/archive.hpp"
#include "base/vectorised.hpp"

namespace bennu {
namespace {

// All arithmetic is modulo 2^64, so no value is a special case.
using Bits = std::uint64_t;

constexpr std::size_t kFewestRows = 8;

// Each item is a value, or a value's step from the one before, less the least of them.
struct Layout {
  std::uint8_t item_bytes = sizeof(Bits);
  bool of_steps = false;
  std::int64_t least = 0;

  void serialize(auto& archive, unsigned /*version*/) { archive(item_bytes, of_steps, least); }
};

// Calls `visit` with a zero of the items' type.
void with_item_type(const Layout& layout, auto visit) {
  if (layout.item_bytes == 1) visit(std::uint8_t{});
  if (layout.item_bytes == 2) visit(std::uint16_t{});
  if (layout.item_bytes == 4) visit(std::uint32_t{});
}

// Calls `visit` with a function that gives each row's item but the first's, before `least` is taken off.
auto with_items(const std::int64_t* values, bool of_steps, auto visit) {
  const auto value = [values](std::size_t index) { return static_cast<Bits>(values[index + 1]); };
  if (!of_steps) return visit(value);
  return visit([=](std::size_t index) { return value(index) - static_cast<Bits>(values[index]); });
}

Layout layout_of(std::span<const std::int64_t> values, bool of_steps) {
  const auto [least, most] = with_items(values.data(), of_steps, [count = values.size() - 1](auto item) {
    return vectorised([count, item] {
      std::int64_t low = std::numeric_limits<std::int64_t>::max();
      std::int64_t high = std::numeric_limits<std::int64_t>::min();
      for (std::size_t index = 0; index < count; ++index) {
        low = std::min(low, static_cast<std::int64_t>(item(index)));
        high = std::max(high, static_cast<std::int64_t>(item(index)));
      }
      return std::pair(low, high);
    });
  });
  const auto bits = static_cast<unsigned>(std::bit_width(static_cast<Bits>(most) - static_cast<Bits>(least)));
  return {static_cast<std::uint8_t>(std::bit_ceil((bits + 7) / 8)), of_steps, least};
}

std::optional<Layout> best_layout(const Column& column) {
  const bool is_whole = column.type() == Type::kInt || column.type() == Type::kTimestamp;
  if (!is_whole || column.rows() < kFewestRows || !column.validity().empty()) return std::nullopt;
  // Times mostly move in like steps, and other integers mostly do not.
  Layout best = layout_of(column.ints(), column.type() == Type::kTimestamp);
  if (best.item_bytes > 2) {
    const Layout other = layout_of(column.ints(), !best.of_steps);
    if (other.item_bytes < best.item_bytes) best = other;
  }
  return best.item_bytes < sizeof(Bits) ? std::optional(best) : std::nullopt;
}

void write_items(const Column& column, const Layout& layout, Writer& archive) {
  const std::size_t count = column.rows() - 1;
  archive(column.type() == Type::kTimestamp, column.ints().front(), count);
  with_item_type(layout, [&]<class Item>(Item /*zero*/) {
    Buffer<Item> items(count);
    with_items(column.ints().data(), layout.of_steps, [&](auto item) {
      vectorised([count, item, least = static_cast<Bits>(layout.least), out = items.data()] {
        for (std::size_t index = 0; index < count; ++index) out[index] = static_cast<Item>(item(index) - least);
      });
    });
    archive.raw(items.data(), count * sizeof(Item));
  });
}

Column read_items(const Layout& layout, Reader& archive) {
  Reader::require(std::has_single_bit(layout.item_bytes) && layout.item_bytes < sizeof(Bits),
                  "a packed column is of an unknown width");
  bool is_time = false;
  std::int64_t first = 0;
  archive(is_time, first);
  const std::size_t count = archive.count(layout.item_bytes);
  Buffer<std::int64_t> values(count + 1);
  values.front() = first;
  with_item_type(layout, [&]<class Item>(Item /*zero*/) {
    const auto item = [in = archive.raw(count * sizeof(Item)).data(), least = layout.least](std::size_t index) {
      Item stored = 0;
      std::memcpy(&stored, in + (index * sizeof stored), sizeof stored);
      return stored + static_cast<Bits>(least);
    };
    vectorised([count, item, first, of_steps = layout.of_steps, out = values.data() + 1] {
      auto sum = static_cast<Bits>(first);
      if (of_steps) {
        for (std::size_t index = 0; index < count; ++index) out[index] = static_cast<std::int64_t>(sum += item(index));
      } else {
        for (std::size_t index = 0; index < count; ++index) out[index] = static_cast<std::int64_t>(item(index));
      }
    });
  });
  return (is_time ? Column::of_timestamps : Column::of_ints)(std::move(values), {});
}

}  // namespace

void write_packed(const std::vector<Column>& columns, Writer& archive) {
  archive(columns.size());
  for (const Column& column : columns) {
    const std::optional<Layout> layout = best_layout(column);
    archive(layout);
    layout ? write_items(column, *layout, archive) : archive(column);
  }
}

std::vector<Column> read_packed(Reader& archive) {
  std::vector<Column> columns;
  for (std::size_t left = archive.count(); left > 0; --left) {
    std::optional<Layout> layout;
    archive(layout);
    if (layout) {
      columns.push_back(read_items(*layout, archive));
    } else {
      archive(columns.emplace_back());
    }
  }
  return columns;
}

}  // namespace bennu
