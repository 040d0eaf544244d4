# yaml-language-server: $schema=schema.json
#
# The sweep of quickstart.yaml for a machine that cannot reach the model hub: the same shape of
# model, with seeded random weights.

quickstart-synthetic:
  model: models/smollm2-135m
  model-prefix: smollm2
  weights: synthetic
  precision: [bf16, int8]
  framework: builtin
  runner: cpu
  key-suffix: quick-synthetic
  scenarios:
    fixed-seq-len:
      - isl: 128
        osl: 32
        search-space:
          - { tp: 1, conc-list: [1, 2, 4] }
