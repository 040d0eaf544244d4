# yaml-language-server: $schema=schema.json
#
# What scripts/quickstart runs. The lengths are short so that it ends within minutes on two cores;
# cpu.yaml has the standard ones.

quickstart:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  model-prefix: smollm2
  precision: [bf16, int8]
  framework: builtin
  runner: cpu
  key-suffix: quick
  scenarios:
    fixed-seq-len:
      - isl: 128
        osl: 32
        search-space:
          - { tp: 1, conc-list: [1, 2, 4] }
