#pragma once

// A message holds values as they lie in memory, one after another. Both ends are one build on one
// kind of machine, so this is no stored format.

#include <cstring>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "core/error.hpp"

namespace infersweep::link {

/// Not every byte is a bool, so one could not be read unchecked.
template <class Value>
concept Plain = std::is_trivially_copyable_v<Value> && !std::is_pointer_v<Value> &&
                !std::is_same_v<Value, bool>;

using Length = std::uint32_t;

class Writer {
 public:
  template <class Kind>
    requires std::is_enum_v<Kind>
  explicit Writer(Kind kind) : bytes_(sizeof(Length)) {
    put(kind);
  }

  template <Plain Value>
  Writer& put(const Value& value) {
    return append(std::as_bytes(std::span(&value, 1)));
  }

  /// Puts a contiguous range of plain values, after their number.
  template <class Range>
  Writer& put_list(const Range& values) {
    return put(static_cast<Length>(values.size())).append(std::as_bytes(std::span(values)));
  }

  /// Returns room for a list of bytes, which the caller fills before putting anything else.
  std::span<std::byte> put_room(std::size_t count) {
    put(static_cast<Length>(count));
    bytes_.resize(bytes_.size() + count);
    return std::span(bytes_).last(count);
  }

  /// Returns the message with its length in front.
  std::span<const std::byte> framed() {
    const auto length = static_cast<Length>(bytes_.size() - sizeof(Length));
    std::memcpy(bytes_.data(), &length, sizeof length);
    return bytes_;
  }

 private:
  Writer& append(std::span<const std::byte> bytes) {
    bytes_.insert(bytes_.end(), bytes.begin(), bytes.end());
    return *this;
  }

  std::vector<std::byte> bytes_;
};

/// Throws unless what a peer sent holds.
inline void require(bool holds, const char* what) {
  if (!holds) {
    fail("a message has a bad {}", what);
  }
}

/// Checks every length against what is left of the message, before it allocates anything.
class Reader {
 public:
  explicit Reader(std::vector<std::byte> bytes) : bytes_(std::move(bytes)) {}

  template <Plain Value>
  Value get() {
    Value value;
    std::memcpy(&value, take(sizeof value).data(), sizeof value);
    return value;
  }

  /// Reads an int, and throws unless it is at least `lowest` and below `end`.
  int get_in(int lowest, int end, const char* what) {
    const auto value = get<int>();
    require(value >= lowest && value < end, what);
    return value;
  }

  template <Plain Value>
  std::vector<Value> get_list() {
    const std::span<const std::byte> bytes = take(std::uint64_t{get<Length>()} * sizeof(Value));
    std::vector<Value> values(bytes.size() / sizeof(Value));
    if (!values.empty()) {
      std::memcpy(values.data(), bytes.data(), bytes.size());
    }
    return values;
  }

  /// Returns a view into the message.
  std::span<const std::byte> get_bytes() { return take(get<Length>()); }

  std::string get_text() {
    const std::span<const std::byte> bytes = get_bytes();
    return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }

 private:
  std::span<const std::byte> take(std::uint64_t count) {
    require(count <= bytes_.size() - used_, "length");
    used_ += count;
    return std::span(bytes_).subspan(used_ - count, count);
  }

  std::vector<std::byte> bytes_;
  std::size_t used_ = 0;
};

}  // namespace infersweep::link
