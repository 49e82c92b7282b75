#include "operators/io/field_splitter.hpp"

#include <csv.h>

#include <algorithm>
#include <array>
#include <bit>
#include <boost/endian/conversion.hpp>

#include "operators/io/text.hpp"

namespace bennu {
namespace {

constexpr std::size_t kWord = sizeof(std::uint64_t);

// Up to eight bytes from `at` on, the first in the lowest bits. Those past the end are zero.
std::uint64_t word_at(std::string_view text, std::size_t at) {
  const auto load = [](const char* bytes) {
    return boost::endian::load_little_u64(reinterpret_cast<const unsigned char*>(bytes));
  };
  if (at + kWord <= text.size()) return load(&text[at]);
  if (text.size() >= kWord) return load(&text[text.size() - kWord]) >> (8 * (at + kWord - text.size()));
  std::array<char, kWord> padded{};
  text.copy(padded.data(), kWord, at);
  return load(padded.data());
}

// Has the top bit of each byte that is `wanted`.
std::uint64_t bytes_equal(std::uint64_t word, char wanted) {
  constexpr std::uint64_t kEachByte = 0x0101'0101'0101'0101;
  constexpr std::uint64_t kLowBits = 0x7F * kEachByte;
  const std::uint64_t differences = word ^ (static_cast<unsigned char>(wanted) * kEachByte);
  return ~(((differences & kLowBits) + kLowBits) | differences | kLowBits);
}

}  // namespace

FieldSplitter::Outcome FieldSplitter::split(std::string_view record, char separator, std::size_t width) {
  const Outcome outcome = split_in_place(record, separator) ? Outcome::kComplete : split_quoted(record, separator);
  if (separator == kBlanks && fields_.size() != width) std::erase(fields_, std::string_view());
  return outcome;
}

FieldSplitter::Outcome FieldSplitter::split(LineReader& lines, char separator, std::size_t width) {
  const Outcome outcome = split(lines.text(), separator, width);
  if (outcome != Outcome::kOpenQuote) return outcome;
  for (std::ptrdiff_t quotes = 1; quotes % 2 == 1;) {
    const std::size_t seen = lines.text().size();
    if (!lines.extend()) break;
    const std::string_view added = lines.text().substr(seen);
    quotes += std::count(added.begin(), added.end(), '"');
  }
  if (split(lines.text(), separator, width) == Outcome::kComplete) return Outcome::kComplete;
  lines.shrink_to_one_line();
  fields_.clear();
  return outcome;
}

// Fields need not be copied unless their quotes hold a separator, a line end or another quote. False if some do.
// It looks at a word at a time, as most fields are too short to be worth a call of memchr.
[[gnu::flatten]] bool FieldSplitter::split_in_place(std::string_view record, char separator) {
  fields_.clear();
  std::size_t start = 0;
  const auto take_until = [&](std::size_t end) {
    std::string_view field(record.data() + start, end - start);
    start = end + 1;
    if (!field.empty() && (field.front() <= ' ' || field.back() <= ' ')) field = trim(field);
    if (field.starts_with('"')) {
      if (field.find('"', 1) != field.size() - 1) return false;
      field = field.substr(1, field.size() - 2);
    }
    fields_.emplace_back(field.data(), field.size());
    return true;
  };
  for (std::size_t at = 0; at < record.size(); at += kWord) {
    const std::uint64_t word = word_at(record, at);
    std::uint64_t found = bytes_equal(word, separator);
    if (separator == kBlanks) found |= bytes_equal(word, '\t');
    for (; found != 0; found &= found - 1) {
      const std::size_t end = at + (static_cast<std::size_t>(std::countr_zero(found)) / 8);
      if (end < record.size() && !take_until(end)) return false;
    }
  }
  return take_until(record.size());
}

FieldSplitter::Outcome FieldSplitter::split_quoted(std::string_view record, char separator) {
  fields_.clear();
  unquoted_.clear();
  unquoted_.reserve(record.size());  // So that it never moves under the views.
  const auto on_field = [](void* text, std::size_t size, void* splitter) {
    auto& self = *static_cast<FieldSplitter*>(splitter);
    const std::string_view field(static_cast<const char*>(text), size);
    const auto copy = self.unquoted_.insert(self.unquoted_.end(), field.begin(), field.end());
    self.fields_.emplace_back(std::to_address(copy), size);
  };
  csv_parser parser{};
  csv_init(&parser, CSV_STRICT | CSV_STRICT_FINI);
  csv_set_delim(&parser, static_cast<unsigned char>(separator));
  csv_set_blk_size(&parser, record.size() + 1);
  // The caller has found the record's end. And libcsv would skip a separator that is also a blank after a quote.
  csv_set_term_func(&parser, [](unsigned char /*c*/) { return 0; });
  if (separator == '\t') csv_set_space_func(&parser, [](unsigned char c) { return c == ' ' ? 1 : 0; });
  if (separator == kBlanks) csv_set_space_func(&parser, [](unsigned char c) { return c == '\t' ? 1 : 0; });
  Outcome outcome = Outcome::kMisplacedQuote;
  if (csv_parse(&parser, record.data(), record.size(), on_field, nullptr, this) == record.size()) {
    outcome = csv_fini(&parser, on_field, nullptr, this) == 0 ? Outcome::kComplete : Outcome::kOpenQuote;
  }
  csv_free(&parser);
  return outcome;
}

}  // namespace bennu
