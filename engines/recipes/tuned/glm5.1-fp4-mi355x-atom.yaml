# The settings that InferenceX measured with in April 2026.

framework: atom
for:
  {model-prefix: glm5.1, precision: fp4, hardware: mi355x, multinode: false,
   scenario: fixed-seq-len}
source:
  script: benchmarks/single_node/glm5.1_fp4_mi355x_atom.sh
  date: 2026-04-24
  sha256: baed027707b6fc15d5528931dab1aa139154a58c927c98acfeda052cd8f58d7a

# Its image's transformers is older than the model. The version that results is recorded.
setup:
  - [pip, install, -U, transformers]
variables: {kv-cache-dtype: fp8}
environment: {OMP_NUM_THREADS: 1}
flags:
  --gpu-memory-utilization: 0.9
  --default-chat-template-kwargs: '{"enable_thinking": false}'
  --max-model-len: ${max(10240, total-length)}
  --max-num-seqs: false
  # That release has neither flag, and caches no prefixes unless asked.
  --no-enable_prefix_caching: false
  --served-model-name: false
overrides:
  # Only the checkpoints that these settings were published for may run their own code.
  # Anybody can open a pull request there, so the entry must name no revision.
  - when:
      model: amd/GLM-5.1-MXFP4
      pins-revision: false
    variables: {trust-remote-code: true}
  - when: {lengths: 1k1k}
    flags: {--max-model-len: false}
