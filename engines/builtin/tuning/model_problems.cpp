#include "tuning/model_problems.hpp"

#include <cstring>
#include <set>

#include "model/cache_layout.hpp"
#include "model/tensor_table.hpp"

namespace infersweep::tuning {
namespace {

using namespace kernels;

class ProblemList {
 public:
  /// Adds each class of rows up to that of `most_rows`.
  void add(const Problem& problem, int most_rows) {
    for (const int rows : row_classes) {
      if (rows <= row_class(most_rows) && names_.insert(name_of(with_rows(problem, rows))).second) {
        problems.push_back(with_rows(problem, rows));
      }
    }
  }

  void add(const model::Projection& weights, int most_rows) {
    for (const Weight& weight : weights) {
      add(LinearProblem{weight.shape}, most_rows);
    }
  }

  std::vector<Problem> problems;

 private:
  std::set<std::string> names_;
};

}  // namespace

Request request_for(const model::Config& config, const model::Capacity& capacity,
                    const Device& device) {
  Arena sizer;
  const model::Weights weights = model::make_tensor_table(config, capacity.conversion, device,
                                                          sizer, nullptr, {&capacity.shard})
                                     .weights;
  const model::Config local = model::local_config(config, capacity.shard);
  StepLimits limits = model::step_limits(config, capacity);
  const int rows = static_cast<int>(std::min<std::int64_t>(
      limits.rows,
      std::int64_t{capacity.max_sequences} * capacity.reach() * capacity.shard.topology.groups()));
  const bool has_prompts =
      std::min(capacity.max_step_tokens, capacity.max_length) >= least_prompt_rows;

  ProblemList list;
  for (int index = 0; const model::LayerWeights& layer : weights.layers) {
    const model::Mixer mixer = config.layers[index++].mixer;
    std::visit([&](const auto& own) { list.add(own.inputs, rows); }, layer.mixer);
    if (const auto* latent = std::get_if<model::LatentWeights>(&layer.mixer)) {
      list.add(latent->queries, rows);
      if (has_prompts && local.indexer.heads == 0) {
        list.add(LatentProblem{model::latent_layout(local), capacity.cache_format}, 1);
      }
    } else if (const auto* compressed = std::get_if<model::CompressedWeights>(&layer.mixer)) {
      list.add(compressed->queries, rows);
      list.add(compressed->index_queries, rows);
    } else if (const auto* delta = std::get_if<model::DeltaNetWeights>(&layer.mixer)) {
      list.add(delta->decays ? model::Projection{*delta->decays} : model::Projection{}, rows);
    } else if (has_prompts && mixer == model::Mixer::attention) {
      list.add(
          AttentionProblem{local.attention.heads, capacity.cache_format, local.attention.sinks}, 1);
    }
    list.add(model::Projection{layer.mixer_output}, rows);
    if (layer.dense) {
      list.add(model::Projection{layer.dense->gate_up, layer.dense->down}, rows);
    }
    if (layer.routed) {
      list.add(layer.routed->logits, rows);
    }
    if (layer.routed && layer.routed->latent) {
      list.add(model::Projection{layer.routed->latent->down, layer.routed->latent->up}, rows);
    }
    if (layer.routed && capacity.expert_slots == 0) {
      const Experts& experts = layer.routed->experts;
      list.add(ExpertProblem{experts.gate_up.first.shape, experts.down.first.shape,
                             config.experts.interleaved, limits.experts.count, experts.down.count,
                             limits.experts.chosen},
               rows);
    }
  }
  if (weights.draft) {
    list.add(model::Projection{weights.draft->from_embedding, weights.draft->from_hidden}, rows);
  }
  list.add(model::Projection{weights.head},
           std::min(limits.sequences * capacity.ring(), capacity.max_step_tokens));

  // A class is timed at its largest, whichever server happens to be the first to need it.
  limits.rows = std::max(limits.rows, row_class(limits.rows));
  return {limits, list.problems};
}

static_assert(std::is_trivially_copyable_v<StepLimits> && std::is_trivially_copyable_v<Problem>);

std::string to_bytes(const Request& request) {
  std::string bytes(reinterpret_cast<const char*>(&request.limits), sizeof request.limits);
  return bytes.append(reinterpret_cast<const char*>(request.problems.data()),
                      std::span(request.problems).size_bytes());
}

Request request_from_bytes(std::string_view bytes) {
  Request request;
  request.problems.resize(bytes.substr(sizeof request.limits).size() / sizeof(Problem));
  std::memcpy(&request.limits, bytes.data(), sizeof request.limits);
  std::memcpy(request.problems.data(), bytes.data() + sizeof request.limits,
              std::span(request.problems).size_bytes());
  return request;
}

}  // namespace infersweep::tuning
