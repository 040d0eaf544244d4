#pragma once

// These types say how a model is divided among ranks.

#include "model/config.hpp"

namespace infersweep::model {

struct Topology {
  int ranks = 1;

  /// The experts are dealt out among this many sets of ranks, and a set splits the width of its
  /// own.
  int expert_groups = 1;

  /// Each rank has all heads, and sequences of its own. Otherwise it has some heads of all.
  bool splits_sequences = false;

  /// Returns the number of sets of ranks that have sequences of their own.
  [[nodiscard]] int groups() const { return splits_sequences ? ranks : 1; }
};

struct Range {
  int first = 0;
  int count = 0;

  [[nodiscard]] Range times(int size) const { return {first * size, count * size}; }
};

/// One rank's part. Parts may be unequal, and the ranks that split a group of query heads each have
/// its KV head.
struct Shard {
  Topology topology;
  int rank = 0;

  Range query_heads;  ///< These belong to any kind of attention.
  Range kv_heads;     ///< In compressed attention, these are the groups of the output projection.
  Range value_heads;  ///< These belong to the delta rule.
  Range key_heads;
  Range ffn;
  Range shared_expert;
  Range experts;
  Range expert_width;
  Range
      expert_outputs;  ///< It projects the experts' latent back to these features of the residual.
  Range vocabulary;    ///< This divides only the head. Every rank has the whole embedding.

  [[nodiscard]] int group() const { return topology.splits_sequences ? rank : 0; }
  [[nodiscard]] bool splits_heads() const { return topology.ranks > topology.groups(); }
};

/// `conversion` is the format that plain modules take. Throws an Error that says why a model cannot
/// be divided in this way.
Shard shard_of(const Config& config, kernels::WeightFormat conversion = {},
               const Topology& topology = {}, int rank = 0);

Range vocabulary_of(const Config& config, const Topology& topology, int rank);

/// Returns the most tokens that any rank has. Each rank's logits take that much room in a gather,
/// since NCCL gathers only equal parts in one call.
int largest_vocabulary_part(const Config& config, const Topology& topology);

/// Returns the config with the heads and widths of the shard. The router and the vocabulary stay
/// whole.
Config local_config(Config config, const Shard& shard);

}  // namespace infersweep::model
