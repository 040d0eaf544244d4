# An imported tuning of TensorRT-LLM states its script's launch, and these layers go over it. They hold
# only addresses and what an entry's own keys ask for. Its metrics cost time, so they stay as they are.

include: parts/trt-metrics

processes:
  server:
    command: [trtllm-serve, "${model-path}"]
    help: [mpirun, -n, 1, --oversubscribe, --allow-run-as-root, trtllm-serve, serve, --help]
    health-path: /health
    flags:
      --host=: ${server.host}
      --port=: ${server.port}
      --trust_remote_code: ${trust-remote-code == true}
    overrides:
      - when: revision != ''
        flags: {--revision=: "${revision}"}
      # Without that flag it loads the newest commit, which is the one that the sweep fills in.
      - when: not pins-revision
        where-missing: {--revision: omit}
      - when: model-path != model
        flags: {--served_model_name=: "${model}"}
        where-missing: {--served_model_name: omit}
      - when: kv-cache-dtype != '' or weights == 'synthetic'
        flags: {--config: false, --extra_llm_api_options=: "${folder}/${process}.options.yaml"}
      - when: {kv-cache-dtype: [auto, fp8]}
        yaml: {options.yaml: {kv_cache_config: {dtype: "${kv-cache-dtype}"}}}
      - when: {kv-cache-dtype: bf16}
        refuse: TensorRT-LLM takes the KV type from the checkpoint, unless it is to be fp8
      - when: {weights: synthetic}
        yaml: {options.yaml: {load_format: dummy}}
      - when: profile
        refuse: TensorRT-LLM has no route that starts a profile

service:
  process: server
  health-path: /health
  describe-path: /version
