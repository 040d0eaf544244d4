# yaml-language-server: $schema=schema.json
#
# The built-in engine on this machine's first GPU, with synthetic weights. Choose one vendor with
# --config-keys '*-cuda-*' or '*-hip-*'. The quick entries are what scripts/gpu-check runs.

defaults:
  weights: synthetic
  precision: bf16
  framework: builtin
  runner: [cuda, hip]

quick:
  model: models/qwen3-0.6b
  key-suffix: quick
  scenarios:
    fixed-seq-len:
      - isl: 1024
        osl: 128
        search-space:
          - { tp: 1, conc-list: [1, 8, 64] }

llama8b:
  model: models/llama-3.1-8b
  model-prefix: llama8b
  key-suffix: synthetic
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
