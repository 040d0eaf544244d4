#include <fmt/core.h>

#include "model/tensor_lister.hpp"

namespace infersweep::model {
namespace {

using kernels::WeightFormat;

class FeedForwardTensors : TensorLister {
 public:
  explicit FeedForwardTensors(const TensorLister& lister) : TensorLister(lister) {}

  void list(const std::string& layer, const LayerKind& kind, LayerWeights& weights) {
    const ExpertConfig& experts = config_.experts;
    if (!kind.has_experts) {
      weights.dense = ffn(layer + "mlp.", {}, config_.ffn_size, shard_.ffn);
      return;
    }
    const std::string prefix = layer + names_.experts_block;
    weights.routed = routed(prefix, kind);
    if (experts.shared_width > 0) {
      const char* shared = experts.gated_shared ? "shared_expert." : "shared_experts.";
      weights.dense =
          ffn(prefix + shared, names_.shared_expert, experts.shared_width, shard_.shared_expert);
    }
  }

 private:
  FfnWeights ffn(const std::string& prefix, const GluNames& names, int width, Range own) {
    const bool biased = config_.ffn_bias;
    std::vector<Module> gate_up = {linear(prefix + names.gate, width, hidden_, biased).rows(own),
                                   linear(prefix + names.up, width, hidden_, biased).rows(own)};
    if (names_.fuses_gate_up) {
      const Module both = linear(prefix + "gate_up_proj", 2 * width, hidden_, biased);
      gate_up = {both.rows(own), both.rows({width + own.first, own.count})};
    }
    return {builder_.matrix(gate_up, Use::all_tokens, /*gated=*/true),
            builder_.matrix({linear(prefix + names.down, hidden_, width, biased).columns(own)})};
  }

  RoutedWeights routed(const std::string& prefix, const LayerKind& kind) {
    const ExpertConfig& shape = config_.experts;
    std::vector<Module> logits = {TableBuilder::plain_module(
        prefix + (shape.interleaved ? "router" : "gate"), shape.router.experts, hidden_,
        WeightFormat::bf16, shape.interleaved)};
    if (shape.gated_shared) {
      logits.push_back(gate(prefix + "shared_expert_gate", 1));
    }
    RoutedWeights weights{builder_.projection(logits), shape.router};
    if (kind.routes_by_token) {
      const weights::TensorSpec table{.name = prefix + "gate.tid2eid",
                                      .shape = {config_.vocabulary, shape.router.chosen},
                                      .elements = weights::Elements::indices,
                                      .index_limit = shape.router.experts};
      weights.router.token_experts =
          builder_.vector({{table, {config_.vocabulary * shape.router.chosen}}});
    } else if (shape.router.scoring != kernels::Scoring::softmax) {
      weights.router.choice_bias =
          builder_.vector(prefix + names_.choice_bias, shape.router.experts);
    }

    const int size = config_.expert_input_size();
    if (shape.latent_size > 0) {
      weights.latent = {
          builder_.matrix({linear(prefix + "routed_expert_down_proj", size, hidden_)}),
          norm(prefix + "routed_expert_norm", size),
          builder_.matrix({linear(prefix + "routed_expert_up_proj", hidden_, size)
                               .rows(shard_.expert_outputs)})};
    }

    const std::string experts = prefix + "experts.";
    const bool is_stacked = shape.interleaved || builder_.checkpoint_has(experts + "down_proj") ||
                            builder_.checkpoint_has(experts + "gate_up_proj");
    const Range own = shard_.expert_width;
    std::vector<std::vector<Module>> gate_ups;
    std::vector<std::vector<Module>> downs;
    if (is_stacked) {
      const int step = shape.interleaved ? 2 : 1;
      const int first_up = shape.interleaved ? 1 : shape.width;
      for (const Module& both : stacked(experts + "gate_up_proj", 2 * shape.width, size)) {
        gate_ups.push_back({both.pick({own.count, own.first * step, 1, step}),
                            both.pick({own.count, first_up + own.first * step, 1, step})});
      }
      for (const Module& down : stacked(experts + "down_proj", size, shape.width)) {
        downs.push_back({down.pick({size}).columns(own)});
      }
    } else {
      const std::vector<Module> gates = separate(experts, names_.expert.gate, shape.width, size);
      for (const Module& up : separate(experts, names_.expert.up, shape.width, size)) {
        gate_ups.push_back({gates[gate_ups.size()].rows(own), up.rows(own)});
      }
      for (const Module& down : separate(experts, names_.expert.down, size, shape.width)) {
        downs.push_back({down.columns(own)});
      }
    }
    weights.experts = {builder_.stack(gate_ups, Use::routed_tokens, /*gated=*/true),
                       builder_.stack(downs, Use::routed_tokens),
                       config_.glu,
                       {shard_.experts.first, shard_.experts.count}};
    return weights;
  }

  // These two give a module for each of the shard's experts.

  /// All experts have the first one's format. One that does not is refused with its tensors.
  [[nodiscard]] std::vector<Module> separate(const std::string& prefix, const std::string& name,
                                             int rows, int columns) const {
    std::vector<Module> modules(shard_.experts.count, linear(prefix + "0." + name, rows, columns));
    for (int expert = shard_.experts.first; Module & module : modules) {
      module.part.matrix.name = fmt::format("{}{}.{}.weight", prefix, expert++, name);
    }
    return modules;
  }

  [[nodiscard]] std::vector<Module> stacked(const std::string& name, int rows, int columns) const {
    const int count = config_.experts.router.experts;
    Module first = linear(name, rows, columns);
    weights::StoredMatrix& matrix = first.part.matrix;
    matrix.name = name;
    matrix.stacked = count;
    if (config_.experts.interleaved) {
      matrix.transposed = builder_.checkpoint_has(name) && !is_coded(matrix.encoding->format);
      first.bias = {{name + "_bias", {count, rows}}, {}};
    }
    std::vector<Module> modules(shard_.experts.count, first);
    for (int expert = shard_.experts.first; Module & module : modules) {
      module.part.matrix.index = expert++;
    }
    return modules;
  }
};

}  // namespace

void list_feed_forward(const TensorLister& lister, const std::string& prefix, const LayerKind& kind,
                       LayerWeights& weights) {
  FeedForwardTensors(lister).list(prefix, kind, weights);
}

}  // namespace infersweep::model
