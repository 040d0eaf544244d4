# The settings that InferenceX measured with in August 2026, on SGLang 0.5.16.

framework: sglang
for:
  {model-prefix: dsr1, precision: fp4, hardware: b200, spec-decoding: none, multinode: false,
   scenario: fixed-seq-len}
source:
  script: benchmarks/single_node/fixed_seq_len/dsr1_fp4_b200.sh
  date: 2026-06-23
  sha256: 86fa014aba875694a67d5cec3815aa082eb07e1ba700be385622c65218baff22

variables: {kv-cache-dtype: fp8}
environment:
  PYTHONNOUSERSITE: 1
  # The cache stays on, and never hits.
  SGLANG_RADIX_FORCE_MISS: 1
flags:
  --tensor-parallel-size=: ${tp}
  --data-parallel-size=: ${if(dp-attn, tp, 1)}
  --quantization: modelopt_fp4
  --attention-backend: trtllm_mla
  --moe-runner-backend: flashinfer_trtllm
  --enable-flashinfer-allreduce-fusion: true
  --enable-symm-mem: true
  --disable-piecewise-cuda-graph: true
  --mem-fraction-static: 0.85
  --cuda-graph-max-bs: 256
  --max-running-requests: ${max(256, conc)}
  --chunked-prefill-size: 16384
  --scheduler-recv-interval: ${if(conc < 16, 10, 30)}
  --stream-interval: 10
  --context-length: false
  --disable-radix-cache: false
  --enable-metrics: false
  --enable-cache-report: false
where-missing:
  --cuda-graph-max-bs: --cuda-graph-max-bs-decode
  --disable-piecewise-cuda-graph: --cuda-graph-backend-prefill=disabled
  --enable-flashinfer-allreduce-fusion: --flashinfer-allreduce-fusion-backend=auto
overrides:
  # Only the checkpoints that these settings were published for may run their own code.
  # Anybody can open a pull request there, so the entry must name no revision.
  - when:
      model: [nvidia/DeepSeek-R1-0528-FP4-V2, nvidia/DeepSeek-R1-0528-NVFP4-v2]
      pins-revision: false
    variables: {trust-remote-code: true}
  - when: dp-attn
    flags:
      --enable-dp-attention-local-control-broadcast: true
      --enable-dp-lm-head: true
      --enable-prefill-delayer: true
      --schedule-conservativeness: 3.33
      --chunked-prefill-size: 32768
      --scheduler-recv-interval: 1
