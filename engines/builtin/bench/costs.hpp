#pragma once

#include "bench/bench.hpp"

namespace infersweep::bench {

/// The least that a model must multiply and read for one token of a workload, on average.
struct Costs {
  double prefill_seconds = 0;
  double decode_seconds = 0;

  /// This counts only the experts that a step touches, as if its tokens chose them independently.
  double decode_bytes = 0;
};

Costs find_costs(const model::Model& model, const kernels::Device& device, const Workload& workload,
                 const kernels::MeasuredRates& rates);

}  // namespace infersweep::bench
