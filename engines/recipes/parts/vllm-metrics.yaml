# vLLM's names for what is followed during a load.

service:
  metrics:
    path: /metrics
    kv-use: vllm:kv_cache_usage_perc
    running: vllm:num_requests_running
    waiting: vllm:num_requests_waiting
    preemptions: vllm:num_preemptions_total
    drafts: vllm:spec_decode_num_drafts_total
    accepted: vllm:spec_decode_num_accepted_tokens_total
