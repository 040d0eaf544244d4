#pragma once

#include <cstdint>
#include <random>
#include <vector>

namespace infersweep::eval {

/// Draws as Python's `random.Random` does, so that our few-shot examples are lm-eval's.
class PythonRandom {
 public:
  explicit PythonRandom(std::uint32_t seed);

  /// Returns what Python's `sample(range(population), count)` does.
  std::vector<std::size_t> sample(std::size_t population, std::size_t count);

 private:
  std::size_t below(std::size_t limit);

  std::mt19937 generator_;
};

}  // namespace infersweep::eval
