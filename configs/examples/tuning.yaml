# yaml-language-server: $schema=../schema.json
#
# A grid of four launches of the built-in engine, with synthetic weights. docs/tuning.md uses it.

tuning:
  model: ../models/smollm2-135m
  model-prefix: smollm2
  weights: synthetic
  precision: int8
  framework: builtin
  runner: cpu
  multinode: false
  load: { num-prompts: 3x, num-warmups: 1 }
  variants:
    flags:
      --threads: [1, 2]
      --max-num-batched-tokens: [64, 512]
  scenarios:
    fixed-seq-len:
      - { isl: 64, osl: 32, search-space: [{ tp: 1, conc-list: [1, 4, 16] }] }
