# yaml-language-server: $schema=../schema.json
#
# Qwen3.6-35B-A3B NVFP4 on one RX 7800 XT (gfx1101), with its experts in host memory.
# FreeToken's ROCm port runs this model on this card. Unconfirmed: its speed and its
# load, so the usual lengths stand in.

qwen3.6-fp4-rx7800xt-builtin:
  model: nvidia/Qwen3.6-35B-A3B-NVFP4
  model-prefix: qwen3.6
  precision: fp4
  runner: rx7800xt
  multinode: false
  framework: builtin
  overrides:
    - flags: { --offload-experts: true }
  scenarios:
    fixed-seq-len:
      - { isl: 1024, osl: 1024, search-space: [{ tp: 1, conc-list: [1, 2, 4] }] }
      - { isl: 8192, osl: 1024, search-space: [{ tp: 1, conc-list: [1] }] }
