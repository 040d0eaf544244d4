#include "model/step_buffers.hpp"

#include <algorithm>

#include "base/numbers.hpp"

namespace infersweep::model {

StepBuffers lay_out_step_buffers(const Config& config, const Capacity& capacity,
                                 kernels::Arena& arena) {
  using kernels::Bf16;
  const kernels::StepLimits limits = step_limits(config, capacity);
  const int rows = limits.rows;
  const std::size_t sequences = limits.sequences;

  StepBuffers buffers{};
  buffers.rope_frequencies = arena.take<float>(config.rope.frequencies.size());
  buffers.tokens = arena.take<std::int32_t>(rows);
  buffers.row_sequences = arena.take<std::int32_t>(rows);
  buffers.sequences = arena.take<kernels::SequenceSpan>(sequences);
  buffers.pages =
      arena.take<std::int32_t>(sequences * divide_up(capacity.max_length, capacity.page_tokens));
  buffers.sampled_rows = arena.take<std::int32_t>(sequences);
  buffers.sample_requests = arena.take<kernels::SampleRequest>(sequences);
  buffers.sample_results = arena.take<kernels::SampleResult>(sequences);

  buffers.angles = arena.take_rows<float>(rows, config.heads.head_size);
  buffers.residual = arena.take_rows<float>(rows, config.hidden_size);
  buffers.normed = arena.take_rows<Bf16>(rows, config.hidden_size);
  buffers.attended = arena.take_rows<Bf16>(rows, config.query_width());

  // A layer is done with qkv before its FFN starts.
  const std::size_t widest_row =
      std::max(config.qkv_width() * sizeof(float), config.ffn_size * sizeof(Bf16));
  std::byte* shared = arena.take<std::byte>(rows * widest_row);
  buffers.qkv = {reinterpret_cast<float*>(shared), rows, config.qkv_width()};
  buffers.activated = {reinterpret_cast<Bf16*>(shared), rows, config.ffn_size};

  buffers.logits = arena.take_rows<float>(limits.sequences, config.vocabulary);
  return buffers;
}

}  // namespace infersweep::model
