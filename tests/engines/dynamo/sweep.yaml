# yaml-language-server: $schema=../../../configs/schema.json
#
# What scripts/check-engines launches through Dynamo and from the srt-slurm recipes beside this file.
# The label `gpus` is the test cluster, whose two nodes have four stand-in GPUs each.

defaults:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  model-prefix: smollm2
  precision: bf16
  multinode: true
  disagg: false
  load: { num-prompts: 2x, num-warmups: 1 }

cluster-aggregated: &mock
  framework: dynamo-vllm
  image: dynamo:1.4.2
  weights: mock
  runner: gpus
  scenarios:
    fixed-seq-len:
      - isl: 1024
        osl: 128
        search-space:
          - &replicas
            prefill: { num-worker: 2, tp: 3, ep: 1, dp-attn: false }
            decode: { num-worker: 0, tp: 3, ep: 1, dp-attn: false }
            conc-list: [2, 8]

cluster-disaggregated:
  <<: *mock
  framework: dynamo-sglang
  disagg: true
  scenarios:
    fixed-seq-len:
      - isl: 8192
        osl: 128
        search-space:
          - prefill: { num-worker: 1, tp: 3, ep: 1, dp-attn: false }
            decode: { num-worker: 1, tp: 3, ep: 1, dp-attn: false }
            conc-list: [4]

cluster-recipe: &recipe
  <<: *mock
  framework: dynamo-trt
  disagg: true
  scenarios:
    fixed-seq-len:
      - isl: 1024
        osl: 128
        search-space:
          - prefill:
              { num-worker: 2, tp: 1, ep: 1, dp-attn: false,
                additional-settings: [CONFIG_FILE=recipes/two-nodes.yaml] }
            decode: { num-worker: 1, tp: 3, ep: 1, dp-attn: false }
            conc-list: [4]

cluster-replay:
  <<: *mock
  load:
    dataset-name: weka
    dataset-path: ../../../configs/traces/invented.jsonl
    duration: 20
    num-warmups: 1x
  scenarios:
    agentic-coding:
      - search-space: [{ <<: *replicas, conc-list: [3] }]

local-recipe:
  <<: *recipe
  runner: cpu

# It has the labels of real-dynamo-sglang, but for its weights.
local-twin:
  <<: *mock
  framework: dynamo-sglang
  runner: cpu
  scenarios: &two-workers
    fixed-seq-len:
      - isl: 128
        osl: 32
        search-space:
          - prefill: { num-worker: 2, tp: 1, ep: 1, dp-attn: false }
            decode: { num-worker: 0, tp: 1, ep: 1, dp-attn: false }
            conc-list: [4]

# The settings of the real engines only let them run on a small CPU.
real-dynamo-sglang:
  framework: dynamo-sglang
  image: dynamo-sglang:1.4.2
  runner: cpu
  scenarios: *two-workers
  overrides:
    flags:
      --device: cpu
      --attention-backend: torch_native
      --disable-overlap-schedule: true
      --max-total-tokens: 4096
    environment: { SGLANG_USE_CPU_ENGINE: 1, OMP_NUM_THREADS: 1 }

real-dynamo-vllm:
  framework: dynamo-vllm
  image: dynamo-vllm:1.4.2
  runner: cpu
  scenarios:
    fixed-seq-len:
      - isl: 128
        osl: 32
        search-space:
          - &alone
            prefill: &worker { num-worker: 1, tp: 1, ep: 1, dp-attn: false }
            decode: { num-worker: 0, tp: 1, ep: 1, dp-attn: false }
            conc-list: [4]
  overrides:
    flags: { --enforce-eager: true }
    environment: { VLLM_CPU_KVCACHE_SPACE: 1, VLLM_NO_USAGE_STATS: 1 }

real-recipe-dynamo-sglang:
  framework: dynamo-sglang
  image: dynamo-sglang:1.4.2
  runner: cpu
  scenarios:
    fixed-seq-len:
      - isl: 128
        osl: 32
        search-space:
          - <<: *alone
            prefill: { <<: *worker, additional-settings: ["CONFIG_FILE=recipes/sglang.yaml:base"] }

real-recipe-dynamo-vllm:
  framework: dynamo-vllm
  image: dynamo-vllm:1.4.2
  runner: cpu
  scenarios:
    fixed-seq-len:
      - isl: 128
        osl: 32
        search-space:
          - <<: *alone
            prefill: { <<: *worker, additional-settings: ["CONFIG_FILE=recipes/vllm.yaml:base"] }

real-recipe-sglang:
  framework: dynamo-sglang
  image: sglang:0.5.16
  runner: cpu
  scenarios:
    fixed-seq-len:
      - isl: 128
        osl: 32
        search-space:
          - <<: *alone
            prefill: { <<: *worker, additional-settings: ["CONFIG_FILE=recipes/sglang.yaml:override_router"] }

real-recipe-vllm:
  framework: vllm
  image: vllm:0.25.1
  runner: cpu
  scenarios:
    fixed-seq-len:
      - isl: 128
        osl: 32
        search-space:
          - <<: *alone
            prefill: { <<: *worker, additional-settings: ["CONFIG_FILE=recipes/vllm.yaml:override_alone"] }
