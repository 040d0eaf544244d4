#pragma once

#include <string>

namespace infersweep::fit {

struct Format {
  double weight_bytes;  ///< With the scales of its blocks.
  double cache_bytes;
  const char* needs;  ///< The matrix instructions. Null for one that engines widen on any chip.
};

/// Null for a precision that we do not know.
const Format* format_of(const std::string& precision);

}  // namespace infersweep::fit
