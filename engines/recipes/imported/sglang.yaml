# An imported tuning of SGLang states its script's launch, and these layers go over it. They hold only
# addresses, the flags that make the server report, and what an entry's own keys ask for.

include: parts/sglang-metrics

processes:
  server:
    command: [python3, -m, sglang.launch_server]
    help: [python3, -m, sglang.launch_server, --help]
    # With DP attention it takes the ports after this one too.
    port-ranges: {dist-init: 16}
    key-flag: --api-key
    force-loopback: true
    health-path: /health
    flags:
      --host: ${server.host}
      --port: ${server.port}
      --trust-remote-code: ${trust-remote-code == true}
      --enable-metrics: true
      --enable-cache-report: true
    where-missing: {--enable-metrics: omit, --enable-cache-report: omit}
    overrides:
      - when: revision != ''
        flags: {--revision: "${revision}"}
      - when: model-path != model
        flags: {--served-model-name: "${model}"}
      - when: kv-cache-dtype != ''
        flags: {--kv-cache-dtype: "${if(kv-cache-dtype == 'fp8', 'fp8_e4m3', kv-cache-dtype)}"}
      - when: {weights: synthetic}
        flags: {--load-format: dummy}
      - when: allow-long-context
        environment: {SGLANG_ALLOW_OVERWRITE_LONGER_CONTEXT_LEN: 1}
      - when: profile
        environment: {SGLANG_TORCH_PROFILER_DIR: "${folder}/trace"}

  router:
    when: "false"
    command: [python3, -m, sglang_router.launch_router]
    gpus: 0
    starts-last: true
    key-flag: --api-key
    ports: [prometheus]
    health-path: /readiness
    flags:
      --host: ${router.host}
      --port: ${router.port}
      # Otherwise it serves its metrics on every interface.
      --prometheus-host: 127.0.0.1
      --prometheus-port: ${router.prometheus-port}

service:
  process: [router, server]
  health-path: /health
  describe-path: /server_info
  version-key: version
