checked-against: SGLang 0.5.16 and 1.0.1, sglang-router 0.3.2
other-names: [sglang-disagg, mori-sglang]
include: parts/sglang-metrics

supports:
  pcp-size: [1]
  spec-decoding: [none, mtp, draft_model]
  router: [none, sglang-router]
  kv-p2p-transfer: ["", mooncake, nixl, mori]
  kv-offload-backend: [none, hicache]

settings:
  PREFILL_NODES: 0
  DECODE_NODES: 0
  # Tokens that the decode workers draft. Prefill workers draft none.
  DECODE_MTP_SIZE: ${if(spec-decoding == 'mtp', draft-tokens, 0)}

processes:
  server:
    worker: true
    role-nodes: ${if(role == 'decode', DECODE_NODES, PREFILL_NODES)}
    command: [python3, -m, sglang.launch_server]
    help: [python3, -m, sglang.launch_server, --help]
    ports: [ranks, bootstrap]
    key-flag: --api-key
    force-loopback: true
    health-path: /health
    variables:
      usual-transfer: ${if(matches(hardware, 'mi[0-9]*'), 'mori', 'mooncake')}
      # A model with recurrent layers has a second pool of the same size for their state.
      host-pools: ${if(matches(model-prefix, 'qwen3.[5-9]*'), 2, 1)}
      host-pool-gb: ${kv-offload-bytes / host-pools / 1000000000}
      drafts: ${if(disagg, if(role == 'decode', DECODE_MTP_SIZE, 0), if(spec-decoding == 'mtp', draft-tokens, 0))}
    flags:
      --model-path: ${model-path}
      --revision: ${revision}
      --served-model-name: ${if(model-path == model, '', model)}
      --trust-remote-code: ${trust-remote-code == true}
      --host: ${server.host}
      --port: ${server.port}
      # TP is the count of GPUs, also with DP attention.
      --tensor-parallel-size: ${tp}
      --data-parallel-size: ${if(dp-attn, tp, 1)}
      --enable-dp-attention: ${dp-attn == true}
      --ep-size: ${ep}
      # It keeps a few places of the context, and those of the drafts, for itself.
      --context-length: ${total-length + if(spec-decoding == 'none', 8, 256)}
      # For the whole worker. It divides them among the DP ranks itself.
      --max-running-requests: ${conc-ceiling * if(dp-attn, 2, 1)}
      --disable-radix-cache: true
      --enable-metrics: true
      --enable-cache-report: true
      # It refreshes its gauges only every 40 decode steps, which a short output may never reach.
      --decode-log-interval: ${if(osl < 400, text(max(1, osl / 10)), '')}
    where-missing:
      --served-model-name: omit
      --enable-metrics: omit
      --enable-cache-report: omit
      --decode-log-interval: omit
    overrides:
      - when: pp > 1
        flags: {--pp-size: "${pp}"}
      - when: dcp-size > 1
        flags: {--dcp-size: "${dcp-size}"}
      - when: {kv-cache-dtype: [bf16, fp8]}
        flags: {--kv-cache-dtype: "${if(kv-cache-dtype == 'bf16', 'bf16', 'fp8_e4m3')}"}
      - when: disagg and (DECODE_MTP_SIZE > 0) != (spec-decoding == 'mtp')
        refuse: "DECODE_MTP_SIZE=${DECODE_MTP_SIZE} contradicts 'spec-decoding: ${spec-decoding}'"
      - when: drafts > 0
        flags:
          --speculative-algorithm: NEXTN
          --speculative-num-steps: ${drafts}
          --speculative-num-draft-tokens: ${drafts + 1}
          --speculative-eagle-topk: 1
      - when: {spec-decoding: draft_model, role: [server, decode]}
        flags:
          --speculative-algorithm: STANDALONE
          --speculative-draft-model-path: ${draft-model}
          --speculative-num-steps: ${draft-tokens}
          --speculative-num-draft-tokens: ${draft-tokens + 1}
          --speculative-eagle-topk: 1
      - when: {spec-decoding: draft_model, draft-model: ""}
        refuse: "'spec-decoding: draft_model' needs a 'draft-model'"
      - when: {weights: synthetic}
        flags: {--load-format: dummy}
      - when: allow-long-context
        environment: {SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN: 1}
      - when: profile
        environment: {SGLANG_TORCH_PROFILER_DIR: "${folder}/trace"}

      - when: agentic
        flags: {--context-length: false, --disable-radix-cache: false, --decode-log-interval: false}
      - when: forces-acceptance and role != 'prefill'
        environment:
          SGLANG_SIMULATE_ACC_LEN: ${acceptance-length}
          SGLANG_SIMULATE_ACC_METHOD: match-expected
          SGLANG_SIMULATE_ACC_TOKEN_MODE: real-draft-token
      - when: forces-acceptance and drafts > 0 and drafts != draft-tokens
        refuse: "the acceptance length goes by 'draft-tokens', so set that to ${drafts} too"
      - when: kv-offload-backend == 'hicache' and role != 'decode'
        flags: {--enable-hierarchical-cache: true, --hicache-size: "${host-pool-gb}"}
      - when: kv-offload-backend == 'hicache' and role != 'decode' and host-pool-gb < 1
        refuse: SGLang sizes each rank's host pool in whole gigabytes, and this job has less than one
      # It takes no size for this model, but only a multiple of the GPU's cache.
      - when: kv-offload-backend == 'hicache' and role != 'decode' and matches(model-prefix, 'dsv4*')
        flags: {--hicache-size: false, --hicache-ratio: 2}

      - when: nodes > 1
        flags:
          --nnodes: ${nodes}
          --node-rank: ${node-rank}
          --dist-init-addr: ${leader.host}:${leader.ranks-port}
      - when: disagg
        flags:
          --disaggregation-mode: ${role}
          --disaggregation-transfer-backend: ${if(kv-p2p-transfer == '', usual-transfer, kv-p2p-transfer)}
          --disaggregation-ib-device: ${rdma-devices}
      - when: {role: prefill}
        flags: {--disaggregation-bootstrap-port: "${leader.bootstrap-port}"}

  router:
    when: disagg or router != 'none' or prefill-workers > 1
    command: [python3, -m, sglang_router.launch_router]
    help: [python3, -m, sglang_router.launch_router, --help]
    gpus: 0
    starts-last: true
    key-flag: --api-key
    ports: [metrics]
    health-path: /readiness
    flags:
      --host: ${router.host}
      --port: ${router.port}
      # Otherwise it serves its metrics on every interface.
      --prometheus-host: ${router.host}
      --prometheus-port: ${router.metrics-port}
      # Its own default ends a reply after half an hour, and the load allows six hours.
      --request-timeout-secs: 21600
      --policy: round_robin
    where-missing: {--prometheus-host: omit, --request-timeout-secs: omit}
    overrides:
      # Each DP rank has a cache of its own, so the router must pick the rank too.
      - when: agentic
        flags: {--policy: cache_aware, --dp-aware: "${dp-attn or prefill-dp-attn}"}
      - when: disagg
        flags:
          --pd-disaggregation: true
          --prefill: {each: ["${prefill.url}", "${prefill.bootstrap-port}"]}
          --decode: {each: "${decode.url}"}
      - when: not disagg
        flags: {--worker-urls: "${replicas.url}"}

service:
  process: [router, server]
  health-path: /health
  describe-path: /server_info
  version-key: version
