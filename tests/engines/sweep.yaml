# yaml-language-server: $schema=../../configs/schema.json
#
# What scripts/check-engines measures. Its site file maps each image to a virtual environment. The
# settings only let each engine run on a small CPU, so the speeds are no comparison of the engines.

defaults:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  model-prefix: smollm2
  precision: bf16
  runner: cpu
  multinode: false
  load: { num-prompts: 2x, num-warmups: 1 }
  scenarios:
    fixed-seq-len:
      - { isl: 128, osl: 32, search-space: [{ tp: 1, conc-list: [1, 4] }] }

direct-builtin:
  framework: builtin

direct-llama.cpp:
  framework: llama.cpp
  image: llama.cpp:b9222
  # This build gains nothing from a batch of 4, so that point would be off its frontier.
  scenarios:
    fixed-seq-len:
      - { isl: 128, osl: 32, search-space: [{ tp: 1, conc-list: [1, 32] }] }

direct-vllm: &vllm
  framework: vllm
  image: vllm:0.25.1
  overrides: &vllm-on-cpu
    flags: { --enforce-eager: true }
    environment: { VLLM_CPU_KVCACHE_SPACE: 1, VLLM_NO_USAGE_STATS: 1, VLLM_HOST_IP: 127.0.0.1 }

direct-sglang: &sglang
  framework: sglang
  image: sglang:0.5.16
  overrides:
    - &sglang-on-cpu
      flags:
        --device: cpu
        --attention-backend: torch_native
        --disable-overlap-schedule: true
        --max-total-tokens: 4096
      # Without an address of its own, it looks for one by way of a public DNS server.
      environment: { SGLANG_USE_CPU_ENGINE: 1, SGLANG_HOST_IP: 127.0.0.1, OMP_NUM_THREADS: 1 }

routed-vllm:
  <<: *vllm
  router: { name: vllm-router, version: 0.1.14 }

routed-sglang:
  <<: *sglang
  router: { name: sglang-router, version: 0.3.2 }

# It has two flags of 0.5.16's that 1.0.1 has renamed, and it takes the chat route.
newer-sglang:
  framework: sglang
  image: sglang:1.0.1
  load: { num-prompts: 2x, num-warmups: 1, backend: openai-chat }
  overrides:
    - *sglang-on-cpu
    - flags: { --cuda-graph-max-bs: 8, --disable-piecewise-cuda-graph: true }
      where-missing:
        --cuda-graph-max-bs: --cuda-graph-max-bs-decode
        --disable-piecewise-cuda-graph: --cuda-graph-backend-prefill=disabled

# The router hides which engine it is, so only the text shows that every token was streamed.
batched-sglang:
  <<: *sglang
  router: { name: sglang-router, version: 0.3.2 }
  load: { num-prompts: 2x, num-warmups: 1, backend: openai-chat }
  overrides:
    - *sglang-on-cpu
    - { flags: { --stream-interval: 4 } }

misspelt-sglang:
  <<: *sglang
  router: { name: sglang-router, version: 0.3.2 }
  overrides:
    - *sglang-on-cpu
    - { process: router, flags: { --polciy: random } }

# These listen on every interface, so each launch gets a key.
exposed-llama.cpp:
  framework: llama.cpp
  image: llama.cpp:b9222
  overrides: { flags: { --host: 0.0.0.0 } }
  scenarios: &one-point
    fixed-seq-len:
      - { isl: 128, osl: 32, search-space: [{ tp: 1, conc-list: [4] }] }

exposed-vllm:
  <<: *vllm
  router: { name: vllm-router, version: 0.1.14 }
  overrides:
    - *vllm-on-cpu
    - { flags: { --host: 0.0.0.0 } }
    - { process: router, flags: { --host: 0.0.0.0 } }
  scenarios: *one-point

exposed-sglang:
  <<: *sglang
  router: { name: sglang-router, version: 0.3.2 }
  overrides:
    - *sglang-on-cpu
    - { flags: { --host: 0.0.0.0 } }
    - { process: router, flags: { --host: 0.0.0.0 } }
  scenarios: *one-point

replayed-builtin: &replayed
  framework: builtin
  load:
    dataset-name: weka
    dataset-path: ../../configs/traces/invented.jsonl
    duration: 40
    num-warmups: 1x
  scenarios:
    agentic-coding:
      - search-space: [{ tp: 1, conc-list: [1, 3] }]

replayed-sglang:
  <<: *replayed
  framework: sglang
  image: sglang:0.5.16
  overrides:
    - *sglang-on-cpu
    - flags: { --max-total-tokens: 32768 }

replayed-vllm:
  <<: *replayed
  framework: vllm
  image: vllm:0.25.1
  overrides: *vllm-on-cpu
  router: { name: vllm-router, version: 0.1.14 }
