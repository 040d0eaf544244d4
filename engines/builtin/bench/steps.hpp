#pragma once

// Single steps of a model, or of some layers of one of its ranks, against their floors.

#include <vector>

#include "model/model.hpp"

namespace infersweep::bench {

/// Stands for the other ranks of a model that is timed on one GPU. It sends nothing.
class AbsentRanks : public kernels::Comm {
 public:
  explicit AbsentRanks(int ranks) : ranks_(ranks) {}

  [[nodiscard]] std::string library() const override { return "no collectives"; }
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int ranks() const override { return ranks_; }
  [[nodiscard]] bool sums_bf16() const override { return true; }

  void all_reduce(float* /*values*/, std::size_t /*count*/) override {}
  void reduce_scatter(float* /*values*/, Edges /*edges*/) override {}
  void all_gather(std::byte* /*bytes*/, Edges /*edges*/) override {}
  void all_reduce_bf16(kernels::Bf16* /*values*/, std::size_t /*count*/) override {}
  void reduce_scatter_bf16(kernels::Bf16* /*values*/, Edges /*edges*/) override {}

 private:
  int ranks_;
};

struct StepPlan {
  std::vector<int> batch_sizes = {1, 8, 64, 128};
  int context = 1024;       ///< Each sequence that decodes has this many tokens before.
  int input_length = 8192;  ///< The one prompt has this many.
};

/// The least time of a step, from each of the device's two limits.
struct Floor {
  double memory_seconds = 0;
  double matrix_seconds = 0;
};

Floor decode_floor(const model::Model& model, int batch_size, int context,
                   const kernels::MeasuredRates& rates);
Floor prefill_floor(const model::Model& model, int input_length,
                    const kernels::MeasuredRates& rates);

struct TimedStep {
  bool is_prefill = false;
  int tokens = 0;
  double seconds = 0;  ///< This is a median, from the host's start of a step to its sampled tokens.
  Floor floor;

  /// The last layer's routes reached this many experts. The floor assumes that they fall evenly.
  int experts_reached = 0;
};

/// Returns the options that give a model room for the plan's steps.
model::Options fit_to_steps(model::Options options, const StepPlan& plan);

/// Times a decode step for each batch size, and then the prompt.
std::vector<TimedStep> time_steps(model::Model& model, const StepPlan& plan,
                                  const kernels::MeasuredRates& rates);

}  // namespace infersweep::bench
