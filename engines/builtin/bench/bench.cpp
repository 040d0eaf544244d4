#include "bench/bench.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "bench/costs.hpp"
#include "core/error.hpp"
#include "core/numbers.hpp"
#include "platform/clock.hpp"

namespace infersweep::bench {
namespace {

class TimedSequences {
 public:
  TimedSequences(model::Model& model, const Workload& workload)
      : model_(model),
        workload_(workload),
        sequence_pages_(divide_up(model.capacity().max_length, model.capacity().page_tokens)),
        pages_(sequence_pages_ * workload.batch_size),
        prompts_(static_cast<std::size_t>(workload.input_length) * workload.batch_size),
        latest_(workload.batch_size) {
    const std::size_t room = std::min<std::size_t>(model.capacity().pages / sequence_pages_,
                                                   model.capacity().max_sequences);
    if (std::cmp_less(room, workload.batch_size)) {
      fail("memory has room for the KV cache of {} such sequences, not {}", room,
           workload.batch_size);
    }
    std::iota(pages_.begin(), pages_.end(), 0);
    for (std::size_t index = 0; index < prompts_.size(); ++index) {
      prompts_[index] =
          static_cast<std::int32_t>(random_bits(0, index) % model.config().vocabulary);
    }
  }

  /// Fills steps to the token budget, as the server does.
  void prefill() {
    const int length = workload_.input_length;
    int sequence = 0;
    int position = 0;
    auto next_result = latest_.begin();
    while (sequence < workload_.batch_size) {
      items_.clear();
      for (int budget = model_.capacity().max_step_tokens;
           budget > 0 && sequence < workload_.batch_size;) {
        const int count = std::min(budget, length - position);
        const std::size_t start = static_cast<std::size_t>(sequence) * length + position;
        items_.push_back({std::span(prompts_).subspan(start, count), position, pages_of(sequence),
                          std::nullopt, sequence});
        budget -= count;
        position += count;
        if (position == length) {
          items_.back().sample.emplace();
          position = 0;
          ++sequence;
        }
      }
      for (const kernels::SampleResult& result : model_.step(items_)) {
        *next_result++ = result.chosen.token;
      }
    }
  }

  void decode(int steps) {
    for (int step = 0; step < steps; ++step) {
      items_.clear();
      for (int sequence = 0; sequence < workload_.batch_size; ++sequence) {
        items_.push_back({std::span(latest_).subspan(sequence, 1), workload_.input_length + step,
                          pages_of(sequence), kernels::SampleRequest{}, sequence});
      }
      std::ranges::transform(model_.step(items_), latest_.begin(),
                             [](const auto& result) { return result.chosen.token; });
    }
  }

 private:
  [[nodiscard]] std::span<const std::int32_t> pages_of(int sequence) const {
    return std::span(pages_).subspan(sequence * sequence_pages_, sequence_pages_);
  }

  model::Model& model_;
  Workload workload_;
  std::size_t sequence_pages_;
  std::vector<std::int32_t> pages_;
  std::vector<std::int32_t> prompts_;
  std::vector<std::int32_t> latest_;
  std::vector<model::StepItem> items_;
};

struct Repetition : kernels::MeasuredRates {
  double prefill_speed;
  double decode_speed;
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
  TimedSequences batch(model, workload);
  for (int warmup = 0; warmup < workload.warmups; ++warmup) {
    batch.prefill();
    batch.decode(1);
  }

  // On a shared machine the limits drift, so they are measured anew beside every repetition.
  std::vector<Repetition> runs;
  for (int repetition = 0; repetition < workload.repetitions; ++repetition) {
    const double start = monotonic_seconds();
    batch.prefill();
    const double middle = monotonic_seconds();
    batch.decode(workload.output_length);
    const double end = monotonic_seconds();
    runs.push_back({device.measure_rates(model.weight_memory()),
                    batch_size * input / (middle - start), batch_size * output / (end - middle)});
  }
  BenchResult report{.prefill = summarise(runs, &Repetition::prefill_speed),
                     .decode = summarise(runs, &Repetition::decode_speed),
                     .rates = {summarise(runs, &Repetition::read_bytes_per_second).median,
                               summarise(runs, &Repetition::bf16_ops_per_second).median,
                               summarise(runs, &Repetition::int8_ops_per_second).median}};

  const Costs costs = find_costs(model, device, workload, report.rates);
  report.prefill_matrix_share = report.prefill.median * costs.prefill_seconds;
  report.decode_matrix_share = report.decode.median * costs.decode_seconds;
  report.decode_bandwidth_share =
      report.decode.median * costs.decode_bytes / report.rates.read_bytes_per_second;
  return report;
}

}  // namespace infersweep::bench
