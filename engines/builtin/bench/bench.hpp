#pragma once

#include "model/model.hpp"

namespace infersweep::bench {

struct Workload {
  int input_length = 1024;
  int output_length = 128;
  int batch_size = 1;
  int repetitions = 5;
  int warmups = 1;  ///< Without a warm-up, the first touches of the cache are timed.
};

/// Tokens a second over the repetitions.
struct Speed {
  double median = 0;
  double slowest = 0;
  double fastest = 0;
};

struct BenchResult {
  Speed prefill;
  Speed decode;
  kernels::MeasuredRates rates;  ///< These are medians over the repetitions.

  // Each share is the time that the work would take at the measured rate, over the time that it
  // took, as a median over the repetitions. Only useful work counts: no padding, and no masked
  // attention scores.
  double prefill_matrix_share = 0;
  double decode_bandwidth_share = 0;
  double decode_matrix_share = 0;
};

/// Returns the options that give a model room for exactly this workload.
model::Options fit_to_workload(model::Options options, const Workload& workload);

/// Times prefill and decode of one batch, with no server and no scheduler.
BenchResult run(model::Model& model, kernels::Device& device, const Workload& workload);

}  // namespace infersweep::bench
