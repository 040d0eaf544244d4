# SGLang's workers as srt-slurm starts them, one process on each node.

include: [parts/srt-mooncake, parts/sglang-metrics]

processes:
  server:
    ports: [bootstrap]
    # It adds a DP rank's number to the first, and takes the ports after the second for DP attention.
    port-ranges: {events: "${if(kv-events == '', 1, worker-gpus)}", ranks: 16}
    force-loopback: true
    flags:
      --model-path: ${model-path}
      --served-model-name: ${served-name}
      --host: ${server.host}
      --port: ${if(node-rank == 0, text(http-port), '0')}
      --disaggregation-mode: ${if(disagg, role, '')}
    overrides:
      - when: role == 'prefill' and names-bootstrap-port
        flags: {--disaggregation-bootstrap-port: "${leader.bootstrap-port}"}
      - when: nodes > 1
        flags:
          --dist-init-addr: ${leader.host}:${leader.ranks-port}
          --nnodes: ${nodes}
          --node-rank: ${node-rank}
      - when: dumps-config
        flags: {--dump-config-to: "${folder}/${process}.config.json"}
      - when: kv-events != ''
        flags: {--kv-events-config: '{${kv-events}"endpoint": "tcp://*:${server.events-port}"}'}
