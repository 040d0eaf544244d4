#include "bench/costs.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "model/tensor_table.hpp"

namespace infersweep::bench {
namespace {

using model::Mixer;
using model::Use;

constexpr int all_keys = std::numeric_limits<int>::max();

/// The mean, over the `count` tokens from position `first`, of the keys that each sees.
double mean_keys(int first, int count, int most) {
  double total = 0;
  for (int position = first; position < first + count; ++position) {
    total += std::min(position + 1, most);
  }
  return total / count;
}

class CostSum {
 public:
  CostSum(const model::Model& model, const Workload& workload, const kernels::MeasuredRates& rates)
      : config_(model::local_config(model.config(), model.capacity().shard)),
        cached_bytes_(static_cast<double>(value_bytes(model.capacity().cache_format))),
        aligns_inputs_(model.device().info().aligns_inputs),
        workload_(workload),
        rates_(rates) {}

  void add(const model::MatrixEntry& entry) {
    if (entry.use == Use::lookup) {
      return;
    }
    const kernels::WeightShape& shape = entry.weight.shape;
    const kernels::Router& router = config_.experts.router;
    const double share =
        entry.use == Use::routed_tokens ? static_cast<double>(router.chosen) / router.experts : 1;
    const double elements = static_cast<double>(shape.rows) * shape.columns;
    const bool is_integer = shape.format == kernels::WeightFormat::int8 ||
                            (has_four_bits(shape.format) && aligns_inputs_);
    const double seconds = 2 * share * elements /
                           (is_integer ? rates_.int8_ops_per_second : rates_.bf16_ops_per_second);
    costs_.prefill_seconds +=
        entry.use == Use::sampled_tokens ? seconds / workload_.input_length : seconds;
    costs_.decode_seconds += seconds;
    const double touched = 1 - std::pow(1 - share, workload_.batch_size);
    costs_.decode_bytes +=
        touched * elements * bytes_per_weight(shape.format) / workload_.batch_size;
  }

  void add(const model::LayerKind& layer) {
    const Mixer mixer = layer.mixer;
    const model::IndexerConfig& indexer = config_.indexer;
    const double run = std::max(layer.compression, 1);  // An entry stands for this many tokens.
    const int chosen = static_cast<int>(std::min<double>(indexer.tokens * run, all_keys));
    if (layer.has_indexer && workload_.input_length > chosen) {
      const double products = indexer.heads * indexer.head_size / run;
      add_keys(all_keys, products, products, 2.0 * indexer.head_size / run);
    }
    if (mixer == Mixer::delta_net) {
      // The state is multiplied three times.
      const double state =
          static_cast<double>(config_.delta.value_width()) * config_.delta.key_size;
      add_keys(1, 3 * state, 3 * state, sizeof(float) * state);
    } else if (mixer == Mixer::latent_attention) {
      const model::LatentConfig& latent = config_.latent;
      // A prefill would need fewer products if it first made each head's keys and values.
      add_keys(indexer.heads > 0 ? indexer.tokens : all_keys,
               latent.heads * (latent.query_size() + latent.value_size),
               latent.heads * (2 * latent.rank + latent.rope_size),
               cached_bytes_ * (latent.rank + latent.rope_size));
    } else if (mixer == Mixer::compressed_attention) {
      const model::CompressedConfig& shape = config_.compressed;
      const double products = 2.0 * shape.query_width();
      const double bytes = cached_bytes_ * shape.head_size;
      add_keys(shape.window, products, products, bytes);
      if (layer.compression > 0) {
        add_keys(layer.has_indexer ? chosen : all_keys, products / run, products / run,
                 bytes / run);
      }
    } else {
      const model::AttentionConfig& attention = config_.attention;
      const double products = 2 * attention.query_width();
      const int most = layer.has_indexer ? chosen : all_keys;
      add_keys(mixer == Mixer::sliding_attention ? attention.window : most, products, products,
               2 * cached_bytes_ * attention.kv_width());
    }
  }

  [[nodiscard]] const Costs& costs() const { return costs_; }

 private:
  /// The last three are for one query and one key. These products count as bf16 at every precision.
  void add_keys(int most, double prefill_products, double decode_products, double bytes) {
    const double prefill_keys = mean_keys(0, workload_.input_length, most);
    const double decode_keys = mean_keys(workload_.input_length, workload_.output_length, most);
    costs_.prefill_seconds += 2 * prefill_products * prefill_keys / rates_.bf16_ops_per_second;
    costs_.decode_seconds += 2 * decode_products * decode_keys / rates_.bf16_ops_per_second;
    costs_.decode_bytes += bytes * decode_keys;
  }

  model::Config config_;
  double cached_bytes_;  ///< This is the size of one cached value.
  bool aligns_inputs_;
  Workload workload_;
  kernels::MeasuredRates rates_;
  Costs costs_;
};

}  // namespace

Costs find_costs(const model::Model& model, const kernels::Device& device, const Workload& workload,
                 const kernels::MeasuredRates& rates) {
  kernels::Arena sizer;
  const model::TensorTable table =
      model::make_tensor_table(model.config(), model.capacity().conversion, device, sizer, nullptr,
                               {&model.capacity().shard});
  CostSum sum(model, workload, rates);
  for (const model::MatrixEntry& entry : table.matrices) {
    sum.add(entry);
  }
  for (const model::LayerKind& layer : model.config().layers) {
    sum.add(layer);
  }
  return sum.costs();
}

}  // namespace infersweep::bench
