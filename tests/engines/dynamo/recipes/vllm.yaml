# An srt-slurm recipe for one vLLM worker on a CPU, behind Dynamo or on its own.
base:
  name: vllm
  model: { path: smollm2, container: vllm, precision: bf16 }
  resources: { gpu_type: cpu, gpus_per_node: 1, agg_nodes: 1, agg_workers: 1 }
  dynamo: { install: false }
  backend:
    type: vllm
    connector: null
    aggregated_environment: { VLLM_CPU_KVCACHE_SPACE: "1", VLLM_NO_USAGE_STATS: "1" }
    vllm_config:
      aggregated: { enforce-eager: true, max-model-len: 512, no-enable-prefix-caching: true }
  benchmark: { type: sa-bench, isl: 128, osl: 32, concurrencies: [4], req_rate: inf }

override_alone:
  frontend: { type: vllm, enable_multiple_frontends: false }
