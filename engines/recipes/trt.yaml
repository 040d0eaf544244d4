checked-against: TensorRT-LLM 1.1.0rc6 and 1.3.0rc3, and at commits 4c05a74, 000f4ba and 081a86b
other-names: [trtllm]
include: parts/trt-metrics

supports:
  pcp-size: [1]
  dcp-size: [1]
  spec-decoding: [none, mtp, draft_model]
  router: [none, trtllm-serve]
  kv-p2p-transfer: ["", ucx, nixl]
  kv-offload-backend: [none, native]

settings: {PREFILL_NODES: 0, DECODE_NODES: 0}

processes:
  server:
    worker: true
    role-nodes: ${if(role == 'decode', DECODE_NODES, PREFILL_NODES)}
    # On one node it starts its other ranks itself, which under Slurm it can do only from an MPI job
    # of its own. Across nodes the runner starts a task for each GPU.
    mpi: ${nodes > 1}
    command: ["${if(nodes > 1, ['trtllm-llmapi-launch'], own-mpi-job)}", trtllm-serve, "${model-path}"]
    help: ["${if(nodes > 1, [], own-mpi-job)}", trtllm-serve, serve, --help]
    health-path: /health
    variables:
      own-mpi-job: ${['mpirun', '-n', '1', '--oversubscribe', '--allow-run-as-root']}
      # For each DP rank. Requests are not dealt out evenly, so each has room for twice its share.
      batch: ${if(dp-attn, min(conc-ceiling, 2 * round-up(conc-ceiling, tp) / tp), conc-ceiling)}
      drafts: ${if(spec-decoding == 'none', 0, draft-tokens)}
      # A whole prompt must fit into one step, beside every sequence's token and its drafts.
      step-tokens: ${round-up((drafts + 1) * batch + total-length - osl + 64, 64)}
    flags:
      --host=: ${server.host}
      --port=: ${server.port}
      --revision=: ${revision}
      --served_model_name=: ${if(model-path == model, '', model)}
      --trust_remote_code: ${trust-remote-code == true}
      --backend=: pytorch
      --tp_size=: ${tp}
      --ep_size=: ${ep}
      --max_seq_len=: ${total-length + 256}
      --max_batch_size=: ${batch}
      --max_num_tokens=: ${max(8192, step-tokens)}
      --extra_llm_api_options=: ${folder}/${process}.options.yaml
    where-missing: {--served_model_name: omit}
    yaml:
      options.yaml:
        enable_attention_dp: ${dp-attn}
        kv_cache_config: {enable_block_reuse: false}
        # It has no metrics without these two.
        return_perf_metrics: true
        enable_iter_perf_stats: true
    overrides:
      # Without that flag it loads the newest commit, which is the one that the sweep fills in.
      - when: not pins-revision
        where-missing: {--revision: omit}
      - when: pp > 1
        flags: {--pp_size=: "${pp}"}
      - when: {kv-cache-dtype: fp8}
        yaml: {options.yaml: {kv_cache_config: {dtype: fp8}}}
      - when: {kv-cache-dtype: bf16}
        refuse: TensorRT-LLM takes the KV type from the checkpoint, unless it is to be fp8
      - when: {spec-decoding: mtp}
        yaml:
          options.yaml:
            speculative_config: {decoding_type: MTP, num_nextn_predict_layers: "${drafts}"}
      - when: {spec-decoding: draft_model}
        yaml:
          options.yaml:
            speculative_config:
              decoding_type: DraftTarget
              max_draft_len: ${drafts}
              speculative_model_dir: ${draft-model}
      - when: {spec-decoding: draft_model, draft-model: ""}
        refuse: "'spec-decoding: draft_model' needs a 'draft-model'"
      - when: {weights: synthetic}
        yaml: {options.yaml: {load_format: dummy}}
      - when: profile
        refuse: TensorRT-LLM has no route that starts a profile

      - when: disagg
        yaml:
          options.yaml:
            cache_transceiver_config:
              backend: ${if(kv-p2p-transfer == 'nixl', 'NIXL', 'UCX')}
              max_tokens_in_buffer: ${round-up(total-length, 256)}
      - when: {role: prefill}
        yaml: {options.yaml: {disable_overlap_scheduler: true}}

      # A prompt may be as long as the model's context, so it is prefilled in chunks.
      - when: agentic
        flags:
          --max_seq_len=: false
          --max_num_tokens=: ${max(8192, round-up(2 * (drafts + 1) * batch, 64))}
        yaml:
          options.yaml: {enable_chunked_prefill: true, kv_cache_config: {enable_block_reuse: true}}
      - when: agentic and disagg
        yaml: {options.yaml: {cache_transceiver_config: {max_tokens_in_buffer: null}}}
      # The router learns from these events which worker holds a prefix.
      - when: agentic and role == 'prefill' and prefill-workers > 1
        yaml: {options.yaml: {kv_cache_config: {event_buffer_max_size: 1024}}}
      # It counts only the draft tokens, and not the target's own.
      - when: forces-acceptance
        environment: {TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS: "${accepted-drafts}"}
      # Each rank allocates this many bytes.
      - when: kv-offload-backend == 'native' and role != 'decode'
        yaml: {options.yaml: {kv_cache_config: {host_cache_size: "${kv-offload-bytes}"}}}

  router:
    when: disagg or router != 'none' or prefill-workers > 1
    command: [trtllm-serve, disaggregated]
    help: [trtllm-serve, disaggregated, --help]
    gpus: 0
    starts-last: true
    flags:
      --config_file: ${folder}/router.servers.yaml
      # In seconds. Its own default is shorter than a queue of long prompts.
      --request_timeout: 3600
    yaml:
      servers.yaml:
        hostname: ${router.host}
        port: ${router.port}
        backend: pytorch
        context_servers: {num_instances: "${prefill-workers}", urls: "${prefill.address}"}
        generation_servers: {num_instances: "${decode-workers}", urls: "${decode.address}"}
    overrides:
      - when: not disagg
        refuse: TensorRT-LLM's router works only in front of prefill and decode workers
      - when: agentic and prefill-workers > 1
        yaml: {servers.yaml: {context_servers: {router: {type: kv_cache_aware}}}}

service:
  process: [router, server]
  health-path: /health
  describe-path: /version
