checked-against: srt-slurm v1.0.50
include: [parts/srt-dynamo, parts/srt-vllm]

processes:
  server:
    command: [python3, -m, dynamo.vllm]
    ports: [rpc]
    flags:
      --model: ${model-path}
      --served-model-name: ${served-name}
      --disaggregation-mode: ${if(disagg, role, '')}
      --kv-transfer-config: ${connector}
      --device-ids: ${if(picks-gpus, gpu-indices, '')}
    overrides:
      - when: {connector: nixl}
        flags: {--kv-transfer-config: '{"kv_connector": "NixlConnector", "kv_role": "kv_both"}'}
      - when: {connector: lmcache}
        flags: {--kv-transfer-config: '{"kv_connector": "LMCacheConnectorV1", "kv_role": "kv_both"}'}
      - when: {connector: kvbm}
        refuse: the connector kvbm needs ports of its own, which no launch leases yet
      - when: {dp-mode: per_gpu}
        flags: {--data-parallel-rank: "${dp-rank}"}
      - when: {dp-mode: per_node}
        flags: {--data-parallel-size-local: "${local-dp-ranks}", --data-parallel-start-rank: "${dp-rank}"}
      - when: dp-mode != ''
        flags:
          --data-parallel-address: ${leader.host}
          --data-parallel-rpc-port: ${leader.rpc-port}
          --data-parallel-hybrid-lb: ${dp-mode == 'per_node'}
      - when: dp-mode == '' and nodes > 1
        flags:
          --master-addr: ${leader.host}
          --nnodes: ${nodes}
          --node-rank: ${node-rank}
          --headless: ${node-rank > 0}
      - flags:
          --request-plane: ${if(srt-revision == 'a98738de', '', request-plane)}
          --dump-config-to: ${folder}/${process}.config.json
      - when: kv-events != ''
        flags: {--kv-events-config: '{${kv-events}"endpoint": "tcp://*:${server.events-port}"}'}
