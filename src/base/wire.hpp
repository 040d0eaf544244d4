#pragma once

// Structs as JSON values, for passing them between processes of one build of this program. It is no
// stored format. Unlike json.hpp, this brings in the whole JSON library.

#include <optional>

#include <nlohmann/json.hpp>

template <class Value>
struct nlohmann::adl_serializer<std::optional<Value>> {
  static void to_json(json& wire, const std::optional<Value>& value) {
    wire = value ? json(*value) : json();
  }

  static void from_json(const json& wire, std::optional<Value>& value) {
    value = wire.is_null() ? std::nullopt : std::optional(wire.get<Value>());
  }
};

namespace infersweep {

using Wire = nlohmann::json;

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

/// Unlike JSON's text, these keep paths and logs that are not UTF-8.
inline std::string to_bytes(const Wire& wire) {
  std::string bytes;
  Wire::to_msgpack(wire, bytes);
  return bytes;
}

}  // namespace infersweep

/// Stands in the struct's own namespace, and names its members. The bindings stop the build if one
/// is left out.
#define INFERSWEEP_ON_THE_WIRE(Type, ...)                  \
  inline void to_json(Wire& packed, const Type& whole) {   \
    const auto& [__VA_ARGS__] = whole;                     \
    packed = pack(__VA_ARGS__);                            \
  }                                                        \
  inline void from_json(const Wire& packed, Type& whole) { \
    auto& [__VA_ARGS__] = whole;                           \
    unpack(packed, __VA_ARGS__);                           \
  }
