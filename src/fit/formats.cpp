#include "fit/formats.hpp"

#include <map>

#include "core/strings.hpp"

namespace infersweep::fit {

const Format* format_of(const std::string& precision) {
  constexpr double fp4_bytes = 0.5 + 1.0 / 32;
  static const std::map<std::string, Format> formats = {
      {"bf16", {2, 2, nullptr}},        {"fp16", {2, 2, nullptr}},
      {"int8", {1, 1, nullptr}},        {"int4", {0.5, 1, nullptr}},
      {"fp8", {1, 1, "fp8"}},           {"mxfp8", {1, 1, "fp8"}},
      {"fp4", {fp4_bytes, 1, "fp4"}},   {"nvfp4", {fp4_bytes, 1, "fp4"}},
      {"mxfp4", {fp4_bytes, 1, "fp4"}},
  };
  const auto found = formats.find(to_lower(precision));
  return found == formats.end() ? nullptr : &found->second;
}

}  // namespace infersweep::fit
