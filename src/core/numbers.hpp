#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace infersweep {

inline constexpr std::size_t kibibyte = 1024;
inline constexpr std::size_t mebibyte = 1024 * kibibyte;

template <class Integer>
constexpr Integer divide_up(Integer value, Integer divisor) {
  return (value + divisor - 1) / divisor;
}

template <class Integer>
constexpr Integer round_up(Integer value, Integer multiple) {
  return divide_up(value, multiple) * multiple;
}

/// Returns element `index` of the SplitMix64 sequence for `seed`. Having no state, it gives the
/// same value whatever order, batch or shard the elements are drawn in.
constexpr std::uint64_t random_bits(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t bits = seed + (index + 1) * 0x9e3779b97f4a7c15ULL;
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9ULL;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebULL;
  return bits ^ (bits >> 31U);
}

/// Returns a quick hash that is the same on every platform and in every release. It is not secure.
constexpr std::uint64_t stable_hash(std::string_view text) {
  std::uint64_t hash = 0;
  for (const char byte : text) {
    hash = random_bits(hash, static_cast<unsigned char>(byte));
  }
  return hash;
}

/// Maps random bits to [0, 1).
constexpr float unit_interval(std::uint64_t bits) {
  return static_cast<float>(bits >> 40U) * 0x1p-24F;
}

}  // namespace infersweep
