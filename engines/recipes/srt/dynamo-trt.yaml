checked-against: srt-slurm v1.0.50
include: [parts/trt-metrics, parts/srt-dynamo]

inputs:
  publishes-events: false

processes:
  server:
    mpi: true
    command: ["${binding}", trtllm-llmapi-launch, python3, -m, dynamo.trtllm]
    variables:
      is-mpi-job: true
      # A Grace machine lists its GPUs' memory as NUMA nodes too, and this keeps the host's own out of them.
      binding: >-
        ${if(disagg and gpu-type in ['gb200', 'gb300'] and srt-revision != 'a98738de',
        ['numactl', '-m', '0,1'], [])}
    flags:
      --model-path: ${model-path}
      --served-model-name: ${served-name}
      --disaggregation-mode: ${if(disagg, role, '')}
      --extra-engine-args: ${folder}/${process}.options.yaml
      --request-plane: ${request-plane}
      --publish-events-and-metrics: ${publishes-events or srt-revision == 'a98738de'}
    environment:
      # Workers on one node must not share this piece of memory.
      TRTLLM_EPLB_SHM_NAME: moe_shared_${server.port}
