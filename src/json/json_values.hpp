#pragma once

// Unlike json.hpp, this brings in the whole JSON library.

#include <optional>

#include <nlohmann/json.hpp>

#include "json/json.hpp"

namespace infersweep {

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

}  // namespace infersweep
