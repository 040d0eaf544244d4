#include "model/shard.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/numbers.hpp"

namespace infersweep::model {
namespace {

using kernels::WeightFormat;

struct Part {
  int index = 0;
  int of = 1;
};

/// In the largest of `units` that leaves something for everybody. Earlier parts take what is left
/// over.
Range share_of(int size, Part part, const char* what, std::initializer_list<int> units = {1}) {
  if (size == 0) {
    return {};
  }
  for (const int unit : units) {
    if (const int pieces = divide_up(size, unit); pieces >= part.of) {
      const auto edge = [&](int index) {
        return std::min(divide_up(index * pieces, part.of) * unit, size);
      };
      return {edge(part.index), edge(part.index + 1) - edge(part.index)};
    }
  }
  fail("{} ranks cannot share {} {}", part.of, size, what);
}

/// Each of the `shared` heads serves an equal run of the `own` ones. Returns a range of both.
std::pair<Range, Range> split_heads(int own, int shared, Part part, const char* what) {
  if (own == 0) {
    return {};
  }
  const int run = own / shared;
  if (shared >= part.of || run == 1) {
    const Range heads = share_of(shared, part, what);
    return {heads.times(run), heads};
  }
  const int head = part.index * shared / part.of;
  const Range ranks = share_of(part.of, {head, shared}, "ranks");
  if (divide_up(part.of, shared) > run) {
    fail("{} ranks cannot share {} {} in {} groups; use fewer, or --enable-dp-attention", part.of,
         own, what, shared);
  }
  const Range heads = share_of(run, {part.index - ranks.first, ranks.count}, what);
  return {{head * run + heads.first, heads.count}, {head, 1}};
}

void check_topology(const Config& config, const Topology& topology) {
  if (topology.ranks % topology.expert_groups != 0) {
    fail("--expert-parallel-size ({}) must divide --tensor-parallel-size ({})",
         topology.expert_groups, topology.ranks);
  }
  if (topology.expert_groups > 1 && config.experts.router.experts == 0) {
    fail("--expert-parallel-size is {}, but the model has no experts", topology.expert_groups);
  }
}

}  // namespace

Range vocabulary_of(const Config& config, const Topology& topology, int rank) {
  const Part part = topology.splits_sequences ? Part{} : Part{rank, topology.ranks};
  return share_of(config.vocabulary, part, "tokens of the vocabulary", {64, 1});
}

int largest_vocabulary_part(const Config& config, const Topology& topology) {
  int largest = 0;
  for (int rank = 0; rank < topology.ranks; ++rank) {
    largest = std::max(largest, vocabulary_of(config, topology, rank).count);
  }
  return largest;
}

Shard shard_of(const Config& config, WeightFormat conversion, const Topology& topology, int rank) {
  check_topology(config, topology);
  const Part everybody{rank, topology.ranks};
  const Part of_heads = topology.splits_sequences ? Part{} : everybody;
  Shard shard{topology, rank};

  const kernels::HeadLayout& heads = config.attention.heads;
  std::tie(shard.query_heads, shard.kv_heads) =
      split_heads(heads.query_heads, heads.kv_heads, of_heads, "attention heads");
  if (config.latent.heads > 0) {
    shard.query_heads = share_of(config.latent.heads, of_heads, "attention heads");
  }
  if (const CompressedConfig& shape = config.compressed; shape.heads > 0) {
    std::tie(shard.query_heads, shard.kv_heads) =
        split_heads(shape.heads, shape.groups, of_heads, "attention heads");
  }
  std::tie(shard.value_heads, shard.key_heads) = split_heads(
      config.delta.value_heads, config.delta.key_heads, of_heads, "linear attention heads");

  // A width is the columns of a down projection, so it is cut between groups of scales.
  const bool has_fp8 =
      conversion == WeightFormat::fp8 || config.quantization.has(WeightFormat::fp8);
  const int four_bit_unit = scale_group(WeightFormat::mxfp4);
  const int unit = has_fp8 ? scale_group(WeightFormat::fp8) : four_bit_unit;
  const auto split_width = [&](int width, Part part) {
    return share_of(width, part, "features of a feed-forward layer", {unit, four_bit_unit, 2, 1});
  };
  const int set_size = topology.ranks / topology.expert_groups;
  shard.ffn = split_width(config.ffn_size, everybody);
  shard.shared_expert = split_width(config.experts.shared_width, everybody);
  shard.expert_width = split_width(config.experts.width, {rank % set_size, set_size});
  shard.experts =
      share_of(config.experts.router.experts, {rank / set_size, topology.expert_groups}, "experts");
  shard.expert_outputs = share_of(config.experts.latent_size > 0 ? config.hidden_size : 0,
                                  everybody, "features of the residual", {64, 1});
  shard.vocabulary = vocabulary_of(config, topology, rank);
  return shard;
}

Config local_config(Config config, const Shard& shard) {
  if (config.latent.heads > 0) {
    config.latent.heads = shard.query_heads.count;
  } else if (config.compressed.heads > 0) {
    config.compressed.heads = shard.query_heads.count;
    config.compressed.groups = shard.kv_heads.count;
  } else {
    config.attention.heads.query_heads = shard.query_heads.count;
    config.attention.heads.kv_heads = shard.kv_heads.count;
    // An indexer of blocks has a head for each KV head.
    config.indexer.heads = config.indexer.heads > 0 ? shard.kv_heads.count : 0;
  }
  config.delta.key_heads = shard.key_heads.count;
  config.delta.value_heads = shard.value_heads.count;
  config.ffn_size = shard.ffn.count;
  config.experts.shared_width = shard.shared_expert.count;
  config.experts.width = shard.expert_width.count;
  return config;
}

}  // namespace infersweep::model
