# ATOM's names for what is followed during a load.

service:
  metrics:
    path: /metrics
    kv-use: atom:kv_cache_usage_ratio
    running: atom:requests_running
    waiting: atom:requests_waiting
    preemptions: atom:preemptions_total
    accepted-length: atom:mtp_average_tokens_per_forward
