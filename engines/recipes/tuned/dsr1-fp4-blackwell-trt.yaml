# The settings that InferenceX measured with on B200 in April 2026, with MTP and without. It has no
# such script for B300, which gets the same.

framework: trt
for:
  {model-prefix: dsr1, precision: fp4, hardware: [b200, b300], multinode: false,
   scenario: fixed-seq-len}
source:
  script: benchmarks/single_node/dsr1_fp4_b200_trt_mtp.sh
  date: 2026-03-27
  sha256: dc4e23eeffe0c85089a6370c822110a171ff96bd5b3f216080b19298a74464c1
  reads:
    benchmarks/single_node/dsr1_fp4_b200_trt.sh: 033d1ac7c1447eb51e8fd924e9a8554e1a9b29be7593a119b8de397d93fc2e7b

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
    variables: {step-tokens: "${max(8192, round-up(conc + total-length - osl + 64, 64))}"}
    flags:
      --max_batch_size=: false
      --max_seq_len=: ${max(8192, total-length + 256)}
  - when: {spec-decoding: none, lengths: 1k1k, tp: 8, ep: 8}
    yaml:
      options.yaml:
        torch_compile_config:
          enable_piecewise_cuda_graph: true
          capture_num_tokens: ${doublings(1, 128) + range(256, step-tokens, 256)}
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
