# How to launch infersweep-engine. docs/recipes.md describes the format.

checked-against: this version

supports:
  precision: [bf16, int8, fp8, fp4, int4]
  pp: [1]
  pcp-size: [1]
  dcp-size: [1]
  spec-decoding: [none, mtp, draft_model]
  router: [none]
  kv-offload-backend: [none, native]

settings:
  PREFILL_NODES: 0
  DECODE_NODES: 0

processes:
  server:
    worker: true
    role-nodes: ${if(role == 'decode', DECODE_NODES, PREFILL_NODES)}
    ports: [ranks]
    key-variable: INFERSWEEP_API_KEY
    command: ["${bin}/infersweep-engine", serve]
    health-path: /health
    flags:
      --model: ${model-path}
      --revision: ${revision}
      --served-model-name: ${model}
      --host: ${server.host}
      --port: ${server.port}
      --device: ${device}
      --precision: ${precision}
      --max-model-len: ${total-length}
      --max-num-seqs: ${conc-ceiling}
    environment:
      # A key that was exported for some other server is not this job's.
      INFERSWEEP_API_KEY: ""
    overrides:
      - when: {weights: synthetic}
        flags: {--load-format: dummy}
      - when: allow-long-context
        flags: {--allow-long-context: true}
      - when: {kv-cache-dtype: fp8}
        flags: {--kv-cache-dtype: fp8}
      - when: profile
        flags: {--profile-dir: "${folder}/trace"}
      - when: tp > 1
        flags: {--tensor-parallel-size: "${tp}"}
      - when: ep > 1
        flags: {--expert-parallel-size: "${ep}"}
      - when: tp % ep != 0
        refuse: "'ep: ${ep}' must divide 'tp: ${tp}'"
      - when: dp-attn
        flags: {--enable-dp-attention: true}
      - when: spec-decoding != 'none'
        flags:
          --speculative-method: ${spec-decoding}
          --num-speculative-tokens: ${draft-tokens}
      - when: {spec-decoding: draft_model}
        flags: {--draft-model: "${draft-model}"}
      - when: {spec-decoding: draft_model, draft-model: ""}
        refuse: "'spec-decoding: draft_model' needs a 'draft-model'"
      - when: forces-acceptance
        flags: {--synthetic-acceptance-length: "${acceptance-length}"}
      - when: agentic
        flags: {--max-model-len: false, --enable-prefix-caching: true}
      - when: kv-offload-backend == 'native' and role != 'decode'
        flags: {--kv-offloading-size: "${ratio(kv-offload-bytes * devices, 1073741824)}"}
      - when: nodes > 1
        flags:
          --nnodes: ${nodes}
          --node-rank: ${node-rank}
          --dist-init-addr: ${leader.host}:${leader.ranks-port}
      - when: disagg
        flags: {--role: "${role}"}

  router:
    when: disagg or prefill-workers > 1
    command: ["${bin}/infersweep-engine", route]
    gpus: 0
    starts-last: true
    key-variable: INFERSWEEP_API_KEY
    flags:
      --host: ${router.host}
      --port: ${router.port}
      --prefill: {each: "${prefill.url}"}
      --decode: {each: "${decode.url}"}
      --worker: {each: "${replicas.url}"}
    environment:
      INFERSWEEP_API_KEY: ""

service:
  process: [router, server]
  health-path: /health
  describe-path: /version
  metrics:
    path: /metrics
    kv-use: infersweep_kv_cache_usage_ratio
    running: infersweep_requests_running
    waiting: infersweep_requests_waiting
    preemptions: infersweep_preemptions_total
    drafts: infersweep_verifications_total
    accepted: infersweep_accepted_tokens_total
    expert-lookups: infersweep_expert_lookups_total
    expert-hits: infersweep_expert_hits_total
    handovers: infersweep_handovers_total
    handover-seconds: infersweep_handover_seconds_total
