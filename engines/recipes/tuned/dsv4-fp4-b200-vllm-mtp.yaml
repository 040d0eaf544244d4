# The settings that InferenceX measured with in August 2026, on vLLM 0.25.0.

framework: vllm
for:
  {model-prefix: dsv4, precision: fp4, hardware: b200, spec-decoding: mtp, multinode: false,
   scenario: fixed-seq-len}
source:
  script: benchmarks/single_node/fixed_seq_len/dsv4_fp4_b200_vllm_mtp.sh
  date: 2026-07-12
  sha256: bad822b7b26908bd965774208c180bead823f75622cd28e595376e278f51dd28

variables: {kv-cache-dtype: fp8, draft-tokens: 2}
environment: {VLLM_ENGINE_READY_TIMEOUT_S: 3600}
flags:
  --tokenizer-mode: deepseek_v4
  --tool-call-parser: deepseek_v4
  --reasoning-parser: deepseek_v4
  --enable-auto-tool-choice: true
  --attention_config.use_fp4_indexer_cache=: "True"
  --block-size: 256
  --compilation-config: '{"cudagraph_mode":"FULL_AND_PIECEWISE","custom_ops":["all"]}'
  --max-cudagraph-capture-size: 2048
  --max-model-len: ${total-length + 256}
  --max-num-batched-tokens: ${2 * isl}
  --max-num-seqs: false
  --enable-prompt-tokens-details: false
load: {use-chat-template: true, dsv4: true}
overrides:
  # Only the checkpoints that these settings were published for may run their own code.
  # Anybody can open a pull request there, so the entry must name no revision.
  - when:
      model: deepseek-ai/DeepSeek-V4-Pro
      pins-revision: false
    variables: {trust-remote-code: true}
  - when: dp-attn
    flags:
      --gpu-memory-utilization: 0.9
      --moe-backend: deep_gemm_mega_moe
      --prefill-schedule-interval: 4
