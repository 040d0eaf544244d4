# yaml-language-server: $schema=../schema.json
#
# Three engines on this machine's CPU. llama.cpp needs the model as GGUF, which
# scripts/compare-engines makes before it runs this file.

engines:
  model: HuggingFaceTB/SmolLM2-135M-Instruct
  model-prefix: smollm2
  precision: bf16
  runner: cpu
  framework: [builtin, llama.cpp, vllm]
  include:
    - framework: vllm
      image: vllm/vllm-openai-cpu:v0.25.1
      overrides:
        flags: { --enforce-eager: true }
        environment: { VLLM_CPU_KVCACHE_SPACE: 1, VLLM_NO_USAGE_STATS: 1 }
  load: { num-prompts: 3x, num-warmups: 1 }
  scenarios:
    fixed-seq-len:
      - { isl: 128, osl: 32, search-space: [{ tp: 1, conc-list: [1, 4] }] }
