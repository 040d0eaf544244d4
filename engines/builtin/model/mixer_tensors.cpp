#include <array>

#include "model/tensor_lister.hpp"

namespace infersweep::model {
namespace {

using kernels::WeightFormat;

class MixerTensors : TensorLister {
 public:
  explicit MixerTensors(const TensorLister& lister) : TensorLister(lister) {}

  void list(const std::string& layer, const LayerKind& kind, LayerWeights& weights) {
    const bool is_kda = config_.delta.is_kda();
    const std::string prefix =
        layer + (kind.mixer == Mixer::delta_net && !is_kda ? "linear_attn." : names_.attention);
    const auto output = [&](const char* name, int count, int size, Range own, bool biased) {
      return builder_.matrix(
          {linear(prefix + name, hidden_, count * size, biased).columns(own.times(size))});
    };
    if (kind.mixer == Mixer::delta_net) {
      weights.mixer = is_kda ? kda(prefix) : delta_net(prefix);
      weights.mixer_output = output(is_kda ? "o_proj" : "out_proj", config_.delta.value_heads,
                                    config_.delta.value_size, shard_.value_heads, false);
    } else if (kind.mixer == Mixer::compressed_attention) {
      weights.mixer = compressed_attention(prefix, kind);
      weights.mixer_output = output("wo_b", config_.compressed.groups,
                                    config_.compressed.group_rank, shard_.kv_heads, false);
    } else if (kind.mixer == Mixer::latent_attention) {
      weights.mixer = latent_attention(prefix, kind);
      weights.mixer_output = output("o_proj", config_.latent.heads, config_.latent.value_size,
                                    shard_.query_heads, config_.output_bias);
    } else {
      const kernels::HeadLayout& heads = config_.attention.heads;
      weights.mixer = attention(prefix, kind);
      weights.mixer_output = output("o_proj", heads.query_heads, heads.head_size,
                                    shard_.query_heads, config_.output_bias);
    }
  }

 private:
  kernels::TokenNorm token_norm(const std::string& module, int size) {
    return {norm(module, size), nullptr, size, config_.norm_epsilon};
  }

  AttentionWeights attention(const std::string& prefix, const LayerKind& kind) {
    const AttentionConfig& shape = config_.attention;
    const int size = shape.heads.head_size;
    const int width = shape.query_width();
    const bool biased = config_.attention_bias;
    const Module queries =
        linear(prefix + "q_proj", shape.gated ? 2 * width : width, hidden_, biased);
    const Range own = shard_.query_heads.times(size);
    const Range own_kv = shard_.kv_heads.times(size);
    std::vector<Module> inputs = {
        queries.rows(own),
        linear(prefix + "k_proj", shape.kv_width(), hidden_, biased).rows(own_kv),
        linear(prefix + "v_proj", shape.kv_width(), hidden_, biased).rows(own_kv)};
    if (names_.fuses_qkv) {
      const Module all = linear(prefix + "qkv_proj", shape.qkv_width(), hidden_, biased);
      inputs = {all.rows(own), all.rows({width + own_kv.first, own_kv.count}),
                all.rows({width + shape.kv_width() + own_kv.first, own_kv.count})};
    }
    if (kind.has_indexer) {
      const IndexerConfig& indexer = config_.indexer;
      inputs.push_back(
          linear(prefix + names_.block_indexer + "k_proj", indexer.head_size, hidden_));
      inputs.push_back(linear(prefix + names_.block_indexer + "q_proj",
                              indexer.heads * indexer.head_size, hidden_)
                           .rows(shard_.kv_heads.times(indexer.head_size)));
    }
    if (shape.gated) {  // Each head's query rows are followed by its gate's.
      inputs.front() = queries.pick({own.count, 2 * own.first, size, 2 * size});
      inputs.push_back(queries.pick({own.count, 2 * own.first + size, size, 2 * size}));
    }
    AttentionWeights weights{builder_.projection(inputs)};
    if (shape.head_norms) {
      weights.head_norms = {norm(prefix + "q_norm", size), norm(prefix + "k_norm", size),
                            config_.norm_epsilon};
    }
    if (shape.sinks) {
      weights.sinks =
          builder_.vector(prefix + "sinks", shape.heads.query_heads, shard_.query_heads);
    }
    if (kind.has_indexer) {
      const IndexerConfig& indexer = config_.indexer;
      weights.index_query_norm = norm(prefix + names_.block_indexer + "q_norm", indexer.head_size);
      weights.index_norm = token_norm(prefix + names_.block_indexer + "k_norm", indexer.head_size);
    }
    return weights;
  }

  LatentWeights latent_attention(const std::string& prefix, const LayerKind& kind) {
    const LatentConfig& shape = config_.latent;
    const IndexerConfig& indexer = config_.indexer;
    const bool biased = config_.attention_bias;
    const int query_width = shape.heads * shape.query_size();
    const Range own = shard_.query_heads.times(shape.query_size());
    LatentWeights weights;
    std::vector<Module> inputs;
    std::vector<Module> queries;
    if (shape.query_rank == 0) {
      inputs.push_back(linear(prefix + "q_proj", query_width, hidden_).rows(own));
    } else {
      inputs.push_back(linear(prefix + "q_a_proj", shape.query_rank, hidden_, biased));
      weights.query_norm = norm(prefix + "q_a_layernorm", shape.query_rank);
      queries.push_back(linear(prefix + "q_b_proj", query_width, shape.query_rank).rows(own));
    }
    inputs.push_back(
        linear(prefix + "kv_a_proj_with_mqa", shape.rank + shape.rope_size, hidden_, biased));
    weights.token_norm = {norm(prefix + "kv_a_layernorm", shape.rank), nullptr, shape.rank,
                          latent_norm_epsilon};
    if (shape.gated) {
      inputs.push_back(linear(prefix + "g_proj", shape.heads * shape.value_size, hidden_)
                           .rows(shard_.query_heads.times(shape.value_size)));
    }
    if (kind.has_indexer) {
      inputs.push_back(linear(prefix + "indexer.wk", indexer.head_size, hidden_));
      inputs.push_back(gate(prefix + "indexer.weights_proj", indexer.heads));
      queries.push_back(
          linear(prefix + "indexer.wq_b", indexer.heads * indexer.head_size, shape.query_rank));
      weights.index_norm = {norm(prefix + "indexer.k_norm", indexer.head_size),
                            builder_.vector(prefix + "indexer.k_norm.bias", indexer.head_size),
                            indexer.head_size, latent_norm_epsilon};
    }
    weights.inputs = builder_.projection(inputs);
    weights.queries = builder_.projection(queries);
    absorb(prefix + "kv_b_proj", weights);
    return weights;
  }

  /// Each head has its key's rows and then its value's. The keys' are used across their scales'
  /// groups, so this one module is bf16 on the device whatever it is in the checkpoint.
  void absorb(const std::string& name, LatentWeights& weights) {
    const LatentConfig& shape = config_.latent;
    const int head_rows = shape.plain_size + shape.value_size;
    Module whole = linear(name, shape.heads * head_rows, shape.rank);
    whole.format = WeightFormat::bf16;
    std::vector<std::vector<Module>> keys;
    std::vector<std::vector<Module>> values;
    for (int index = 0; index < shard_.query_heads.count; ++index) {
      const int head = shard_.query_heads.first + index;
      keys.push_back({whole.pick({shape.plain_size, head * head_rows})});
      keys.back().front().part.turned = true;
      values.push_back({whole.pick({shape.value_size, head * head_rows + shape.plain_size})});
    }
    weights.key_up = builder_.stack(keys, Use::all_tokens);
    weights.value_up = builder_.stack(values, Use::all_tokens);
  }

  CompressedWeights compressed_attention(const std::string& prefix, const LayerKind& kind) {
    const CompressedConfig& shape = config_.compressed;
    const IndexerConfig& indexer = config_.indexer;
    const int size = shape.head_size;
    std::vector<Module> inputs = {linear(prefix + "wq_a", shape.query_rank, hidden_),
                                  linear(prefix + "wkv", size, hidden_)};
    CompressedWeights weights{
        .query_norm = norm(prefix + "q_norm", shape.query_rank),
        .queries =
            builder_.projection({linear(prefix + "wq_b", shape.query_width(), shape.query_rank)
                                     .rows(shard_.query_heads.times(size))}),
        .token_norm = token_norm(prefix + names_.token_norm, size),
        .sinks = builder_.vector(prefix + "attn_sink", shape.heads, shard_.query_heads),
        .group_outputs = group_outputs(prefix + "wo_a")};
    if (kind.compression > 0) {
      weights.compressor = compressor(prefix + "compressor.", size, kind, inputs);
    }
    if (kind.has_indexer) {
      weights.index_compressor =
          compressor(prefix + "indexer.compressor.", indexer.head_size, kind, inputs);
      inputs.push_back(TableBuilder::plain_module(prefix + "indexer.weights_proj", indexer.heads,
                                                  hidden_, WeightFormat::bf16));
      weights.index_queries = builder_.projection(
          {linear(prefix + "indexer.wq_b", indexer.heads * indexer.head_size, shape.query_rank)});
    }
    weights.inputs = builder_.projection(inputs);
    return weights;
  }

  /// Appends its two projections to `inputs`. No checkpoint quantises them.
  CompressorWeights compressor(const std::string& prefix, int size, const LayerKind& kind,
                               std::vector<Module>& inputs) {
    const int values = kind.has_indexer ? 2 * size : size;
    for (const char* name : {"wkv", "wgate"}) {
      inputs.push_back(TableBuilder::plain_module(prefix + name, values, hidden_, precision_));
    }
    return {builder_.vector(
                {{{prefix + "ape", {kind.compression, values}}, {kind.compression * values}}}),
            token_norm(prefix + "norm", size)};
  }

  /// Ranks that share a group each project their own heads, and the sum over ranks joins them.
  kernels::WeightStack group_outputs(const std::string& name) {
    const CompressedConfig& shape = config_.compressed;
    const Range groups = shard_.kv_heads;
    const Range heads{shard_.query_heads.first % (shape.heads / shape.groups),
                      shard_.query_heads.count / groups.count};
    const Module whole = linear(name, shape.groups * shape.group_rank, shape.group_width());
    std::vector<std::vector<Module>> matrices;
    for (int group = groups.first; group < groups.first + groups.count; ++group) {
      matrices.push_back({whole.rows(Range{group, 1}.times(shape.group_rank))
                              .columns(heads.times(shape.head_size))});
      matrices.back().front().narrows_inputs = false;  // linear_heads takes only bf16.
    }
    return builder_.stack(matrices, Use::all_tokens);
  }

  DeltaNetWeights delta_net(const std::string& prefix) {
    const kernels::DeltaLayout& shape = config_.delta;
    const int channels = shape.channels();
    const Range keys = shard_.key_heads.times(shape.key_size);
    const Range values = shard_.value_heads.times(shape.value_size);
    const std::array own_channels = {keys, Range{shape.key_width() + keys.first, keys.count},
                                     Range{2 * shape.key_width() + values.first, values.count}};
    std::vector<VectorPart> taps;
    for (int tap = 0; tap < shape.conv_width; ++tap) {
      for (const Range& own : own_channels) {
        taps.push_back({{prefix + "conv1d.weight", {channels, 1, shape.conv_width}},
                        {own.count, own.first * shape.conv_width + tap, 1, shape.conv_width}});
      }
    }
    const Module qkv = linear(prefix + "in_proj_qkv", channels, hidden_);
    const Range heads = shard_.value_heads;
    return {builder_.projection(
                {qkv.rows(own_channels[0]), qkv.rows(own_channels[1]), qkv.rows(own_channels[2]),
                 linear(prefix + "in_proj_z", shape.value_width(), hidden_).rows(values),
                 gate(prefix + "in_proj_b", shape.value_heads).rows(heads),
                 gate(prefix + "in_proj_a", shape.value_heads).rows(heads)}),
            {.conv = builder_.vector(std::move(taps)),
             .log_rates = builder_.vector(prefix + "A_log", shape.value_heads, heads),
             .decay_bias = builder_.vector(prefix + "dt_bias", shape.value_heads, heads),
             .norm = builder_.norm(prefix + "norm", shape.value_size, /*offset=*/0),
             .epsilon = config_.norm_epsilon}};
  }

  /// Queries, keys and values have as many heads of the same size, and tensors of their own.
  DeltaNetWeights kda(const std::string& prefix) {
    const kernels::DeltaLayout& shape = config_.delta;
    const int width = shape.value_width();
    const Range heads = shard_.value_heads;
    const Range own = heads.times(shape.value_size);
    std::vector<Module> inputs;
    for (const char* name : {"q_proj", "k_proj", "v_proj", "g_proj"}) {
      inputs.push_back(linear(prefix + name, width, hidden_).rows(own));
    }
    inputs.push_back(gate(prefix + "b_proj", shape.value_heads).rows(heads));
    inputs.push_back(gate(prefix + "f_a_proj", shape.key_size));
    std::vector<VectorPart> taps;
    for (int tap = 0; tap < shape.conv_width; ++tap) {
      for (const char* name : {"q_conv1d.weight", "k_conv1d.weight", "v_conv1d.weight"}) {
        taps.push_back({{prefix + name, {width, 1, shape.conv_width}},
                        {own.count, own.first * shape.conv_width + tap, 1, shape.conv_width}});
      }
    }
    // Moonshot's checkpoint pads these with zeros to the size of a head.
    const weights::TensorSpec log_rates{
        .name = prefix + "A_log", .shape = {shape.value_heads}, .may_be_padded = true};
    return {builder_.projection(inputs),
            {.conv = builder_.vector(std::move(taps)),
             .log_rates = builder_.vector({{log_rates, {heads.count, heads.first}}}),
             .decay_bias = builder_.vector(prefix + "dt_bias", width, own),
             .norm = norm(prefix + "o_norm", shape.value_size),
             .epsilon = config_.norm_epsilon},
            builder_.matrix(
                {builder_.module(prefix + "f_b_proj", width, shape.key_size, WeightFormat::bf16)
                     .rows(own)})};
  }
};

}  // namespace

void list_mixer(const TensorLister& lister, const std::string& prefix, const LayerKind& kind,
                LayerWeights& weights) {
  MixerTensors(lister).list(prefix, kind, weights);
}

}  // namespace infersweep::model
