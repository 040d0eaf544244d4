# What every launch through Dynamo has beside its workers: etcd, NATS and the front end.

inputs:
  frontend-nodes: ${[0]}
  nats-payload-mb: 1
  site-has-services: false

processes:
  # Both services are static programs that an engine's image may lack, so they run outside it.
  etcd:
    command: ["${if(site-has-services, srt-configs + '/', '')}etcd"]
    image: ""
    gpus: 0
    ports: [peer]
    health-path: /health
    flags:
      # It waits for the disk at each write, so its data stays off a shared file system.
      --data-dir: ${scratch}/data
      --listen-client-urls: ${etcd.url}
      --advertise-client-urls: ${etcd.url}
      --listen-peer-urls: http://127.0.0.1:${etcd.peer-port}

  nats:
    command: ["${if(site-has-services, srt-configs + '/', '')}nats-server"]
    image: ""
    gpus: 0
    health-port: true
    files:
      nats.conf: |
        max_payload: ${nats-payload-mb * 1048576}
    flags:
      -c: ${folder}/nats.conf
      -a: ${nats.host}
      -p: ${nats.port}
      -js: true
      -sd: ${scratch}

  frontend:
    node: ${frontend-nodes}
    after: [etcd, nats]
    command: [python3, -m, dynamo.frontend]
    gpus: 0
    # It says that it is healthy with no worker at all, and lists other endpoints too.
    health-path: /health
    health-count:
      - at: /instances
        where: {endpoint: generate, component: prefill}
        least: ${count(prefill.url)}
      - at: /instances
        where: {endpoint: generate, component: [decode, backend, tensorrt_llm]}
        least: ${count(decode.url) + count(replicas.url)}
    flags:
      --http-port=: ${frontend.port}
    environment:
      ETCD_ENDPOINTS: ${etcd.url}
      NATS_SERVER: nats://${nats.address}

  # A worker's own port is its system port, which has its metrics.
  server:
    worker: true
    after: [etcd, nats]
    health-path: ""
    key-flag: ""
    key-variable: ""
    open-routes: ""
    environment:
      ETCD_ENDPOINTS: ${etcd.url}
      NATS_SERVER: nats://${nats.address}
      DYN_SYSTEM_PORT: ${server.port}

service:
  process: frontend
  health-path: /health
  # Only this page of the front end's has Dynamo's version.
  describe-path: /openapi.json
  version-key: info/version
  applies-templates: false
  metrics: {path: /metrics}
