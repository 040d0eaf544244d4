checked-against: vLLM 0.25.1, vllm-router 0.1.14
include: parts/vllm-metrics

supports:
  pcp-size: [1]
  spec-decoding: [none, mtp, draft_model]
  router: [none, vllm-router]
  kv-p2p-transfer: ["", nixl]
  kv-offload-backend: [none, native, vllm-native, vllm-simple, lmcache, mooncake]

settings: {PREFILL_NODES: 0, DECODE_NODES: 0}

processes:
  # It keeps the index of a store whose memory the engine's ranks contribute.
  mooncake:
    when: kv-offload-backend == 'mooncake'
    command: [mooncake_master]
    gpus: 0
    ports: [metrics]
    force-loopback: true
    health-port: true
    flags:
      --port=: ${mooncake.port}
      --metrics_port=: ${mooncake.metrics-port}
      # Its own lease of five seconds can end while a long prefix is being read.
      --default_kv_lease_ttl=: 60s
    files:
      mooncake.json: >-
        {"mode": "embedded", "metadata_server": "P2PHANDSHAKE",
        "master_server_address": "${mooncake.address}",
        "global_segment_size": ${kv-offload-bytes}, "local_buffer_size": "4GB",
        "protocol": "${if(rdma-devices == '', 'tcp', 'rdma')}", "device_name": ${json(rdma-devices)}}

  server:
    worker: true
    after: mooncake
    role-nodes: ${if(role == 'decode', DECODE_NODES, PREFILL_NODES)}
    command: [vllm, serve, "${model-path}"]
    help: [vllm, serve, --help=all]
    ports: [ranks, transfer]
    key-variable: VLLM_API_KEY
    open-routes: /invocations
    force-loopback: true
    health-path: /health
    variables:
      forcing: >-
        ${if(forces-acceptance, ', "rejection_sample_method": "synthetic", "synthetic_acceptance_length": ' + acceptance-length, '')}
      # The overrides below set these two for each back end of KV offloading.
      connector: ""
      connector-options: "{}"
      offloader: >-
        {"kv_connector": "${connector}", "kv_role": "kv_both",
        "kv_connector_extra_config": ${connector-options}}
    flags:
      --host: ${server.host}
      --port: ${server.port}
      --revision: ${revision}
      --served-model-name: ${if(model-path == model, '', model)}
      --trust-remote-code: ${trust-remote-code == true}
      # It takes TP x DP GPUs, so attention on each rank means a TP of 1.
      --tensor-parallel-size: ${if(dp-attn, 1, tp)}
      --data-parallel-size: ${if(dp-attn, tp, 1)}
      --enable-expert-parallel: ${ep > 1}
      --max-model-len: ${total-length}
      # For each DP rank. Requests are not dealt out evenly, so each has room for twice its share.
      --max-num-seqs: ${if(dp-attn, min(conc-ceiling, 2 * round-up(conc-ceiling, tp) / tp), conc-ceiling)}
      --no-enable-prefix-caching: true
      --enable-prompt-tokens-details: true
    where-missing: {--enable-prompt-tokens-details: omit}
    environment:
      # Its API servers give up on the engine after ten minutes. A week leaves that to the sweep.
      VLLM_ENGINE_READY_TIMEOUT_S: 604800
    overrides:
      - when: ep > 1 and ep != tp
        refuse: vLLM spreads experts over all of a worker's ${tp} ranks, so 'ep' cannot be ${ep}
      - when: pp > 1
        flags: {--pipeline-parallel-size: "${pp}"}
      - when: dcp-size > 1
        flags: {--decode-context-parallel-size: "${dcp-size}"}
      - when: {kv-cache-dtype: [bf16, fp8]}
        flags: {--kv-cache-dtype: "${if(kv-cache-dtype == 'bf16', 'bfloat16', 'fp8')}"}
      - when: {spec-decoding: mtp}
        flags:
          --speculative-config: '{"method": "mtp", "num_speculative_tokens": ${draft-tokens}${forcing}}'
      - when: {spec-decoding: draft_model}
        flags:
          --speculative-config: >-
            {"method": "draft_model", "model": ${json(draft-model)},
            "num_speculative_tokens": ${draft-tokens}${forcing}}
      - when: {spec-decoding: draft_model, draft-model: ""}
        refuse: "'spec-decoding: draft_model' needs a 'draft-model'"
      - when: {weights: synthetic}
        flags: {--load-format: dummy}
      - when: allow-long-context
        environment: {VLLM_ALLOW_LONG_MAX_MODEL_LEN: 1}
      - when: profile
        flags:
          --profiler-config: '{"profiler": "torch", "torch_profiler_dir": ${json(folder + "/trace")}}'

      - when: multinode
        environment: {VLLM_HOST_IP: "${server.host}"}
      - when: nodes > 1
        flags:
          --nnodes: ${nodes}
          --node-rank: ${node-rank}
          --master-addr: ${leader.host}
          --master-port: ${leader.ranks-port}
          --headless: ${node-rank > 0}
      - when: disagg
        flags:
          --kv-transfer-config: >-
            {"kv_connector": "NixlConnector",
            "kv_role": "${if(role == 'prefill', 'kv_producer', 'kv_consumer')}"}
        environment:
          VLLM_NIXL_SIDE_CHANNEL_HOST: ${server.host}
          VLLM_NIXL_SIDE_CHANNEL_PORT: ${server.transfer-port}

      - when: agentic
        flags:
          --max-model-len: false
          --no-enable-prefix-caching: false
          --enable-prefix-caching: true
      # The size is for each DP engine.
      - when: {kv-offload-backend: [native, vllm-native]}
        variables:
          connector: OffloadingConnector
          connector-options: '{"cpu_bytes_to_use": ${kv-offload-bytes * devices / if(dp-attn, tp, 1)}}'
      - when: {kv-offload-backend: vllm-simple}
        variables:
          connector: SimpleCPUOffloadConnector
          connector-options: '{"cpu_bytes_to_use_per_rank": ${kv-offload-bytes}}'
      - when: {kv-offload-backend: lmcache}
        variables: {connector: LMCacheConnectorV1}
        environment:
          LMCACHE_LOCAL_CPU: "True"
          LMCACHE_MAX_LOCAL_CPU_SIZE: ${ratio(kv-offload-bytes, 1073741824)}
      - when: {kv-offload-backend: mooncake}
        variables: {connector: MooncakeStoreConnector, connector-options: '{"load_async": true}'}
        environment: {MOONCAKE_CONFIG_PATH: "${folder}/mooncake.json"}
      - when: kv-offload-backend != 'none' and role != 'decode'
        flags: {--kv-transfer-config: "${offloader}"}
        # The ranks must give a prefix the same hash.
        environment: {PYTHONHASHSEED: 0}
      - when: kv-offload-backend != 'none' and role == 'prefill'
        flags:
          --kv-transfer-config: >-
            {"kv_connector": "MultiConnector", "kv_role": "kv_producer", "kv_connector_extra_config":
            {"connectors": [{"kv_connector": "NixlConnector", "kv_role": "kv_producer"}, ${offloader}]}}

  router:
    when: disagg or router != 'none' or prefill-workers > 1
    command: [vllm-router]
    help: [vllm-router, --help]
    gpus: 0
    starts-last: true
    key-flag: --api-key
    open-routes: /workers
    ports: [metrics]
    flags:
      --host: ${router.host}
      --port: ${router.port}
      --prometheus-port: ${router.metrics-port}
      # Its own default ends a reply after half an hour, and the load allows six hours.
      --request-timeout-secs: 21600
      --policy: round_robin
    where-missing: {--request-timeout-secs: omit}
    overrides:
      # It hashes the header X-Session-ID. Each DP rank has a cache of its own.
      - when: agentic
        flags:
          --policy: consistent_hash
          --intra-node-data-parallel-size: ${if(dp-attn and not disagg, text(tp), '')}
      - when: has-lanes
        load: {session-header: X-Session-ID}
      - when: disagg
        flags:
          --vllm-pd-disaggregation: true
          --kv-connector: nixl
          --prefill: {each: "${prefill.url}"}
          --decode: {each: "${decode.url}"}
        # Versions without that flag know no other connector.
        where-missing: {--kv-connector: omit}
      - when: not disagg
        flags: {--worker-urls: "${replicas.url}"}

service:
  process: [router, server]
  health-path: /health
  describe-path: /version
