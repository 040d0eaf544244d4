#include "bench/bench.hpp"

#include <algorithm>

#include "bench/costs.hpp"
#include "bench/sequences.hpp"
#include "platform/clock.hpp"

namespace infersweep::bench {
namespace {

struct Repetition : kernels::MeasuredRates {
  double prefill_speed;
  double decode_speed;
  double prefill_matrix_share = 0;
  double decode_matrix_share = 0;
  double decode_bandwidth_share = 0;
};

Speed summarise(const std::vector<Repetition>& repetitions, double Repetition::* figure) {
  std::vector<double> values(repetitions.size());
  std::ranges::transform(repetitions, values.begin(), figure);
  std::ranges::sort(values);
  const std::size_t count = values.size();
  return {(values[(count - 1) / 2] + values[count / 2]) / 2, values.front(), values.back()};
}

}  // namespace

model::Options fit_to_workload(model::Options options, const Workload& workload) {
  options.max_length = workload.input_length + workload.output_length;
  options.max_sequences = workload.batch_size;
  options.max_step_tokens = std::max(options.max_step_tokens, workload.batch_size);
  return options;
}

BenchResult run(model::Model& model, kernels::Device& device, const Workload& workload) {
  const double batch_size = workload.batch_size;
  const double input = workload.input_length;
  const double output = workload.output_length;
  TimedSequences batch(model, workload.batch_size, workload.input_length,
                       model.capacity().max_length);
  for (int warmup = 0; warmup < workload.warmups; ++warmup) {
    batch.prefill();
    batch.decode(workload.batch_size, workload.input_length);
  }

  // On a shared machine the limits drift, so they are measured anew beside every repetition.
  std::vector<Repetition> runs;
  for (int repetition = 0; repetition < workload.repetitions; ++repetition) {
    const double start = monotonic_seconds();
    batch.prefill();
    const double middle = monotonic_seconds();
    for (int step = 0; step < workload.output_length; ++step) {
      batch.decode(workload.batch_size, workload.input_length + step);
    }
    const double end = monotonic_seconds();
    runs.push_back({device.measure_rates(model.weight_memory()),
                    batch_size * input / (middle - start), batch_size * output / (end - middle)});
  }
  // The median speed and the median limit may be from different repetitions, so each has its own
  // shares.
  for (Repetition& each : runs) {
    const Costs costs = find_costs(model, device, workload, each);
    each.prefill_matrix_share = each.prefill_speed * costs.prefill_seconds;
    each.decode_matrix_share = each.decode_speed * costs.decode_seconds;
    each.decode_bandwidth_share =
        each.decode_speed * costs.decode_bytes / each.read_bytes_per_second;
  }
  const auto median = [&](double Repetition::* figure) { return summarise(runs, figure).median; };
  return {
      .prefill = summarise(runs, &Repetition::prefill_speed),
      .decode = summarise(runs, &Repetition::decode_speed),
      .rates = {median(&Repetition::read_bytes_per_second),
                median(&Repetition::bf16_ops_per_second), median(&Repetition::int8_ops_per_second),
                runs.front().understates_matrix_rates},
      .prefill_matrix_share = median(&Repetition::prefill_matrix_share),
      .decode_bandwidth_share = median(&Repetition::decode_bandwidth_share),
      .decode_matrix_share = median(&Repetition::decode_matrix_share)};
}

}  // namespace infersweep::bench
