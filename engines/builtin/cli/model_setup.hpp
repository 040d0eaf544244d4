#pragma once

#include <memory>
#include <string>

#include "engine_cli/model_flags.hpp"
#include "executor/draft_model.hpp"
#include "json/json.hpp"
#include "terminal/status_line.hpp"
#include "tuning/choosing.hpp"

namespace infersweep::engine_cli {

/// Loads one rank's model in two stages, so that whatever can be refused from its config is refused
/// before its weights are fetched. Rank 0's progress goes to standard error.
class ModelSetup {
 public:
  using Adjustment = std::function<model::Options(model::Options)>;

  /// One of several ranks. `comm` must end before the setup does.
  struct Team {
    std::unique_ptr<kernels::Device> device;
    kernels::Comm* comm;
    int neighbours;         ///< This many ranks share the device's memory, counting this one.
    int gpu = 0;            ///< This is the device's index among the visible GPUs.
    int machine_ranks = 1;  ///< This many ranks share the host's memory.
  };

  /// Opens the device and reads the config. `adjust` has the last word on the options.
  explicit ModelSetup(const ModelFlags& flags, const Adjustment& adjust = std::identity());
  ModelSetup(const ModelFlags& flags, Team team, const Adjustment& adjust = std::identity());

  [[nodiscard]] text::ModelSource& source() { return source_; }
  [[nodiscard]] const model::Config& config() const { return config_; }
  [[nodiscard]] kernels::Device& device() { return *device_; }

  model::Model& load();

  // Call these after load().

  /// Returns null if there is no draft model.
  [[nodiscard]] model::Model* draft() const { return draft_model_.get(); }

  /// Returns the checkpoint's format if its weights were rounded to a narrower one, and otherwise
  /// "".
  [[nodiscard]] const std::string& quantised_from() const { return quantised_from_; }

  /// Describes what is really running, for results and /version.
  [[nodiscard]] Json describe() const;

  /// Returns a function that starts a trace, or ends it and writes it out. The function is empty
  /// without --profile-dir.
  [[nodiscard]] std::function<void(bool)> profiler() const;

  void log(std::string_view line);

 private:
  void plan();
  void follow_own_heads(weights::TensorSource& weights, weights::TensorSource* draft_weights);
  void note_rounding();
  void tune();
  std::unique_ptr<weights::TensorSource> open_weights(text::ModelSource& source) const;
  void log_limits();
  [[nodiscard]] Json describe_options() const;

  ModelFlags flags_;
  StatusLine status_;
  std::unique_ptr<kernels::Device> device_;
  kernels::Comm* comm_;
  int neighbours_;
  int gpu_;
  int machine_ranks_;
  text::ModelSource source_;
  model::Config config_;
  model::Options options_;
  model::Capacity capacity_;
  std::string quantised_from_;
  tuning::Chosen chosen_;
  std::unique_ptr<kernels::Device> host_;  ///< This CPU device computes offloaded experts.
  std::unique_ptr<model::Model> model_;

  std::optional<text::ModelSource> draft_source_;
  std::optional<model::Config> draft_config_;
  std::optional<executor::DraftPlan> draft_plan_;
  std::unique_ptr<kernels::Device> draft_device_;
  std::unique_ptr<model::Model> draft_model_;
};

/// Opens a device, with the trace's recorder if the flags ask for one. `index` is among the visible
/// GPUs.
std::unique_ptr<kernels::Device> device_for(const ModelFlags& flags, int index = 0);

text::ModelSource open_source(const std::string& model, const std::string& revision,
                              StatusLine& status);

inline constexpr double progress_log_seconds = 2;

/// Brings a hub model's config, tokenizer and weights into the cache, and prints their folder.
int download(const ModelFlags& flags);

}  // namespace infersweep::engine_cli
