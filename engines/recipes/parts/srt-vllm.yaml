# What vLLM's workers have in common behind Dynamo and on their own.

include: [parts/srt-mooncake, parts/vllm-metrics]

inputs:
  # With DP under Dynamo it is per_gpu or per_node.
  dp-mode: ""
  dp-rank: 0
  local-dp-ranks: 1
  connector: ""

processes:
  mooncake:
    files:
      mooncake_store_config.json: '{${store-config}"master_server_address": "${mooncake.address}"}'

  server:
    # Each rank adds its number to the first two, and vLLM counts up from the third.
    port-ranges:
      events: ${if(dp-mode == '', 1, worker-gpus)}
      nixl: ${worker-gpus}
      internal: ${if(nodes == 1, 50, 1)}
    sees-all-gpus: ${picks-gpus}
    force-loopback: true
    variables:
      picks-gpus: ${srt-revision == 'v1.0.50'}
    environment:
      DYN_VLLM_KV_EVENT_PORT: ${server.events-port}
      VLLM_NIXL_SIDE_CHANNEL_HOST: ${server.host}
      VLLM_NIXL_SIDE_CHANNEL_PORT: ${server.nixl-port}
    overrides:
      - when: nodes == 1 and picks-gpus
        environment: {VLLM_PORT: "${server.internal-port}"}
      - when: has-mooncake
        environment: {MOONCAKE_CONFIG_PATH: "${folder}/mooncake_store_config.json"}
