# SGLang's names for what is followed during a load.

service:
  metrics:
    path: /metrics
    kv-use: sglang:token_usage
    running: sglang:num_running_reqs
    waiting: sglang:num_queue_reqs
    preemptions: sglang:num_retracted_requests_total
    accepted-length: sglang:spec_accept_length
    absent-counters-are-zero-beside: sglang:realtime_tokens_total
