#pragma once

// These turn structs into JSON values, to pass them between processes of one build. It is no stored
// format. Unlike json.hpp, this brings in the whole JSON library.

#include <optional>
#include <stdexcept>
#include <type_traits>

#include <nlohmann/json.hpp>

#include "json/json_values.hpp"

namespace infersweep {

template <class Value, class = void>
struct WireSerializer : nlohmann::adl_serializer<Value> {};

using Wire = nlohmann::basic_json<std::map, std::vector, std::string, bool, std::int64_t,
                                  std::uint64_t, double, std::allocator, WireSerializer>;

template <class Value>
struct WireSerializer<std::optional<Value>> {
  static void to_json(Wire& wire, const std::optional<Value>& value) {
    wire = value ? Wire(*value) : Wire();
  }

  static void from_json(const Wire& wire, std::optional<Value>& value) {
    value = wire.is_null() ? std::nullopt : std::optional(wire.get<Value>());
  }
};

/// The library would cast any number to a whole one, even where that is undefined.
template <class Whole>
struct WireSerializer<Whole, std::enable_if_t<std::is_integral_v<Whole> || std::is_enum_v<Whole>>>
    : nlohmann::adl_serializer<Whole> {
  template <class Tree>
  static void from_json(const Tree& wire, Whole& value) {
    if (wire.is_number_float()) {
      throw std::range_error("a real number stands where a whole one belongs");
    }
    nlohmann::adl_serializer<Whole>::from_json(wire, value);
  }
};

template <class... Values>
Wire pack(const Values&... values) {
  Wire wire = Wire::array();
  (wire.push_back(Wire(values)), ...);
  return wire;
}

template <class... Values>
void unpack([[maybe_unused]] const Wire& wire, Values&... values) {
  [[maybe_unused]] std::size_t index = 0;
  (wire.at(index++).get_to(values), ...);
}

/// Returns MessagePack, which unlike JSON's text keeps paths and logs that are not UTF-8.
inline std::string to_bytes(const Wire& wire) {
  std::string bytes;
  Wire::to_msgpack(wire, bytes);
  return bytes;
}

/// Throws a Wire::exception or a std::range_error if the bytes are damaged, as Wire::get does.
inline Wire from_bytes(const std::string& bytes) {
  // The library reads by recursion, to any depth.
  if (nests_deeper_than<Wire>(255, bytes, Wire::input_format_t::msgpack)) {
    throw std::range_error("it nests too deeply");
  }
  return Wire::from_msgpack(bytes);
}

}  // namespace infersweep

/// Use this in the struct's own namespace, with all its members. A missing one stops the build.
#define INFERSWEEP_ON_THE_WIRE(Type, ...)                  \
  inline void to_json(Wire& packed, const Type& whole) {   \
    const auto& [__VA_ARGS__] = whole;                     \
    packed = pack(__VA_ARGS__);                            \
  }                                                        \
  inline void from_json(const Wire& packed, Type& whole) { \
    auto& [__VA_ARGS__] = whole;                           \
    unpack(packed, __VA_ARGS__);                           \
  }
