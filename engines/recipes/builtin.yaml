# How to launch infersweep-engine. docs/recipes.md describes the format.

supports:
  precision: [bf16, int8]
  tp: [1]
  pp: [1]
  pcp-size: [1]
  ep: [1]
  dp-attn: [false]
  spec-decoding: [none]
  router: [none]

processes:
  server:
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
      - when: {allow-long-context: true}
        flags: {--allow-long-context: true}

service:
  process: server
  health-path: /health
  describe-path: /version
