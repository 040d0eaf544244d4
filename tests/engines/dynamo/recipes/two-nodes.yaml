# An srt-slurm recipe with two prefill workers on one node and a decode worker on another. With
# several nodes, nginx stands in front of Dynamo's front end.
name: two-nodes
model: { path: smollm2, container: dynamo, precision: bf16 }
resources:
  gpu_type: standin
  gpus_per_node: 4
  prefill_nodes: 1
  prefill_workers: 2
  gpus_per_prefill: 1
  decode_nodes: 1
  decode_workers: 1
  gpus_per_decode: 3
dynamo: { install: false }
frontend:
  type: dynamo
  args: { router-mode: kv }
  nginx_session_affinity: true
backend:
  type: trtllm
  trtllm_config:
    prefill: { tensor_parallel_size: 1 }
    decode: { tensor_parallel_size: 3 }
benchmark: { type: sa-bench, isl: 1024, osl: 128, concurrencies: [4], req_rate: inf }
