#include "bench/steps.hpp"

#include <algorithm>
#include <set>

#include "bench/costs.hpp"
#include "bench/sequences.hpp"
#include "platform/clock.hpp"

namespace infersweep::bench {
namespace {

constexpr int timed_decodes = 31;
constexpr int timed_prefills = 5;

/// The first call is not timed.
double median_seconds(int count, const std::function<void()>& step) {
  step();
  std::vector<double> times(count);
  for (double& seconds : times) {
    const double start = monotonic_seconds();
    step();
    seconds = monotonic_seconds() - start;
  }
  std::ranges::sort(times);
  return times[count / 2];
}

int experts_reached(model::Model& model, int rows) {
  std::set<int> experts;
  for (const kernels::Route& route : model.read_routes(rows)) {
    experts.insert(route.expert);
  }
  return static_cast<int>(experts.size());
}

}  // namespace

Floor decode_floor(const model::Model& model, int batch_size, int context,
                   const kernels::MeasuredRates& rates) {
  const Costs costs = find_costs(model, model.device(), {context, 1, batch_size}, rates);
  return {batch_size * costs.decode_bytes / rates.read_bytes_per_second,
          batch_size * costs.decode_seconds};
}

/// A prompt is taken to read all weights once.
Floor prefill_floor(const model::Model& model, int input_length,
                    const kernels::MeasuredRates& rates) {
  const Costs costs = find_costs(model, model.device(), {input_length, 1, 1}, rates);
  return {static_cast<double>(model.capacity().weight_bytes) / rates.read_bytes_per_second,
          input_length * costs.prefill_seconds};
}

model::Options fit_to_steps(model::Options options, const StepPlan& plan) {
  options.max_length = std::max(plan.context + 1, plan.input_length);
  options.allow_long_context = true;  // Nobody reads the outputs.
  options.max_sequences = std::ranges::max(plan.batch_sizes);
  options.max_step_tokens = std::max(options.max_step_tokens, options.max_sequences);
  return options;
}

std::vector<TimedStep> time_steps(model::Model& model, const StepPlan& plan,
                                  const kernels::MeasuredRates& rates) {
  std::vector<TimedStep> steps;
  TimedSequences batch(model, std::ranges::max(plan.batch_sizes), plan.context, plan.context + 1);
  batch.prefill();
  for (const int size : plan.batch_sizes) {
    const double seconds = median_seconds(timed_decodes, [&] { batch.decode(size, plan.context); });
    steps.push_back({false, size, seconds, decode_floor(model, size, plan.context, rates),
                     experts_reached(model, size)});
  }
  TimedSequences prompt(model, 1, plan.input_length, plan.input_length);
  const double seconds = median_seconds(timed_prefills, [&] { prompt.prefill(); });
  const int last_rows = (plan.input_length - 1) % model.capacity().max_step_tokens + 1;
  steps.push_back({true, plan.input_length, seconds, prefill_floor(model, plan.input_length, rates),
                   experts_reached(model, last_rows)});
  return steps;
}

}  // namespace infersweep::bench
