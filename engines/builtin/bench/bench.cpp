#include "bench/bench.hpp"

#include <algorithm>
#include <numeric>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/numbers.hpp"

namespace infersweep::bench {
namespace {

using kernels::WeightFormat;

class Batch {
 public:
  Batch(model::Model& model, const Workload& workload)
      : model_(model),
        workload_(workload),
        sequence_pages_(divide_up(model.capacity().max_length, model.capacity().page_tokens)),
        pages_(sequence_pages_ * workload.batch_size),
        prompts_(static_cast<std::size_t>(workload.input_length) * workload.batch_size),
        latest_(workload.batch_size) {
    if (std::ssize(pages_) > model.capacity().pages) {
      fail("memory has room for the KV cache of {} such sequences, not {}",
           model.capacity().pages / sequence_pages_, workload.batch_size);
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
        items_.push_back({std::span(prompts_).subspan(start, count), position, pages_of(sequence)});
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
                          pages_of(sequence), kernels::SampleRequest{}});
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

/// The least that a model must read and multiply.
struct Costs {
  double layer_seconds = 0;      ///< Multiplying one token through all layers' weights.
  double head_seconds = 0;       ///< Multiplying one token through the output head.
  double attention_seconds = 0;  ///< Multiplying for one query and one key, in all layers.
  double weight_bytes = 0;       ///< Read by every step.
  double cache_bytes = 0;        ///< Read for each cached token of a sequence that decodes.
};

Costs find_costs(const model::Model& model, const kernels::MeasuredRates& rates) {
  Costs costs;
  const auto multiply_by = [&](const kernels::Weight& weight) {
    const bool is_int8 = weight.shape.format == WeightFormat::int8;
    const double elements = static_cast<double>(weight.shape.rows) * weight.shape.columns;
    costs.weight_bytes += elements * (is_int8 ? 1 : 2);
    return 2 * elements / (is_int8 ? rates.int8_ops_per_second : rates.bf16_ops_per_second);
  };
  for (const model::LayerWeights& layer : model.weights().layers) {
    for (const auto& weight :
         {layer.attention.qkv, layer.attention.output, layer.ffn.gate_up, layer.ffn.down}) {
      costs.layer_seconds += multiply_by(weight);
    }
  }
  costs.head_seconds = multiply_by(model.weights().head);

  // Attention is bf16 at every precision: one product with the key and one with the value.
  const model::Config& config = model.config();
  costs.attention_seconds = 4.0 * config.query_width() * config.layers / rates.bf16_ops_per_second;
  costs.cache_bytes = 2.0 * sizeof(kernels::Bf16) * config.kv_width() * config.layers;
  return costs;
}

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

Report run(model::Model& model, kernels::Device& device, const Workload& workload) {
  const double batch_size = workload.batch_size;
  const double input = workload.input_length;
  const double output = workload.output_length;
  Batch batch(model, workload);
  batch.prefill();  // Warms up: first touches of the cache would otherwise be timed.
  batch.decode(1);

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
  Report report{.prefill = summarise(runs, &Repetition::prefill_speed),
                .decode = summarise(runs, &Repetition::decode_speed),
                .rates = {summarise(runs, &Repetition::read_bytes_per_second).median,
                          summarise(runs, &Repetition::bf16_ops_per_second).median,
                          summarise(runs, &Repetition::int8_ops_per_second).median}};

  // Per token, with the mean number of keys that a token of each phase sees.
  const Costs costs = find_costs(model, report.rates);
  const double prefill_keys = (input + 1) / 2;
  const double decode_keys = input + (output + 1) / 2;
  report.prefill_matrix_share =
      report.prefill.median *
      (costs.layer_seconds + costs.head_seconds / input + costs.attention_seconds * prefill_keys);
  report.decode_matrix_share = report.decode.median * (costs.layer_seconds + costs.head_seconds +
                                                       costs.attention_seconds * decode_keys);
  report.decode_bandwidth_share =
      report.decode.median * (costs.weight_bytes / batch_size + costs.cache_bytes * decode_keys) /
      report.rates.read_bytes_per_second;
  return report;
}

}  // namespace infersweep::bench
