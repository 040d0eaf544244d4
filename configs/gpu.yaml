# The built-in engine on this machine's first GPU, with synthetic weights. Choose one vendor with
# --config-keys '*-cuda-*' or '*-hip-*'. The quick entries are what scripts/gpu-check runs.

qwen3-0.6b-bf16-cuda-builtin-quick: &quick
  model: models/qwen3-0.6b
  model-prefix: qwen3-0.6b
  weights: synthetic
  precision: bf16
  framework: builtin
  runner: cuda
  multinode: false
  scenarios:
    fixed-seq-len:
      - isl: 1024
        osl: 128
        search-space:
          - { tp: 1, conc-list: [1, 8, 64] }

qwen3-0.6b-bf16-hip-builtin-quick:
  <<: *quick
  runner: hip

llama8b-bf16-cuda-builtin-synthetic: &llama
  <<: *quick
  model: models/llama-3.1-8b
  model-prefix: llama8b
  scenarios:
    fixed-seq-len:
      - isl: 1024
        osl: 1024
        search-space:
          - { tp: 1, conc-start: 1, conc-end: 128 }
      - isl: 8192
        osl: 1024
        search-space:
          - { tp: 1, conc-start: 1, conc-end: 32 }

llama8b-bf16-hip-builtin-synthetic:
  <<: *llama
  runner: hip
