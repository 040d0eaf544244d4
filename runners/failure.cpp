#include "runners/failure.hpp"

#include <array>

#include "core/utf8.hpp"

namespace infersweep::runners {

const char* name_of(Failure::Class kind) {
  constexpr std::array names = {"config",        "allocation", "set-up",  "start-up",
                                "out-of-memory", "load",       "validity"};
  return names.at(static_cast<std::size_t>(kind));
}

Failure failure_of(const std::exception& error, Failure::Class usual) {
  const auto* classed = dynamic_cast<const ClassedError*>(&error);
  Failure failure = classed != nullptr ? classed->failure() : Failure{usual, error.what()};
  failure.reason = repair_utf8(failure.reason);
  return failure;
}

}  // namespace infersweep::runners
