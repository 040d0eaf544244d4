# The settings that InferenceX measured with in April 2026.

framework: atom
for: {model-prefix: glm5.1, precision: fp4, hardware: mi355x, multinode: false}

# Its image's transformers is older than the model. The version that results is recorded.
setup:
  - [pip, install, -U, transformers]
variables: {kv-cache-dtype: fp8}
environment: {OMP_NUM_THREADS: 1}
flags:
  --trust-remote-code: true
  --gpu-memory-utilization: 0.9
  --default-chat-template-kwargs: '{"enable_thinking": false}'
  --max-model-len: ${max(10240, total-length)}
  --max-num-seqs: false
  --no-enable_prefix_caching: false
overrides:
  - when: {lengths: 1k1k}
    flags: {--max-model-len: false}
