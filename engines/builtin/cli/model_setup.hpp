#pragma once

#include <memory>
#include <string>

#include "base/json.hpp"
#include "base/status_line.hpp"
#include "engine_cli/devices.hpp"
#include "model/model.hpp"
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
  int tensor_parallel_size = 1;
  std::string profile_folder;  ///< If there is one, the device is a TracingDevice.
  model::Options options{.max_step_tokens = 0};  ///< 0 leaves that limit to the device.

  [[nodiscard]] bool synthetic() const { return load_format == "dummy"; }
};

/// Loads a model in two stages, so that whatever can be refused from its config is refused before
/// its weights are fetched. Progress goes to standard error.
class ModelSetup {
 public:
  using Adjustment = std::function<model::Options(model::Options)>;

  /// Opens the device and reads the config. `adjust` has the last word on the options.
  explicit ModelSetup(ModelFlags flags, const Adjustment& adjust = std::identity());

  [[nodiscard]] text::ModelSource& source() { return source_; }
  [[nodiscard]] const model::Config& config() const { return config_; }
  [[nodiscard]] kernels::Device& device() { return *device_; }

  model::Model& load();

  /// What is really running, for results and /version. Call after load().
  [[nodiscard]] Json describe() const;

  void log(std::string_view line) { status_.print(line); }

 private:
  ModelFlags flags_;
  StatusLine status_;
  std::unique_ptr<kernels::Device> device_;
  text::ModelSource source_;
  model::Config config_;
  model::Options options_;
  model::Capacity capacity_;
  std::unique_ptr<model::Model> model_;
};

/// Brings a hub model's config, tokenizer and weights into the cache, and prints their folder.
int download(const ModelFlags& flags);

}  // namespace infersweep::engine_cli
