#include "matrix/job.hpp"

#include <fmt/core.h>

namespace infersweep::matrix {

std::string Lengths::tag() const {
  if (output == 1024 && (input == 1024 || input == 8192)) {
    return fmt::format("{}k1k", input / 1024);
  }
  return fmt::format("{}_{}", input, output);
}

std::string Job::title() const {
  return fmt::format("{} {} tp{} conc{}", setup.config_key, lengths.tag(), topology.tp,
                     concurrency);
}

}  // namespace infersweep::matrix
