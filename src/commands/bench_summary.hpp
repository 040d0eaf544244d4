#pragma once

#include <string>

#include "json/json.hpp"

namespace infersweep::cli {

/// A raw result, for people.
std::string summarise_bench(const Json& raw);

}  // namespace infersweep::cli
