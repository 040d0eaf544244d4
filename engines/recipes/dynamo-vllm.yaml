checked-against: Dynamo 1.4.2
include: [vllm, parts/dynamo-entry]

processes:
  router: {when: false}
  server:
    command: [python3, -m, dynamo.vllm, --model, "${model-path}"]
    help: [python3, -m, dynamo.vllm, --help]
    # It takes the engine's flags, but none of those of vLLM's own server.
    flags:
      --host: false
      --port: false
      --enable-prompt-tokens-details: false
      --served-model-name: ${model}
    overrides:
      - when: profile
        refuse: Dynamo's workers have no route that starts a profile
