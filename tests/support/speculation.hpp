#pragma once

#include "support/parity.hpp"
#include "support/served.hpp"

namespace infersweep::testing {

/// A model that speculates with its own head, or with the one in `draft_folder`.
class Speculator {
 public:
  Speculator(const fs::path& folder, std::unique_ptr<kernels::Device> device,
             model::Options options, const fs::path& draft_folder = {});

  [[nodiscard]] model::Model& model() { return *model_; }
  [[nodiscard]] executor::Rank& rank() { return *rank_; }

 private:
  std::unique_ptr<kernels::Device> device_;
  std::unique_ptr<kernels::Device> draft_device_;
  std::unique_ptr<model::Model> model_;
  std::unique_ptr<model::Model> draft_;
  std::optional<executor::Rank> rank_;
};

inline constexpr std::array families_with_heads = {"tiny-deepseek", "tiny-glm", "tiny-qwen3.5"};

/// Compares the first two draft tokens of a fixture's head with those built from transformers.
void check_head_parity(const std::string& name, const DeviceMaker& make_device);

}  // namespace infersweep::testing
