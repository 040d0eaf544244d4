#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "model/capacity.hpp"
#include "model/expert_pool.hpp"
#include "model/forward_pass.hpp"
#include "weights/tensor_source.hpp"

namespace infersweep::model {

/// What a model may need beside its device. They must outlive it.
struct Partners {
  kernels::Comm* comm = nullptr;    ///< It is needed with more than one rank.
  kernels::Device* host = nullptr;  ///< This CPU may compute offloaded experts.
};

/// What became of the choice between copying a missed expert and computing it.
struct MissChoice {
  double copied_share = 1;
  std::optional<MissRates> measured;
};

/// One rank's weights and KV cache on its device, and its forward pass. It knows nothing of
/// requests: the caller decides which tokens run and which pages they use.
class Model {
 public:
  /// `device` must outlive the model, and serve no other meanwhile.
  Model(Config config, const Capacity& capacity, weights::TensorSource& source,
        kernels::Device& device, const Partners& partners = {});
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;

  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] const Capacity& capacity() const { return capacity_; }
  [[nodiscard]] kernels::Device& device() const { return device_; }
  [[nodiscard]] const MissChoice& miss_choice() const { return miss_choice_; }

  /// Returns a hash of a few rows of the source, which tells checkpoints of one shape apart. It
  /// does not depend on the shard.
  [[nodiscard]] std::uint64_t fingerprint() const { return fingerprint_; }

  [[nodiscard]] ExpertCounts expert_counts() const {
    return pool_ ? pool_->counts() : ExpertCounts();
  }
  [[nodiscard]] std::span<const std::byte> weight_memory() const {
    return {weight_memory_.get(), capacity_.weight_bytes};
  }

  /// All ranks take each step, with the items of all groups. For another group's items, only the
  /// number of tokens and what is sampled matter. Returns the samples of this rank's group, in
  /// order; they last until the next step.
  std::span<const kernels::SampleResult> step(std::span<const StepItem> items,
                                              Pass pass = Pass::main);

  /// Appends the scores that this rank's items asked of the last step, which must have been a main
  /// pass. All ranks of a group call it together. If there are any, the step's logits are lost.
  void read_scores(std::vector<kernels::SampleResult>& scores);

  /// Returns the logits behind one result of the last step.
  std::vector<float> read_logits(int result);

  /// Returns the routes of the first rows of the last step, in its last layer with experts.
  std::vector<kernels::Route> read_routes(int rows);

  // These return device memory.
  [[nodiscard]] std::span<std::byte> page(int number) const;
  [[nodiscard]] std::span<std::byte> slot(int number) const;

 private:
  /// Steps whose sequences all have one shape, captured for several numbers of sequences.
  struct Captured {
    Pass pass;
    int rows_each;
    int samples_each;
    std::map<int, std::vector<kernels::Replay>> segments;
  };

  void load(weights::TensorSource& source, kernels::Device* host);
  void choose_about_misses(weights::TensorSource& source, kernels::Device& host);
  void warm_up_prompts();
  void capture_decode_steps();
  void capture(Pass pass, int rows_each, int samples_each);

  /// Returns null if no such step was captured. Otherwise it also sets `padding`.
  const std::vector<kernels::Replay>* find_captured(std::span<const StepItem> items, Pass pass,
                                                    Padding& padding);
  [[nodiscard]] std::span<std::byte> window_page(int number) const;
  void copy_cache(std::span<const std::byte> source, std::span<std::byte> target);

  Config config_;
  Capacity capacity_;
  Config local_;
  kernels::Device& device_;
  kernels::Buffer weight_memory_;
  kernels::Buffer offloaded_memory_;
  Cache cache_;
  kernels::Buffer step_memory_;
  Weights weights_;
  StepBuffers buffers_{};
  LayerContext context_;
  Stager stager_;
  std::optional<ExpertPool> pool_;
  MissChoice miss_choice_;
  std::uint64_t fingerprint_ = 0;
  std::vector<Captured> captured_;
  bool was_padded_ = false;  ///< The last step was padded.
  std::vector<int> group_sizes_;
  std::vector<kernels::SampleResult> results_;
};

}  // namespace infersweep::model
