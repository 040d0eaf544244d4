#include "eval/python_random.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace infersweep::eval {
namespace {

/// The Mersenne Twister's seeding from an array, here of one word, as a seed sequence.
struct ArraySeed {
  using result_type = std::uint32_t;

  std::uint32_t key;

  template <class Iterator>
  void generate(Iterator first, Iterator last) const {
    std::vector<std::uint32_t> state(last - first, 19650218U);
    const auto size = static_cast<std::uint32_t>(state.size());
    const auto folded_before = [&](std::uint32_t at) {
      return state[at - 1] ^ (state[at - 1] >> 30U);
    };
    for (std::uint32_t at = 1; at < size; ++at) {
      state[at] = 1812433253U * folded_before(at) + at;
    }
    std::uint32_t at = 1;
    for (std::uint32_t step = 0; step < 2 * size - 1; ++step) {
      state[at] = step < size ? (state[at] ^ (folded_before(at) * 1664525U)) + key
                              : (state[at] ^ (folded_before(at) * 1566083941U)) - at;
      if (++at == size) {
        state.front() = state.back();
        at = 1;
      }
    }
    state.front() = 0x80000000U;
    std::ranges::copy(state, first);
  }
};

}  // namespace

PythonRandom::PythonRandom(std::uint32_t seed) {
  ArraySeed sequence{seed};
  generator_.seed(sequence);
}

std::size_t PythonRandom::below(std::size_t limit) {
  const auto unused_bits = static_cast<unsigned>(32 - std::bit_width(limit));
  while (true) {
    if (const std::size_t value = generator_() >> unused_bits; value < limit) {
      return value;
    }
  }
}

std::vector<std::size_t> PythonRandom::sample(std::size_t population, std::size_t count) {
  // Python shuffles a population that takes less memory than a set of the chosen would.
  const double table =
      std::pow(4, std::ceil(std::log(3.0 * static_cast<double>(count)) / std::log(4)));
  const bool shuffles = static_cast<double>(population) <= 21 + (count > 5 ? table : 0);
  std::vector<std::size_t> pool(shuffles ? population : 0);
  std::iota(pool.begin(), pool.end(), 0);
  std::vector<std::size_t> chosen;
  while (chosen.size() < count) {
    if (shuffles) {
      const std::size_t place = below(pool.size());
      chosen.push_back(pool[place]);
      pool[place] = pool.back();
      pool.pop_back();
    } else if (const std::size_t index = below(population);
               std::ranges::count(chosen, index) == 0) {
      chosen.push_back(index);
    }
  }
  return chosen;
}

}  // namespace infersweep::eval
