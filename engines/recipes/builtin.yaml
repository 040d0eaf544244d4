# How to launch infersweep-engine. docs/recipes.md describes the format.

checked-against: this version

supports:
  precision: [bf16, int8, fp8, fp4]
  pp: [1]
  pcp-size: [1]
  dcp-size: [1]
  spec-decoding: [none, mtp, draft_model]
  router: [none]

processes:
  server:
    worker: true
    command: ["${bin}/infersweep-engine", serve]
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
      # A key exported for some other server would lock the load generator out of this one.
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

      # The engine has none of the rest yet, so these jobs can be planned but not run.
      - when: tp > 1
        flags: {--tensor-parallel-size: "${tp}"}
        cannot-run: "the builtin engine cannot run 'tp: ${tp}'; it supports 1"
      - when: ep > 1
        flags: {--expert-parallel-size: "${ep}"}
        cannot-run: "the builtin engine cannot run 'ep: ${ep}'; it supports 1"
      - when: dp-attn
        flags: {--enable-dp-attention: true}
        cannot-run: "the builtin engine cannot run 'dp-attn: true'"
      - when: spec-decoding != 'none'
        flags:
          --speculative-method: ${spec-decoding}
          --num-speculative-tokens: ${draft-tokens}
          --draft-model: ${draft-model}
        cannot-run: "the builtin engine cannot run 'spec-decoding: ${spec-decoding}'"
      - when: multinode
        cannot-run: the builtin engine cannot run multi-node jobs
      - when: disagg
        flags: {--role: "${role}"}

  router:
    when: disagg
    command: ["${bin}/infersweep-engine", route]
    gpus: 0
    starts-last: true
    flags:
      --host: ${router.host}
      --port: ${router.port}
      --prefill: {each: "${prefill.url}"}
      --decode: {each: "${decode.url}"}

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
