#include "gpu/delta_op.hpp"

#include <algorithm>

#include "core/numbers.hpp"

namespace infersweep::kernels::gpu {

DeltaOp::DeltaOp(const StepLimits& limits, Arena& arena)
    : mixed_(arena.take_rows<float>(limits.rows, delta_heads(limits.delta) * max_delta_head_size)
                 .data),
      gates_(arena.take_rows<DeltaGates>(limits.rows, limits.delta.value_heads).data) {
  const int head_decays = limits.delta.is_kda() ? max_delta_head_size : 1;
  if (limits.delta.is_kda()) {
    log_decays_ = arena.take_rows<float>(limits.rows, limits.delta.value_heads * head_decays).data;
  }
  if (limits.rows >= least_prompt_rows) {
    // Each prompt may end in a chunk that is not full.
    const int chunks = limits.rows / delta_chunk_tokens +
                       std::min(limits.rows / least_prompt_rows, most_chunked_prompts);
    chunks_ = arena.take_rows<DeltaChunk>(chunks, limits.delta.value_heads).data;
    decays_ = arena.take_rows<float>(chunks, limits.delta.value_heads * head_decays).data;
  }
}

DeltaSlot DeltaOp::slot_of(const DeltaLayout& layout) {
  const int history_floats = round_up((layout.conv_width - 1) * layout.channels(), piece_floats);
  const std::size_t state_bytes = sizeof(float) * delta_state_floats(layout);
  return {state_bytes + sizeof(float) * history_floats, state_bytes, 0,
          state_bytes / layout.value_heads};
}

void DeltaOp::run_chunks(Queue& queue, const DeltaChunkArguments& arguments, int chunks) {
  const DeltaLayout& layout = arguments.rule.state.layout;
  queue.launch(layout.is_kda() ? "kda_make_chunks" : "delta_make_chunks",
               {chunks * layout.value_heads, plain_block_threads, sizeof(DeltaChunkShared)},
               arguments);
  queue.launch(layout.is_kda() ? "kda_scan_chunks" : "delta_scan_chunks",
               {arguments.prompt_count * layout.value_heads * delta_chunk_blocks(layout),
                queue.threads_in(delta_chunk_warps), sizeof(DeltaChunk)},
               arguments);
}

void DeltaOp::run(Queue& queue, const Batch& batch, Rows<const float> inputs,
                  const DeltaWeights& weights, const DeltaState& state, Rows<Bf16> output) const {
  const DeltaLayout& layout = state.layout;
  const DeltaArguments arguments{batch,  inputs, weights,     state,
                                 mixed_, gates_, log_decays_, output};
  const Grid heads = queue.plain_grid(batch.rows * delta_heads(layout));
  const int scans = batch.sequence_count * layout.value_heads * delta_head_blocks(layout);
  queue.launch("delta_mix", heads, arguments);

  DeltaChunkArguments chunked{.rule = arguments, .chunks = chunks_, .decays = decays_};
  int chunks = 0;
  bool needs_scan = batch.host_sequences == nullptr;
  for (int index = 0; batch.host_sequences != nullptr && index < batch.sequence_count; ++index) {
    const SequenceSpan& sequence = batch.host_sequences[index];
    if (!takes_chunks(sequence)) {
      needs_scan = true;
      continue;
    }
    if (chunked.prompt_count == most_chunked_prompts) {
      run_chunks(queue, chunked, chunks);
      chunked.prompt_count = chunks = 0;
    }
    chunked.prompts[chunked.prompt_count++] = {sequence, chunks};
    chunks += divide_up(sequence.rows, delta_chunk_tokens);
  }
  run_chunks(queue, chunked, chunks);
  if (needs_scan && layout.is_kda()) {
    queue.launch("kda_scan", {scans, plain_block_threads, sizeof(KdaShared)}, arguments);
  } else if (needs_scan) {
    queue.launch("delta_scan", {scans, plain_block_threads, sizeof(DeltaShared)}, arguments);
  }
  queue.launch("delta_finish", heads, arguments);
}

}  // namespace infersweep::kernels::gpu
