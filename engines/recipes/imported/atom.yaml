# An imported tuning of ATOM states its script's launch, and these layers go over it. They hold only
# addresses and what an entry's own keys ask for.

include: parts/atom-metrics

processes:
  server:
    command: [python3, -m, atom.entrypoints.openai_server]
    help: [python3, -m, atom.entrypoints.openai_server, --help]
    ports: [ranks]
    health-path: /health
    flags:
      --host: ${server.host}
      --server-port: ${server.port}
      # Not HTTP: its ranks meet there, and two servers on a node must not share it.
      --port: ${server.ranks-port}
      --trust-remote-code: ${trust-remote-code == true}
    overrides:
      - when: revision != ''
        cannot-run: ATOM takes no 'revision'; download it, and name its folder as the model
      - when: model-path != model
        flags: {--served-model-name: "${model}"}
        where-missing: {--served-model-name: omit}
      - when: {kv-cache-dtype: [auto, bf16, fp8]}
        flags:
          --kv-cache-dtype: false
          --kv_cache_dtype: ${if(kv-cache-dtype == 'auto', '', kv-cache-dtype)}
      - when: {weights: synthetic}
        flags: {--load_dummy: true}
      - when: profile
        flags: {--torch-profiler-dir: "${folder}/trace"}

service:
  process: server
  health-path: /health
