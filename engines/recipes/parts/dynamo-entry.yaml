# A launch through Dynamo whose layout comes from the entry's `prefill` and `decode` blocks.

include: parts/dynamo

supports:
  multinode: [true]
  router: [none, dynamo-router]

settings:
  PREFILL_NODES: 0
  DECODE_NODES: 0
  # With 1, etcd and NATS get a node of their own.
  INFRA_NODES: 0
  # With 1, the decode workers begin on the last node of the prefill workers.
  SHARE_NODES: 0

inputs:
  frontend-nodes: ${[min(INFRA_NODES, 1)]}
  # A prompt's token ids travel in one message, and a trace's may be a million.
  nats-payload-mb: 32

processes:
  frontend:
    flags: {--http-host: "${frontend.host}", --router-mode: round-robin}
    environment: {DYN_REQUEST_PLANE: tcp}
    overrides:
      # It guesses what each worker has cached from the prompts that it has sent there.
      - when: agentic
        flags: {--router-mode: kv, --no-kv-events: true}

  server:
    node: ${min(INFRA_NODES, 1)}
    role-nodes: ${if(role == 'decode', DECODE_NODES, PREFILL_NODES)}
    roles-share-nodes: ${SHARE_NODES > 0}
    environment: {DYN_REQUEST_PLANE: tcp, DYN_SYSTEM_HOST: "${server.host}"}
    flags:
      --disaggregation-mode: ${if(disagg, role, '')}
