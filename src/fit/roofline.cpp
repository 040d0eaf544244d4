#include "fit/roofline.hpp"

#include <algorithm>

namespace infersweep::fit {
namespace {

/// The largest on-chip cache among the known GPUs, which may keep weights from step to step.
constexpr double chip_cache_bytes = 256e6;

/// The best rate among the operands that are no narrower than the weights.
double peak_flops(const Pool& pool, const Format& format) {
  if (pool.count == 0) {
    return 0;
  }
  double best = 0;
  for (const auto& [precision, flops] : pool.gpu->flops) {
    const Format* operands = format_of(precision);
    if (operands != nullptr && operands->weight_bytes >= format.weight_bytes) {
      best = std::max(best, flops);
    }
  }
  return best * pool.count;
}

double compute_share(const ModelShape& shape, const Format& format, const Served& served) {
  const double tokens = served.input_tokens_per_second + served.output_tokens_per_second;
  const double flops = 2 * (tokens * shape.layer_parameters_used_by(1) +
                            served.output_tokens_per_second * shape.head_parameters);
  return flops / (peak_flops(served.prefill, format) + peak_flops(served.decode, format));
}

/// At best, all tokens of a step choose the same experts, and the cache has four bits a value.
double memory_share(const ModelShape& shape, const Format& format, const Served& served,
                    bool at_best) {
  const auto weight_bytes = [&](double batch) {
    const double parameters =
        shape.layer_parameters_used_by(at_best ? 1 : batch) + shape.head_parameters;
    const double on_chip = at_best ? chip_cache_bytes * served.decode.count : 0;
    return std::max(0.0, parameters * format.weight_bytes - on_chip);
  };
  const double cache_bytes = shape.values_read_at(served.context_tokens) * (at_best ? 0.5 : 1);
  const double for_all = served.output_tokens_per_second *
                         (weight_bytes(served.concurrency) / served.concurrency + cache_bytes);
  const double for_one_user = served.user_tokens_per_second * (weight_bytes(1) + cache_bytes);
  return std::max(for_all, for_one_user) /
         (served.decode.gpu->bytes_per_second * served.decode.count);
}

}  // namespace

Roofline roofline_of(const ModelShape& shape, const Format& format, const Served& served) {
  const double compute = compute_share(shape, format, served);
  if (served.speculates) {
    // A step yields an unknown number of tokens, so memory sets no known limit.
    return {.share = compute, .beats_physics = compute > 1};
  }
  const double memory = memory_share(shape, format, served, false);
  return {.share = std::max(compute, memory),
          .memory_bound = memory > compute,
          .beats_physics = std::max(compute, memory_share(shape, format, served, true)) > 1};
}

}  // namespace infersweep::fit
