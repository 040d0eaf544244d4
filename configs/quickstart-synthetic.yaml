# The sweep of quickstart.yaml for a machine that cannot reach the model hub: the same shape of
# model, with seeded random weights.

smollm2-bf16-cpu-builtin-quick-synthetic: &smollm2
  model: models/smollm2-135m
  model-prefix: smollm2
  weights: synthetic
  precision: bf16
  framework: builtin
  runner: cpu
  multinode: false
  scenarios:
    fixed-seq-len:
      - isl: 128
        osl: 32
        search-space:
          - { tp: 1, conc-list: [1, 2, 4] }

smollm2-int8-cpu-builtin-quick-synthetic:
  <<: *smollm2
  precision: int8
