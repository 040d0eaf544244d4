# With MTP on B200, these are the settings that InferenceX measured with in April 2026. Those for
# B300 and those without MTP follow its scripts too, but no record of their launches confirms them.

framework: trt
for:
  {model-prefix: dsr1, precision: fp4, hardware: [b200, b300], multinode: false,
   scenario: fixed-seq-len}

variables:
  kv-cache-dtype: fp8
  draft-tokens: ${if(dp-attn, 1, 3)}
  batch: ${if(dp-attn, max(1, conc / 4), conc)}
flags:
  # The versions of these images have no such flag.
  --served_model_name=: false
  --max_num_tokens=: ${step-tokens}
yaml:
  options.yaml:
    cuda_graph_config: {enable_padding: true, max_batch_size: "${batch}"}
    kv_cache_config: {free_gpu_memory_fraction: 0.8}
    moe_config: {backend: "${if(dp-attn, 'CUTLASS', 'TRTLLM')}"}
    print_iter_log: true
    stream_interval: 10
    return_perf_metrics: null
    enable_iter_perf_stats: null
overrides:
  # Only the checkpoints that these settings were published for may run their own code.
  # Anybody can open a pull request there, so the entry must name no revision.
  - when:
      model: [nvidia/DeepSeek-R1-0528-FP4-V2, nvidia/DeepSeek-R1-0528-NVFP4-v2]
      pins-revision: false
    variables: {trust-remote-code: true}
  - when: dp-attn
    yaml:
      options.yaml:
        attention_dp_config: {enable_balance: true, batching_wait_iters: 0, timeout_iters: 60}
  - when: {spec-decoding: none}
    variables: {batch: "${conc}"}
    flags:
      --max_batch_size=: false
      --max_seq_len=: ${max(8192, total-length + 256)}
      --max_num_tokens=: ${max(8192, step-tokens)}
    yaml: {options.yaml: {cuda_graph_config: {max_batch_size: 512}}}
  - when: {spec-decoding: mtp}
    load: {use-chat-template: true}
  - when: >-
      spec-decoding == 'mtp' and lengths == '1k1k'
      and (conc in [32, 64] or (conc == 128 and not dp-attn))
    yaml:
      options.yaml:
        torch_compile_config:
          enable_piecewise_cuda_graph: true
          capture_num_tokens: ${distinct(doublings(1, 128) + range(256, step-tokens, 256) + [step-tokens])}
