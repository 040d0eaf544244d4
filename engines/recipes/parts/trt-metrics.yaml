# TensorRT-LLM's names for what is followed during a load.

service:
  metrics:
    path: /prometheus/metrics
    kv-use: trtllm_kv_cache_utilization
    running: trtllm_num_requests_running
    waiting: trtllm_num_requests_waiting
    accepted-length: trtllm_spec_decode_acceptance_length
