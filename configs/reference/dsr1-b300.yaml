# yaml-language-server: $schema=../schema.json
#
# DeepSeek-R1 NVFP4 on B300 with TensorRT-LLM, prefill and decode on the same GPUs. Its flags are in
# engines/recipes/tuned/dsr1-fp4-blackwell-trt.yaml.
# Unconfirmed: the contents and results of InferenceX's pull request 641. These points are those of
# a separate proposal that was not merged, and the MTP entry borrows them. infersweep has never run
# this on a GPU.

defaults:
  model: nvidia/DeepSeek-R1-0528-FP4-V2
  model-prefix: dsr1
  precision: fp4
  runner: b300
  multinode: false
  framework: trt
  image: nvcr.io/nvidia/tensorrt-llm/release:1.3.0rc5

dsr1-fp4-b300-trt:
  scenarios:
    fixed-seq-len:
      - isl: 1024
        osl: 1024
        search-space: &short-prompts
          - { tp: 4, conc-start: 4, conc-end: 16 }
          - { tp: 4, ep: 4, dp-attn: true, conc-list: [256] }
          - { tp: 8, conc-list: [4] }
          - { tp: 8, ep: 8, conc-list: [64] }
          - { tp: 8, ep: 8, dp-attn: true, conc-list: [128, 256] }
      - isl: 1024
        osl: 8192
        search-space: *short-prompts
      - isl: 8192
        osl: 1024
        search-space:
          - { tp: 4, conc-start: 4, conc-end: 32 }
          - { tp: 4, ep: 4, conc-list: [32] }
          - { tp: 4, ep: 4, dp-attn: true, conc-list: [256] }
          - { tp: 8, conc-list: [4] }
          - { tp: 8, ep: 8, dp-attn: true, conc-list: [128, 256] }

dsr1-fp4-b300-trt-mtp:
  scenarios:
    fixed-seq-len:
      - isl: 1024
        osl: 1024
        search-space:
          - { spec-decoding: mtp, tp: 4, conc-start: 4, conc-end: 16 }
          - { spec-decoding: mtp, tp: 4, ep: 4, dp-attn: true, conc-list: [256] }
          - { spec-decoding: mtp, tp: 8, conc-list: [4] }
          - { spec-decoding: mtp, tp: 8, ep: 8, conc-list: [64] }
          - { spec-decoding: mtp, tp: 8, ep: 8, dp-attn: true, conc-list: [128, 256] }
      - isl: 8192
        osl: 1024
        search-space:
          - { spec-decoding: mtp, tp: 4, conc-start: 4, conc-end: 32 }
          - { spec-decoding: mtp, tp: 4, ep: 4, conc-list: [32] }
          - { spec-decoding: mtp, tp: 4, ep: 4, dp-attn: true, conc-list: [256] }
          - { spec-decoding: mtp, tp: 8, conc-list: [4] }
          - { spec-decoding: mtp, tp: 8, ep: 8, dp-attn: true, conc-list: [128, 256] }
