#include "model/forward_pass.hpp"

namespace infersweep::model {

using kernels::Bf16;
using kernels::RowMove;
using kernels::Rows;

ForwardPass::ForwardPass(const LayerContext& context, const Weights& weights, Pass pass,
                         const StepRows& rows)
    : context_(context),
      config_(context.config),
      buffers_(context.buffers),
      device_(context.device),
      weights_(weights),
      pass_(pass),
      rows_(rows),
      residual_(buffers_.residual.slice(rows.first, rows.batch.rows)),
      first_layer_(pass == Pass::main ? 0 : config_.main_layers()),
      end_layer_(pass == Pass::main ? config_.main_layers() : first_layer_ + 1) {
  for (int layer = first_layer_; layer < end_layer_; ++layer) {
    if (context.capacity.expert_slots > 0 && config_.layers[layer].has_experts) {
      stops_.push_back(layer);
    }
  }
}

void ForwardPass::run(int segment) {
  LayerPass layers(context_, rows_);
  const bool is_last = segment == std::ssize(stops_);
  if (segment > 0) {
    layers.finish(weights_.layers[stops_[segment - 1]]);
  } else if (residual_.count > 0) {
    start();
  }
  const int end = is_last ? end_layer_ : stops_[segment];
  for (int layer = segment == 0 ? first_layer_ : stops_[segment - 1] + 1; layer < end; ++layer) {
    layers.begin(layer, weights_.layers[layer]);
    layers.finish(weights_.layers[layer]);
  }
  if (!is_last) {
    layers.begin(end, weights_.layers[end]);
    return;
  }
  layers.settle(weights_);
  if (rows_.samples > 0) {
    sample();
  }
}

void ForwardPass::start() {
  if (pass_ == Pass::main) {
    device_.embed(weights_.embedding, buffers_.tokens, residual_);
    start_streams();
  } else {
    start_draft();
  }
  device_.rope_angles(rows_.batch, buffers_.rope_frequencies, config_.rope.magnitude,
                      buffers_.angles.first(residual_.count));
  if (config_.window_rope) {
    device_.rope_angles(rows_.batch, buffers_.window_frequencies, config_.window_rope->magnitude,
                        buffers_.window_angles.first(residual_.count));
  }
}

/// Each stream starts as the embedding.
void ForwardPass::start_streams() {
  const Rows<float> streams = buffers_.streams.streams.first(residual_.count);
  for (int first = 0; first < streams.width; first += residual_.width) {
    device_.move_rows({.kind = RowMove::Kind::scale,
                       .target = streams.from(first),
                       .width = residual_.width,
                       .source = residual_.data,
                       .factor = config_.embedding_scale});
  }
}

/// The head takes the hidden state as the logits did, after the final norm. Sampling has left that
/// in `normed` for the rows that it took.
void ForwardPass::start_draft() {
  const DraftWeights& draft = *weights_.draft;
  const float epsilon = config_.norm_epsilon;
  const Rows<Bf16> hidden = buffers_.normed.first(residual_.count);
  const Rows<Bf16> embedded = buffers_.draft_embeddings.first(residual_.count);
  if (pass_ == Pass::first_draft) {
    device_.rms_norm(residual_, nullptr, weights_.final_norm, epsilon, hidden);
  }
  device_.move_rows({RowMove::Kind::widen, residual_, residual_.width, hidden.data});
  device_.rms_norm(residual_, nullptr, draft.hidden_norm, epsilon, hidden);
  device_.embed(weights_.embedding, buffers_.tokens, residual_);
  device_.rms_norm(residual_, nullptr, draft.embedding_norm, epsilon, embedded);
  device_.linear(embedded, draft.from_embedding, residual_);
  device_.linear_add(hidden, draft.from_hidden, residual_);
}

void ForwardPass::sample() {
  const Rows<Bf16> normed = buffers_.normed.first(rows_.samples);
  const Rows<float> logits = buffers_.logits.first(rows_.samples);
  const float* norm = pass_ == Pass::main ? weights_.final_norm : weights_.draft->final_norm;
  device_.rms_norm(residual_, buffers_.sampled_rows, norm, config_.norm_epsilon, normed);
  if (context_.capacity.shard.splits_heads()) {
    gather_logits(normed, logits);
  } else {
    device_.linear(normed, weights_.head, logits);
  }
  device_.sample(logits, buffers_.sample_requests, buffers_.seen_tokens, {},
                 buffers_.sample_results);
}

void ForwardPass::gather_logits(Rows<const Bf16> normed, Rows<float> logits) {
  const Shard& shard = context_.capacity.shard;
  const std::size_t part_floats =
      static_cast<std::size_t>(largest_vocabulary_part(config_, shard.topology)) * logits.count;
  const auto part_of = [&](int rank) { return buffers_.logit_parts + rank * part_floats; };
  std::vector<std::size_t> edges = {0};
  for (int rank = 0; rank < shard.topology.ranks; ++rank) {
    edges.push_back(edges.back() + sizeof(float) * part_floats);
  }
  device_.linear(normed, weights_.head,
                 {part_of(shard.rank), logits.count, shard.vocabulary.count});
  context_.comm->all_gather(reinterpret_cast<std::byte*>(buffers_.logit_parts), edges);
  for (int rank = 0; rank < shard.topology.ranks; ++rank) {
    const Range tokens = vocabulary_of(config_, shard.topology, rank);
    device_.move_rows(
        {RowMove::Kind::copy, logits.from(tokens.first), tokens.count, part_of(rank)});
  }
}

}  // namespace infersweep::model
