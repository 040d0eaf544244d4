#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "kernels/device.hpp"

namespace infersweep::check {

struct Timing {
  std::string op;
  std::string work;
  double seconds = 0;     ///< This is the best time of one call.
  double bytes = 0;       ///< The op must read and write at least this much.
  double operations = 0;  ///< This counts the matrix products, with a multiply-add as two.
};

/// Times ops on a device, and makes random operands for them, which last as long as it does.
class Stopwatch {
 public:
  explicit Stopwatch(kernels::Device& device, std::function<void(const Timing&)> report = {});

  /// `call(index)` runs the op for each index below `calls`.
  void time(Timing timing, int calls, const std::function<void(int)>& call);

  /// Returns the best time of one such call, within about `total_seconds`. If one call takes
  /// longer than that, only the first is timed.
  double seconds_of(int calls, const std::function<void(int)>& call, double total_seconds);

  template <class Element>
  Element* put(const std::vector<Element>& values) {
    const std::size_t bytes = std::span(values).size_bytes();
    std::byte* memory = zeros(bytes);
    device_.upload(memory, values.data(), bytes);
    return reinterpret_cast<Element*>(memory);
  }

  std::byte* zeros(std::size_t bytes);

  // These return values that are uniform from -1 to 1.
  float* floats(std::size_t count);
  kernels::Bf16* halves(std::size_t count);

  /// Equal matrices, in memory that the caller keeps.
  struct Matrices {
    kernels::Buffer buffer;
    kernels::WeightStack stack;
  };
  Matrices matrices(const kernels::WeightShape& shape, int count);

 private:
  kernels::Device& device_;
  std::function<void(const Timing&)> report_;
  std::vector<kernels::Buffer> memory_;
  std::byte* read_to_wait_;
};

}  // namespace infersweep::check
