checked-against: ATOM from commit 2f713064 to ffdf3bb5d
other-names: [atom-disagg]
include: parts/atom-metrics

supports:
  spec-decoding: [none, mtp]
  router: [none, atomesh]
  kv-p2p-transfer: ["", mooncake]
  kv-offload-backend: [none, lmcache]

settings:
  PREFILL_NODES: 0
  DECODE_NODES: 0

processes:
  server:
    worker: true
    role-nodes: ${if(role == 'decode', DECODE_NODES, PREFILL_NODES)}
    command: [python3, -m, atom.entrypoints.openai_server]
    help: [python3, -m, atom.entrypoints.openai_server, --help]
    ports: [ranks, transfer]
    health-path: /health
    flags:
      --model: ${model-path}
      --served-model-name: ${if(model-path == model, '', model)}
      --trust-remote-code: ${trust-remote-code == true}
      --host: ${server.host}
      --server-port: ${server.port}
      # Not HTTP: its ranks meet there, and two servers on a node must not share it.
      --port: ${server.ranks-port}
      -tp: ${tp}
      --enable-expert-parallel: ${ep > 1}
      --enable-dp-attention: ${dp-attn == true}
      --max-model-len: ${total-length}
      # Before May 2026 it stops, once the weights are loaded, if this is below its largest graph.
      --max-num-seqs: ${max(256, conc-ceiling)}
      --no-enable_prefix_caching: true
    where-missing:
      --served-model-name: omit
      # Versions without that flag cache no prefixes unless they are asked to.
      --no-enable_prefix_caching: omit
    overrides:
      - when: (router != 'none' or prefill-workers > 1) and not disagg
        refuse: this recipe starts atomesh only in front of prefill and decode workers
      - when: ep > 1 and ep != tp
        refuse: ATOM spreads experts over all of a worker's ${tp} ranks, so 'ep' cannot be ${ep}
      - when: revision != ''
        cannot-run: ATOM takes no 'revision'; download it, and name its folder as the model
      - when: pp > 1
        flags: {-pp: "${pp}"}
      - when: dcp-size > 1
        flags: {-dcp: "${dcp-size}"}
      - when: pcp-size > 1
        flags: {-pcp: "${pcp-size}"}
      - when: {kv-cache-dtype: [bf16, fp8]}
        flags: {--kv_cache_dtype: "${kv-cache-dtype}"}
      - when: {spec-decoding: mtp}
        flags: {--method: mtp, --num-speculative-tokens: "${draft-tokens}"}
      - when: {weights: synthetic}
        flags: {--load_dummy: true}
      - when: profile
        flags: {--torch-profiler-dir: "${folder}/trace"}

      - when: agentic
        flags:
          --max-model-len: false
          --no-enable_prefix_caching: false
          --enable_prefix_caching: true
      - when: forces-acceptance
        flags: {--spec-decode-acceptance-length: "${acceptance-length}"}
      - when: kv-offload-backend == 'lmcache'
        flags:
          --kv-transfer-config: '{"kv_connector": "lmcache_offload", "kv_role": "offload"}'
        environment:
          LMCACHE_LOCAL_CPU: "True"
          # Each rank allocates this many GiB.
          LMCACHE_MAX_LOCAL_CPU_SIZE: ${ratio(kv-offload-bytes, 1073741824)}
          # The ranks must give a prefix the same hash.
          PYTHONHASHSEED: 0
      - when: kv-offload-backend == 'lmcache' and disagg
        refuse: this recipe gives ATOM one KV connector, so a 'disagg' job cannot offload to lmcache

      - when: nodes > 1
        refuse: an ATOM worker cannot span ${nodes} nodes
      - when: disagg
        flags:
          --kv-transfer-config: >-
            {"kv_connector": "mooncake",
            "kv_role": "${if(role == 'prefill', 'kv_producer', 'kv_consumer')}",
            "proxy_ip": ${json(server.host)}, "handshake_port": ${server.transfer-port}}

  router:
    when: disagg
    command: [atomesh, launch]
    help: [atomesh, launch, --help]
    gpus: 0
    starts-last: true
    ports: [metrics]
    health-path: /v1/models
    flags:
      --host: ${router.host}
      --port: ${router.port}
      # Otherwise it serves its metrics on every interface.
      --prometheus-host: ${router.host}
      --prometheus-port: ${router.metrics-port}
      # Its own default ends a reply after half an hour, and the load allows six hours.
      --request-timeout-secs: 21600
      --pd-disaggregation: true
      --backend: atom
      --prefill: {each: "${prefill.url}"}
      --decode: {each: "${decode.url}"}
    where-missing:
      --prometheus-host: omit
      --request-timeout-secs: omit
      # It reads this flag ahead of its parser, so its help does not list it.
      --prefill: keep
    overrides:
      - when: agentic
        flags: {--policy: cache_aware}

service:
  process: [router, server]
  health-path: /health
