#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "model/capacity.hpp"
#include "model/layers.hpp"
#include "weights/tensor_source.hpp"

namespace infersweep::model {

/// One sequence's part in a step. Everything here is host memory.
struct StepItem {
  std::span<const std::int32_t> tokens;  ///< Not yet in the cache; at least one.
  int first_position = 0;                ///< This many tokens before them are.
  std::span<const std::int32_t> pages;   ///< Enough for both.

  /// Asks for a token to follow the last of `tokens`.
  std::optional<kernels::SampleRequest> sample;

  /// Below Capacity::max_sequences. It is the sequence's own from its first token on, and its
  /// recurrent state there must have seen exactly `first_position` tokens.
  int state_slot = 0;
};

/// A model's weights and KV cache on one device, and its forward pass. It knows nothing of
/// requests: the caller decides which tokens run and which pages they use.
class Model {
 public:
  /// `device` must outlive the model, and serve no other meanwhile.
  Model(Config config, const Capacity& capacity, weights::TensorSource& source,
        kernels::Device& device);

  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] const Capacity& capacity() const { return capacity_; }
  [[nodiscard]] std::span<const std::byte> weight_memory() const {
    return {weight_memory_.get(), capacity_.weight_bytes};
  }

  /// Returns a result for each item that samples, in order; they last until the next step.
  std::span<const kernels::SampleResult> step(std::span<const StepItem> items);

  /// The logits behind one result of the last step.
  std::vector<float> read_logits(int result);

 private:
  /// The host's copy of a step's inputs, kept between steps for its capacity.
  struct Staged {
    std::vector<std::int32_t> tokens;
    std::vector<std::int32_t> row_sequences;
    std::vector<kernels::SequenceSpan> sequences;
    std::vector<std::int32_t> pages;
    std::vector<std::int32_t> sampled_rows;
    std::vector<kernels::SampleRequest> sample_requests;
  };

  void capture_decode_steps();

  /// Uploads a step's inputs, followed by `padding` rows that belong to no sequence.
  kernels::Batch stage(std::span<const StepItem> items, int padding);
  void forward(const kernels::Batch& batch, int samples);
  void sample(int count);

  Config config_;
  Capacity capacity_;
  kernels::Device& device_;
  kernels::Buffer weight_memory_;
  Cache cache_;
  kernels::Buffer step_memory_;
  Weights weights_;
  StepBuffers buffers_{};
  Staged staged_;
  std::vector<kernels::SampleResult> results_;
  std::map<int, kernels::Replay> decode_steps_;  ///< By their number of sequences.
};

}  // namespace infersweep::model
