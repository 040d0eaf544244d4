#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include "kernels/device.hpp"

namespace infersweep::kernels::cases {

/// Seeded data on a device, with guard bytes around each array to catch stray writes. The guards
/// read as NaN, so stray reads show too.
class Staging {
 public:
  Staging(Device& device, std::uint64_t seed) : device_(device), seed_(seed) {}

  /// These return bell-shaped values around 0, with the given standard deviation.
  std::vector<float> random_floats(std::size_t count, float deviation = 1);
  std::vector<Bf16> random_bf16(std::size_t count, float deviation = 1);
  int random_below(int bound);

  std::byte* zeroed(std::size_t bytes);

  template <class Element>
  Element* put(const std::vector<Element>& values) {
    std::byte* memory = zeroed(values.size() * sizeof(Element));
    device_.upload(memory, values.data(), values.size() * sizeof(Element));
    return reinterpret_cast<Element*>(memory);
  }

  template <class Element>
  Rows<Element> random_rows(int count, int width) {
    const std::size_t size = static_cast<std::size_t>(count) * width;
    if constexpr (std::is_same_v<Element, Bf16>) {
      return {put(random_bf16(size)), count, width};
    } else {
      return {put(random_floats(size)), count, width};
    }
  }

  template <class Element>
  Rows<Element> filled_rows(int count, int width, Element value) {
    return {put(std::vector(static_cast<std::size_t>(count) * width, value)), count, width};
  }

  /// Returns a weight that is written in uneven pieces, as a loader would. Its rows differ in size.
  Weight random_weight(const WeightShape& shape, bool with_bias);
  WeightStack random_stack(const WeightShape& shape, int count, bool with_bias);

  /// Without this call, a coded weight's float scales are powers of two, so that it is exact in
  /// bf16.
  void allow_any_scales() { any_scales_ = true; }

  /// Reads an array back, after checking all guards.
  template <class Element>
  std::vector<Element> get(const Element* data, std::size_t count) {
    check_guards();
    std::vector<Element> values(count);
    device_.download(values.data(), data, count * sizeof(Element));
    return values;
  }

  std::vector<float> get(Rows<float> rows);
  std::vector<float> get(Rows<Bf16> rows);

 private:
  struct Guarded {
    Buffer memory;
    std::size_t bytes;
  };

  void write_rows(const Weight& weight, int first, Rows<const Bf16> values);
  void check_guards();

  Device& device_;
  std::uint64_t seed_;
  std::uint64_t draws_ = 0;
  bool any_scales_ = false;
  std::vector<Guarded> arrays_;
};

}  // namespace infersweep::kernels::cases
