# yaml-language-server: $schema=../schema.json
#
# Model x GPU x precision x 1k1k/8k1k. It is an example to expand and check, and has never been run:
#   infersweep matrix full-sweep --config-files configs/examples/axes.yaml --format table

flagships:
  model:
    - { model: deepseek-ai/DeepSeek-R1-0528, model-prefix: dsr1 }
    - { model: Qwen/Qwen3.5-397B-A17B-FP8, model-prefix: qwen3.5 }
  runner: [h200, b200, mi355x]
  precision: [fp8, fp4]
  framework: sglang
  image: lmsysorg/sglang:v0.5.12-cu130
  exclude:
    - { runner: h200, precision: fp4 }
  include:
    - { runner: mi355x, image: "lmsysorg/sglang:v0.5.12-rocm700-mi35x" }
    - { model-prefix: dsr1, precision: fp4, runner: b200, model: nvidia/DeepSeek-R1-0528-FP4-V2 }
    - { model-prefix: dsr1, precision: fp4, runner: mi355x, model: amd/DeepSeek-R1-0528-MXFP4 }
    - { model-prefix: qwen3.5, precision: fp4, runner: b200, model: nvidia/Qwen3.5-397B-A17B-NVFP4 }
    - { model-prefix: qwen3.5, precision: fp4, runner: mi355x, model: amd/Qwen3.5-397B-A17B-MXFP4 }
  scenarios:
    fixed-seq-len:
      - { isl: 1024, osl: 1024, search-space: [{ tp: 8, conc-start: 4, conc-end: 256 }] }
      - { isl: 8192, osl: 1024, search-space: [{ tp: 8, conc-start: 4, conc-end: 128 }] }
