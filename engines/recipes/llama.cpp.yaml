# It serves a GGUF file: the entry's model if that is one, or else PRECISION.gguf in the model's
# folder. An override can name another, in the variable `gguf`.

checked-against: llama.cpp b9222
other-names: [llamacpp, llama-cpp]

supports:
  weights: [real]
  pp: [1]
  ep: [1]
  dp-attn: [false]
  dcp-size: [1]
  pcp-size: [1]
  kv-cache-dtype: [auto, bf16]
  spec-decoding: [none, mtp, draft_model]
  router: [none]
  kv-offload-backend: [none, native]

processes:
  server:
    command: [llama-server]
    help: [llama-server, --help]
    key-variable: LLAMA_API_KEY
    variables:
      in-folder: ${if(matches(model-path, '/*'), model-path + '/' + precision + '.gguf', '')}
      gguf: ${if(matches(model-path, '*.gguf'), model-path, in-folder)}
      # It allocates every slot's context at its start, so it gets no more than the job needs.
      slots: ${conc}
      # It ends a reply one token before a slot is full.
      slot-length: ${round-up(total-length + 2, 256)}
      # The start of the GGUF file's keys.
      architecture: llama
    flags:
      --model: ${gguf}
      --alias: ${model}
      --host: ${server.host}
      --port: ${server.port}
      --parallel: ${slots}
      --ctx-size: ${slots * slot-length}
      --n-gpu-layers: ${if(device == 'cpu', '0', 'all')}
      --no-cache-prompt: true
      --cache-ram: 0
      --metrics: true
    # The load finds the model under any name, and a sample with cache hits is invalid.
    where-missing: {--alias: omit, --no-cache-prompt: omit, --cache-ram: omit, --metrics: omit}
    overrides:
      - when: gguf == ''
        refuse: llama.cpp needs a GGUF file; name it as the model, or in the variable 'gguf'
      # It cuts each slot to the trained context, whatever --ctx-size says.
      - when: allow-long-context
        flags: {--override-kv: "${architecture}.context_length=int:${slot-length}"}
      - when: tp > 1
        flags: {--split-mode: row}
      - when: {kv-cache-dtype: bf16}
        flags: {--cache-type-k: bf16, --cache-type-v: bf16}
      - when: {spec-decoding: mtp}
        flags: {--spec-type: draft-mtp, --spec-draft-n-max: "${draft-tokens}"}
      - when: {spec-decoding: draft_model}
        flags:
          --spec-type: draft-simple
          --model-draft: ${draft-model}
          --spec-draft-n-max: ${draft-tokens}
      - when: {spec-decoding: draft_model, draft-model: ""}
        refuse: "'spec-decoding: draft_model' needs a 'draft-model'"
      # Its slots share one cache of the trained context's size, since any of them may need it all.
      - when: agentic
        flags:
          --parallel: ${2 * slots}
          --ctx-size: 0
          --kv-unified: true
          --no-cache-prompt: false
          --cache-prompt: true
          --override-kv: false
      - when: kv-offload-backend == 'native'
        flags: {--cache-ram: "${max(1, kv-offload-bytes * devices / 1048576)}"}
      - when: forces-acceptance
        refuse: "llama.cpp cannot force an acceptance length; set 'acceptance-length: real'"
      - when: profile
        refuse: llama.cpp has no route that starts a profile

service:
  process: server
  health-path: /health
  describe-path: /props
  version-key: build_info
  needs-model-config: false
  metrics:
    path: /metrics
    running: llamacpp:requests_processing
    waiting: llamacpp:requests_deferred
