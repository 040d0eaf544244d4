#pragma once

#include "cpu/simd/attention.hpp"
#include "cpu/simd/compressor.hpp"
#include "cpu/simd/delta.hpp"
#include "cpu/simd/latent.hpp"
#include "cpu/simd/linear.hpp"
#include "cpu/simd/probes.hpp"
#include "cpu/simd/rope.hpp"
#include "cpu/simd/sample.hpp"

namespace infersweep::kernels::cpu {

template <class S>
void attend(const AttentionWork& work, const AttentionTask& task, const AttentionScratch& scratch) {
  Attention<S>(work, task, scratch).attend();
}

template <class S>
void merge_partials(const AttentionWork& work, const AttentionTask& whole,
                    const AttentionScratch& scratch) {
  Attention<S>(work, whole, scratch).merge_partials();
}

template <class S>
void score_tokens(const LatentQueries& queries, const LatentTask& task, const float* head_weights,
                  const LatentScratch& scratch, float* totals) {
  LatentAttention<S>(queries, task, scratch).add_scores(head_weights, totals);
}

template <class S>
void score_blocks(const LatentQueries& queries, const LatentTask& task, int block_tokens,
                  const LatentScratch& scratch, Rows<float> peaks) {
  LatentAttention<S>(queries, task, scratch).find_peaks(block_tokens, peaks);
}

template <class S>
void attend_latents(const LatentWork& work, const LatentTask& task, const LatentScratch& scratch) {
  LatentAttention<S>(work.queries, task, scratch).attend(work);
}

template <class S>
void mix_delta_inputs(const DeltaWork& work, int sequence, int head) {
  DeltaRule<S>(work, sequence).mix(head);
}

template <class S>
void scan_delta_rule(const DeltaWork& work, int sequence, int head) {
  DeltaRule<S>(work, sequence).scan(head);
}

template <class S>
KernelSet instantiate(const char* name) {
  return {.name = name,
          .bf16_operand_bytes = sizeof(typename S::Operand),
          .int8_operand_bytes = sizeof(Int8Operand<S>),
          .int8_weight_offset = S::int8_weight_offset,
          .rms_norm = rms_norm<S, Bf16>,
          .apply_gates = apply_gates<S>,
          .add_scaled = add_scaled<S>,
          .write_streams = write_streams<S>,
          .attend_residuals = attend_residuals<S>,
          .prepare_operand = prepare_operand<S>,
          .linear = linear<S>,
          .rope_and_store = rope_and_store<S>,
          .attend = attend<S>,
          .merge_partials = merge_partials<S>,
          .rotate_head = rotate_head<S>,
          .store_token = store_token<S>,
          .score_tokens = score_tokens<S>,
          .score_blocks = score_blocks<S>,
          .turn_head = turn_head<S>,
          .keep_compressor_inputs = keep_compressor_inputs<S>,
          .compress_run = compress_run<S>,
          .attend_latents = attend_latents<S>,
          .mix_delta_inputs = mix_delta_inputs<S>,
          .scan_delta_rule = scan_delta_rule<S>,
          .sample = sample<S>,
          .read_memory = read_memory<S>,
          .spin_multipliers = spin_multipliers<S>};
}

}  // namespace infersweep::kernels::cpu
