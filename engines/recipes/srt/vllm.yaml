checked-against: srt-slurm v1.0.50
include: [parts/srt, parts/srt-vllm]

processes:
  server:
    command: [vllm, serve, "${model-path}"]
    key-variable: VLLM_API_KEY
    open-routes: /invocations
    health-path: /health
    overrides:
      - when: node-rank == 0
        flags: {--host: "${server.host}", --port: "${server.port}"}
      - when: nodes > 1
        flags:
          --master-addr: ${leader.host}
          --nnodes: ${nodes}
          --node-rank: ${node-rank}
          --headless: ${node-rank > 0}
      - flags: {--device-ids: "${if(picks-gpus, gpu-indices, '')}"}

service:
  process: server
  health-path: /health
  describe-path: /version
