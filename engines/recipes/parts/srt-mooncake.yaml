# The master of Mooncake's store, whose memory the workers contribute.

inputs:
  has-mooncake: false
  mooncake-image: ""
  store-config: ""

processes:
  mooncake:
    when: has-mooncake
    command: [mooncake_master]
    image: ${mooncake-image}
    gpus: 0
    ports: [metadata, metrics]
    health-port: true
    flags:
      --port=: ${mooncake.port}
      --enable_http_metadata_server=: "true"
      --http_metadata_server_port=: ${mooncake.metadata-port}
      --eviction_high_watermark_ratio=: "0.9"
      --default_kv_lease_ttl=: 10000
      --rpc_thread_num=: 16
      --enable_metric_reporting=: "true"
      --metrics_port=: ${mooncake.metrics-port}

  server:
    after: mooncake
    overrides:
      - when: has-mooncake
        environment:
          MOONCAKE_MASTER: ${mooncake.address}
          MOONCAKE_TE_META_DATA_SERVER: http://${mooncake.host}:${mooncake.metadata-port}/metadata
          MOONCAKE_LOCAL_HOSTNAME: ${server.host}
