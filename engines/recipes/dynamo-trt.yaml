checked-against: the source of Dynamo 1.4.2
other-names: [dynamo-trtllm]
include: [trt, parts/dynamo-entry]

processes:
  router: {when: false}
  server:
    mpi: true
    command: [trtllm-llmapi-launch, python3, -m, dynamo.trtllm]
    help: [python3, -m, dynamo.trtllm, --help]
    # It has other names for all of trtllm-serve's flags.
    flags:
      --host=: false
      --port=: false
      --served_model_name=: false
      --trust_remote_code: false
      --backend=: false
      --tp_size=: false
      --ep_size=: false
      --pp_size=: false
      --max_seq_len=: false
      --max_batch_size=: false
      --max_num_tokens=: false
      --extra_llm_api_options=: false
      --model-path: ${model-path}
      --served-model-name: ${model}
      --tensor-parallel-size: ${tp}
      --pipeline-parallel-size: ${pp}
      --expert-parallel-size: ${ep}
      --max-seq-len: ${if(agentic, '', text(total-length + 256))}
      --max-batch-size: ${batch}
      --max-num-tokens: ${max(8192, if(agentic, round-up(2 * (drafts + 1) * batch, 64), step-tokens))}
      --extra-engine-args: ${folder}/${process}.options.yaml
      # It has no metrics without this.
      --publish-events-and-metrics: true
    environment:
      # Workers on one node must not share this piece of memory.
      TRTLLM_EPLB_SHM_NAME: moe_shared_${server.port}
    overrides:
      - when: trust-remote-code
        yaml: {options.yaml: {trust_remote_code: true}}
