#pragma once

#include "cpu/simd/attention.hpp"
#include "cpu/simd/linear.hpp"
#include "cpu/simd/probes.hpp"
#include "cpu/simd/rope.hpp"
#include "cpu/simd/sample.hpp"

namespace infersweep::kernels::cpu {

template <class S>
void attend(const AttentionWork& work, const AttentionTask& task, const AttentionScratch& scratch) {
  Attention<S>(work, task).attend(scratch);
}

template <class S>
void merge_partials(const AttentionWork& work, const AttentionTask& whole) {
  Attention<S>(work, whole).merge_partials();
}

template <class S>
KernelSet instantiate(const char* name) {
  return {.name = name,
          .bf16_operand_bytes = sizeof(typename S::Operand),
          .int8_weight_offset = S::int8_weight_offset,
          .rms_norm = rms_norm<S, Bf16>,
          .prepare_operand = prepare_operand<S>,
          .linear = linear<S>,
          .rope_and_store = rope_and_store<S>,
          .attend = attend<S>,
          .merge_partials = merge_partials<S>,
          .sample = sample<S>,
          .read_memory = read_memory<S>,
          .spin_multipliers = spin_multipliers<S>};
}

}  // namespace infersweep::kernels::cpu
