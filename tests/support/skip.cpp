#include "support/skip.hpp"

#include <fmt/core.h>

namespace infersweep::testing {
namespace {

bool skipped = false;

const char* name_of(Missing what) {
  return what == Missing::model_hub ? "the model hub" : "the reference data";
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
