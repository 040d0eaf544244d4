#include "support/skip.hpp"

#include <array>

#include <fmt/core.h>

namespace infersweep::testing {
namespace {

bool skipped = false;

const char* name_of(Missing what) {
  constexpr std::array names = {"a GPU", "the model hub", "the reference data", "root"};
  return names.at(static_cast<std::size_t>(what));
}

}  // namespace

void skip(Missing what, std::string_view detail) {
  fmt::print("SKIPPED for lack of {}: {}\n", name_of(what), detail);
  skipped = true;
}

bool any_skipped() {
  return skipped;
}

}  // namespace infersweep::testing
