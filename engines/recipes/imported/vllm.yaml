# An imported tuning of vLLM states its script's launch, and these layers go over it. They hold only
# addresses, the flags that make the server report, and what an entry's own keys ask for.

include: parts/vllm-metrics

processes:
  server:
    command: [vllm, serve, "${model-path}"]
    help: [vllm, serve, --help=all]
    key-variable: VLLM_API_KEY
    open-routes: /invocations
    force-loopback: true
    health-path: /health
    flags:
      --host: ${server.host}
      --port: ${server.port}
      --trust-remote-code: ${trust-remote-code == true}
      --enable-prompt-tokens-details: true
    where-missing: {--enable-prompt-tokens-details: omit}
    overrides:
      - when: revision != ''
        flags: {--revision: "${revision}"}
      - when: model-path != model
        flags: {--served-model-name: "${model}"}
      - when: kv-cache-dtype != ''
        flags: {--kv-cache-dtype: "${if(kv-cache-dtype == 'bf16', 'bfloat16', kv-cache-dtype)}"}
      - when: {weights: synthetic}
        flags: {--load-format: dummy}
      - when: allow-long-context
        environment: {VLLM_ALLOW_LONG_MAX_MODEL_LEN: 1}
      - when: profile
        flags:
          --profiler-config: '{"profiler": "torch", "torch_profiler_dir": ${json(folder + "/trace")}}'

  router:
    when: "false"
    command: [vllm-router]
    gpus: 0
    starts-last: true
    key-flag: --api-key
    open-routes: /workers
    ports: [prometheus]
    flags:
      --host: ${router.host}
      --port: ${router.port}
      --prometheus-host: 127.0.0.1
      --prometheus-port: ${router.prometheus-port}

service:
  process: [router, server]
  health-path: /health
  describe-path: /version
