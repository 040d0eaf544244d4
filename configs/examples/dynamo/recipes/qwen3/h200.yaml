# A recipe in srt-slurm's format, with one variant. It is an example, and is not tuned.

base:
  model: { path: qwen3-30b, container: sglang, precision: bf16 }
  dynamo: { install: false }
  resources:
    gpu_type: h200
    gpus_per_node: 8
    prefill_nodes: 1
    prefill_workers: 4
    decode_nodes: 1
    decode_workers: 1
  frontend:
    args: { router-mode: round-robin }
  backend:
    type: sglang
    sglang_config:
      prefill: &options
        tp-size: 2
        context-length: 9472
        disable-radix-cache: true
        disaggregation-transfer-backend: nixl
      decode: { <<: *options, tp-size: 8 }
  benchmark: { type: sa-bench, isl: 8192, osl: 1024, concurrencies: 4x16 }

override_wide:
  resources: { decode_workers: 2 }
  backend: { sglang_config: { decode: { tp-size: 4 } } }
  benchmark: { concurrencies: 64x256 }
