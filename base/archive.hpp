#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <boost/serialization/access.hpp>
#include <boost/serialization/version.hpp>
#include <chrono>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/bytes.hpp"

// The portable archive, for operator state and for messages. A class takes part as in Boost.Serialization: with
// `serialize(archive, version)` and, once its layout has changed, BOOST_CLASS_VERSION. docs/formats.md has the layout.
namespace bennu {

static_assert(std::endian::native == std::endian::little, "columns and floating-point numbers are copied as blocks");

namespace detail {

template <class T, template <class...> class Template>
constexpr bool kIs = false;
template <template <class...> class Template, class... Args>
constexpr bool kIs<Template<Args...>, Template> = true;

template <class T>
concept Collection = requires(T items) {
  items.clear();
  items.insert(items.end(), *items.begin());
};
template <class T>
concept FixedArray = requires(T items) {
  std::tuple_size<T>::value;
  items.begin();
};
template <class T>
concept Mapping = requires { typename T::mapped_type; };

}  // namespace detail

class Writer {
 public:
  static constexpr bool kLoading = false;

  explicit Writer(Bytes& out) : out_(out) {}

  template <class T>
  Writer& operator&(const T& value) {
    write(value);
    return *this;
  }
  // Writes several values in order.
  void operator()(const auto&... values) { (write(values), ...); }

  void varint(std::uint64_t value);
  void raw(const void* data, std::size_t bytes) { out_.append(static_cast<const char*>(data), bytes); }

 private:
  template <class T>
  void write(const T& value) {
    if constexpr (std::is_enum_v<T>) {
      write(static_cast<std::underlying_type_t<T>>(value));
    } else if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, char>) {
      raw(&value, sizeof value);
    } else if constexpr (std::is_unsigned_v<T>) {
      varint(value);
    } else if constexpr (std::is_integral_v<T>) {
      const std::int64_t wide{value};
      varint((static_cast<std::uint64_t>(wide) << 1U) ^ (wide < 0 ? ~std::uint64_t{0} : 0));
    } else if constexpr (std::is_same_v<T, std::string>) {
      varint(value.size());
      raw(value.data(), value.size());
    } else if constexpr (detail::kIs<T, std::chrono::duration>) {
      write(value.count());
    } else if constexpr (detail::kIs<T, std::chrono::time_point>) {
      write(value.time_since_epoch());
    } else if constexpr (detail::kIs<T, std::pair>) {
      (*this)(value.first, value.second);
    } else if constexpr (detail::kIs<T, std::optional>) {
      write(value.has_value());
      if (value) write(*value);
    } else if constexpr (detail::kIs<T, std::variant>) {
      varint(value.index());
      std::visit([this](const auto& held) { this->write(held); }, value);
    } else if constexpr (std::is_same_v<T, std::monostate>) {
      varint(0);
    } else if constexpr (detail::Collection<T> || detail::FixedArray<T>) {
      if constexpr (detail::Collection<T>) varint(value.size());
      for (const auto& item : value) write(item);
    } else {
      unsigned version = boost::serialization::version<T>::value;
      // So that an earlier release can read a value that uses nothing new.
      if constexpr (requires { value.oldest_version(); }) version = value.oldest_version();
      varint(version);
      // One `serialize` serves both directions, so it cannot be const.
      boost::serialization::access::serialize(*this, const_cast<T&>(value), version);
    }
  }

  Bytes& out_;
};

// Trusts nothing that it reads: whatever is wrong with the bytes, it throws a DecodeError.
class Reader {
 public:
  static constexpr bool kLoading = true;
  static constexpr int kMaxDepth = 100;

  explicit Reader(std::string_view in) : in_(in) {}

  template <class T>
  Reader& operator&(T& value) {
    read(value);
    return *this;
  }
  void operator()(auto&... values) { (read(values), ...); }

  std::uint64_t varint();
  std::string_view raw(std::size_t bytes);
  // Reads a number of items, having checked that so many, of at least `item_bytes` each, can follow.
  std::size_t count(std::size_t item_bytes = 1);
  std::size_t bytes_left() const { return in_.size(); }
  static void require(bool holds, const char* otherwise) {
    if (!holds) fail(otherwise);
  }

 private:
  [[noreturn]] static void fail(const char* cause);

  template <class T>
  void read(T& value) {
    if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(take<std::underlying_type_t<T>>());
    } else if constexpr (std::is_floating_point_v<T> || std::is_same_v<T, char>) {
      std::memcpy(&value, raw(sizeof value).data(), sizeof value);
    } else if constexpr (std::is_integral_v<T>) {
      value = integer<T>();
    } else if constexpr (std::is_same_v<T, std::string>) {
      value = raw(count());
    } else if constexpr (detail::kIs<T, std::chrono::duration>) {
      value = T(take<typename T::rep>());
    } else if constexpr (detail::kIs<T, std::chrono::time_point>) {
      value = T(take<typename T::duration>());
    } else if constexpr (detail::kIs<T, std::pair>) {
      (*this)(value.first, value.second);
    } else if constexpr (detail::kIs<T, std::optional>) {
      value.reset();
      if (take<bool>()) read(value.emplace());
    } else if constexpr (detail::kIs<T, std::variant>) {
      alternative(value, varint(), std::make_index_sequence<std::variant_size_v<T>>());
    } else if constexpr (std::is_same_v<T, std::monostate>) {
      varint();
    } else if constexpr (detail::Collection<T>) {
      collection(value);
    } else if constexpr (detail::FixedArray<T>) {
      for (auto& item : value) read(item);
    } else {
      const auto version = take<unsigned>();
      require(version <= boost::serialization::version<T>::value, "it was written by a newer release");
      require(++depth_ <= kMaxDepth, "it is nested too deeply");
      boost::serialization::access::serialize(*this, value, version);
      --depth_;
    }
  }

  template <class T>
  T take() {
    T value{};
    read(value);
    return value;
  }

  template <class T>
  T integer() {
    const std::uint64_t bits = varint();
    if constexpr (std::is_unsigned_v<T>) {
      require(bits <= std::numeric_limits<T>::max(), "a number is out of range");
      return static_cast<T>(bits);
    } else {
      const auto wide = static_cast<std::int64_t>((bits >> 1U) ^ (0 - (bits & 1U)));
      require(std::in_range<T>(wide), "a number is out of range");
      return static_cast<T>(wide);
    }
  }

  template <class T, std::size_t... Index>
  void alternative(T& value, std::uint64_t index, std::index_sequence<Index...> /*all*/) {
    require(index < sizeof...(Index), "it is of an unknown kind");
    ((index == Index ? read(value.template emplace<Index>()) : void()), ...);
  }

  // Grows item by item, so that a false count cannot reserve more memory than the bytes behind it fill.
  template <class T>
  void collection(T& items) {
    items.clear();
    for (std::size_t left = count(); left > 0; --left) {
      if constexpr (detail::Mapping<T>) {
        items.insert(items.end(), take<std::pair<typename T::key_type, typename T::mapped_type>>());
      } else {
        items.insert(items.end(), take<typename T::value_type>());
      }
    }
  }

  std::string_view in_;
  int depth_ = 0;
};

template <class T>
Bytes encode(const T& value) {
  Bytes bytes;
  Writer writer(bytes);
  writer & value;
  return bytes;
}

template <class T>
void decode_into(std::string_view bytes, T& value) {
  Reader reader(bytes);
  reader & value;
  Reader::require(reader.bytes_left() == 0, "bytes are left over");
}

template <class T>
T decode(std::string_view bytes) {
  T value{};
  decode_into(bytes, value);
  return value;
}

}  // namespace bennu
