# An srt-slurm recipe for one SGLang worker on a CPU, behind Dynamo or behind SGLang's own router.
base:
  name: sglang
  model: { path: smollm2, container: sglang, precision: bf16 }
  resources: { gpu_type: cpu, gpus_per_node: 1, agg_nodes: 1, agg_workers: 1 }
  dynamo: { install: false }
  backend:
    type: sglang
    aggregated_environment: { SGLANG_USE_CPU_ENGINE: "1", OMP_NUM_THREADS: "1" }
    sglang_config:
      aggregated:
        device: cpu
        attention-backend: torch_native
        disable-overlap-schedule: true
        disable-radix-cache: true
        max-total-tokens: 4096
        decode-log-interval: 3
  benchmark: { type: sa-bench, isl: 128, osl: 32, concurrencies: [4], req_rate: inf }

override_router:
  frontend: { type: sglang }
