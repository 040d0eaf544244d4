#pragma once

#include "engine_cli/devices.hpp"
#include "tuning/choosing.hpp"

namespace infersweep::engine_cli {

/// Measures as the flags say, gives the device the choices, and warns of what was passed over.
/// `gpu` is the device's index among the visible GPUs. Without tuning it returns no choices.
tuning::Chosen choose_kernels(const DeviceFlags& flags, int gpu, kernels::Device& device,
                              const std::vector<tuning::Request>& requests,
                              const std::function<void(std::string_view)>& log);

/// Adds the choices and their fallbacks to a description of the device.
void add_choices(const tuning::Chosen& chosen, Json& facts);

/// The arguments of the child process that choose_kernels starts.
struct TuneFlags {
  int gpu = 0;
  std::string request;
  std::string journal;
};

int run_tune(const DeviceFlags& device_flags, const TuneFlags& flags);

}  // namespace infersweep::engine_cli
