checked-against: srt-slurm v1.0.50
include: [parts/srt, parts/srt-sglang, parts/srt-nginx]

inputs:
  frontend-nodes: ${[0]}

processes:
  server:
    command: [python3, -m, sglang.launch_server]
    key-flag: --api-key
    health-path: /health
    variables:
      http-port: ${server.port}
      names-bootstrap-port: true
      dumps-config: false

  frontend:
    node: ${frontend-nodes}
    after: server
    command: [python, -m, sglang_router.launch_router]
    gpus: 0
    key-flag: --api-key
    ports: [metrics]
    health-path: /workers
    health-count:
      - {at: /stats/prefill_count, least: "${count(prefill.url)}"}
      - {at: /stats/decode_count, least: "${count(decode.url)}"}
      - {at: /stats/regular_count, least: "${count(replicas.url)}"}
    flags:
      --pd-disaggregation: ${disagg == true}
      --prefill: {each: ["${prefill.url}", "${prefill.bootstrap-port}"]}
      --decode: {each: "${decode.url}"}
      --worker-urls: ${replicas.url}
      --host: ${frontend.host}
      --port: ${frontend.port}
      --prometheus-host: ${frontend.host}
      --prometheus-port: ${frontend.metrics-port}

service:
  health-path: /health
  describe-path: /server_info
  version-key: version
