#include "gpu/delta_op.hpp"

#include "core/numbers.hpp"

namespace infersweep::kernels::gpu {

DeltaOp::DeltaOp(const StepLimits& limits, Arena& arena)
    : mixed_(arena.take_rows<float>(limits.rows, delta_heads(limits.delta) * max_delta_head_size)
                 .data),
      gates_(arena.take_rows<DeltaGates>(limits.rows, limits.delta.value_heads).data) {}

DeltaSlot DeltaOp::slot_of(const DeltaLayout& layout) {
  const int history_floats = round_up((layout.conv_width - 1) * layout.channels(), piece_floats);
  const std::size_t state_bytes = sizeof(float) * delta_state_floats(layout);
  return {state_bytes + sizeof(float) * history_floats, state_bytes, 0,
          state_bytes / layout.value_heads};
}

void DeltaOp::run(Queue& queue, const Batch& batch, Rows<const float> inputs,
                  const DeltaWeights& weights, const DeltaState& state, Rows<Bf16> output) const {
  const DeltaLayout& layout = state.layout;
  const DeltaArguments arguments{batch, inputs, weights, state, mixed_, gates_, output};
  const Grid heads = queue.plain_grid(batch.rows * delta_heads(layout));
  const int scans = batch.sequence_count * layout.value_heads * delta_head_blocks(layout);
  queue.launch("delta_mix", heads, arguments);
  queue.launch("delta_scan", {scans, plain_block_threads, sizeof(DeltaShared)}, arguments);
  queue.launch("delta_finish", heads, arguments);
}

}  // namespace infersweep::kernels::gpu
