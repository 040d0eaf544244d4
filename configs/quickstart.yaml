# What scripts/quickstart runs. The lengths are short so that it ends within minutes on two cores;
# cpu.yaml has the standard ones.

smollm2-bf16-cpu-builtin-quick: &smollm2
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  model-prefix: smollm2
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

smollm2-int8-cpu-builtin-quick:
  <<: *smollm2
  precision: int8
