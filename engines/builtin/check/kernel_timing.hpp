#pragma once

#include <functional>
#include <string>

#include "kernels/device.hpp"
#include "model/config.hpp"

namespace infersweep::check {

/// The sizes of one layer, and the tokens in a prompt.
struct TimedShape {
  int hidden_size = 0;
  int ffn_size = 0;
  int vocabulary = 0;
  kernels::HeadLayout heads;
  int input_length = 0;
};

/// Llama-3.1-8B for a GPU, and SmolLM2-135M for a CPU.
TimedShape usual_shape(const kernels::DeviceInfo& device);

TimedShape shape_of(const model::Config& config, int input_length);

struct Timing {
  std::string op;
  std::string work;
  double seconds = 0;     ///< For one call, at the best.
  double bytes = 0;       ///< The least that it must read and write.
  double operations = 0;  ///< In matrix products; a multiply-add counts as two.
};

/// Times each hot op, and returns the device's limits. Ops that stream weights or the KV cache go
/// round several copies of them, so that no cache holds what the next call reads.
kernels::MeasuredRates time_kernels(kernels::Device& device, const TimedShape& shape,
                                    const std::function<void(const Timing&)>& report);

}  // namespace infersweep::check
