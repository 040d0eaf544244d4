# Two launches of one model through Dynamo. docs/dynamo.md describes both. Neither has run on a GPU.

.model: &model
  image: nvcr.io/nvidia/ai-dynamo/sglang-runtime:1.4.2
  model: Qwen/Qwen3-30B-A3B
  model-prefix: qwen3-30b
  runner: h200
  precision: bf16
  framework: dynamo-sglang
  multinode: true
  disagg: true
  kv-p2p-transfer: nixl

qwen3-30b-bf16-h200-dynamo-sglang:
  <<: *model
  scenarios:
    fixed-seq-len:
      - isl: 8192
        osl: 1024
        search-space:
          - conc-list: [16, 64]
            prefill: { num-worker: 2, tp: 2, ep: 1, dp-attn: false, additional-settings: [SHARE_NODES=1] }
            decode: { num-worker: 1, tp: 4, ep: 1, dp-attn: false }

qwen3-30b-bf16-h200-srt:
  <<: *model
  scenarios:
    fixed-seq-len:
      - isl: 8192
        osl: 1024
        search-space:
          - conc-list: [64, 256]
            prefill:
              num-worker: 4
              tp: 2
              ep: 1
              dp-attn: false
              additional-settings: ["CONFIG_FILE=recipes/qwen3/h200.yaml:override_wide"]
            decode: { num-worker: 2, tp: 4, ep: 1, dp-attn: false }
