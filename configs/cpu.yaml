# yaml-language-server: $schema=schema.json
#
# The built-in engine on this machine, at the standard lengths. The whole file takes hours on a
# small machine: choose points with --config-keys, --seq-lens and --conc.

defaults:
  precision: [bf16, int8]
  framework: builtin
  runner: cpu
  scenarios:
    fixed-seq-len:
      - isl: 1024
        osl: 1024
        search-space:
          - { tp: 1, conc-start: 1, conc-end: 16 }
      - isl: 8192
        osl: 1024
        search-space:
          - { tp: 1, conc-start: 1, conc-end: 4 }

smollm2:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  model-prefix: smollm2
  revision: 12fd25f77366fa6b3b4b768ec3050bf629380bac
  # 8k1k needs 9,216 tokens and the model was trained on 8,192. Its speed there is real, though its
  # text would be poor.
  allow-long-context: true

qwen3:
  model: models/qwen3-0.6b
  weights: synthetic
  key-suffix: synthetic
