checked-against: Dynamo 1.4.2 with SGLang 0.5.16
include: [sglang, parts/dynamo-entry]

processes:
  router: {when: false}
  server:
    command: [python3, -m, dynamo.sglang]
    help: [python3, -m, dynamo.sglang, --help]
    ports: [http]
    flags:
      --served-model-name: ${model}
      --port: ${server.http-port}
    overrides:
      - when: profile
        refuse: Dynamo's workers have no route that starts a profile
