# The settings of ATOM's own guide for this model, from January 2026.

framework: atom
for:
  {model: "*/Qwen3-235B-A22B*", precision: fp8, hardware: mi355x, multinode: false,
   scenario: fixed-seq-len}

variables: {kv-cache-dtype: fp8}
environment:
  AITER_QUICK_REDUCE_QUANTIZATION: INT4
  ATOM_ENABLE_QK_NORM_ROPE_CACHE_QUANT_FUSION: 1
flags:
  --max-model-len: ${max(16384, total-length)}
  --max-num-batched-tokens: ${max(20000, total-length)}
  --max-num-seqs: false
  # That release has neither flag, and caches no prefixes unless asked.
  --no-enable_prefix_caching: false
  --served-model-name: false
