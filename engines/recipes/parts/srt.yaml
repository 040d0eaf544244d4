# What all workers get in a launch from an srt-slurm recipe. That recipe fills in the inputs, and adds
# its own options and variables after those here.

inputs:
  srt-revision: v1.0.50
  request-plane: tcp
  served-name: ""
  setup-script: ""
  head-node: 0
  head-host: ""
  gpu-type: ""
  node-gpus: 8
  # These differ from process to process.
  node-id: 0
  gpu-indices: ""
  process-gpus: 1
  worker-gpus: 1
  kv-events: ""

processes:
  server:
    worker: true
    variables:
      is-submission: ${srt-revision == 'sa-submission-q2-2026'}
      picks-gpus: false
      is-mpi-job: false
    environment:
      HEAD_NODE_IP: ${head-host}
      # Dynamo's part replaces these three. Nothing reads them behind another front end.
      ETCD_ENDPOINTS: http://${head-host}:2379
      NATS_SERVER: nats://${head-host}:4222
      DYN_SYSTEM_PORT: ${server.port}
    overrides:
      - when: not is-mpi-job
        environment: {DYN_REQUEST_PLANE: "${request-plane}"}
      - when: not is-submission
        environment:
          DYN_SKIP_SGLANG_LOG_FORMATTING: 1
          DYN_LOG: info,dynamo_runtime::pipeline::network::ingress::push_handler=warn
      # The runner turns these indices into its own names for the same GPUs.
      - when: process-gpus < node-gpus and not picks-gpus
        environment: {CUDA_VISIBLE_DEVICES: "${gpu-indices}"}
      - when: setup-script != ''
        setup: [[bash, "${srt-configs}/${setup-script}"]]
