#pragma once

#include <string>

#include "engine_cli/devices.hpp"
#include "model/capacity.hpp"
#include "text/model_source.hpp"

namespace infersweep::engine_cli {

/// The flags that say which model runs, and on what.
struct ModelFlags {
  std::string model;
  std::string revision;
  std::string load_format = "auto";
  std::uint64_t seed = 0;
  DeviceFlags device;
  std::string precision = "auto";
  std::string fp4_format = "auto";
  std::string kv_cache_dtype = "auto";
  std::string gpu_inputs = "auto";
  int pipeline_stages = 1;
  double step_timeout = 300;  ///< It is in seconds.

  std::string speculative_method = "none";
  int speculative_tokens = 0;  ///< 0 means the usual number.
  std::string draft_model;
  double acceptance_length = 0;  ///< 0 leaves acceptance to the model.

  double host_cache_gib = 0;  ///< It is for all ranks together.

  bool offloads_experts = false;
  model::Offload offload;

  std::string profile_folder;  ///< If there is one, the device is a TracingDevice.
  model::Options options{.max_step_tokens = 0};  ///< 0 leaves that limit to the device.

  [[nodiscard]] bool synthetic() const { return load_format == "dummy"; }
};

/// Refuses flags that contradict each other, and completes `options` from the rest.
ModelFlags resolved(ModelFlags flags);

/// Returns the model's config, with its draft head if that is to run. Refuses a topology that it
/// cannot have.
model::Config config_for(const ModelFlags& flags, text::ModelSource& source);

}  // namespace infersweep::engine_cli
