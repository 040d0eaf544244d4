# The main flags of InferenceX's launcher for these rows, which were read from its source, since it
# cannot be imported. It also sets variables of its own cluster's fabric, which belong in a site file.

framework: sglang
for:
  {model-prefix: dsr1, hardware: mi355x, disagg: true,
   scenario: fixed-seq-len}
source:
  script: benchmarks/multi_node/amd_utils/models.yaml
  date: 2026-08-20
  sha256: 4b4dba30612c9f67dafc8890f5fd49c0b4dbb95836c43fa211b4b1c175b91b2e

variables: {kv-cache-dtype: fp8}
flags:
  --attention-backend: aiter
  --watchdog-timeout: 3600
  --max-running-requests: ${max(128, conc-ceiling)}
overrides:
  # Only the checkpoints that these settings were published for may run their own code.
  # Anybody can open a pull request there, so the entry must name no revision.
  - when:
      model: [deepseek-ai/DeepSeek-R1-0528, amd/DeepSeek-R1-0528-MXFP4*]
      pins-revision: false
    variables: {trust-remote-code: true}
  - when: {role: prefill}
    flags:
      --mem-fraction-static: 0.8
      --chunked-prefill-size: ${if(dp-attn, 8192 * tp, 16384)}
      --max-running-requests: ${if(dp-attn, 24, 128)}
  - when: {role: decode}
    flags:
      --mem-fraction-static: 0.85
      --max-running-requests: ${if(dp-attn, 160 * tp, if(ep > 1, 256, 128))}
  - when: dp-attn
    flags: {--moe-dense-tp-size: 1, --enable-dp-lm-head: true}
  - when: ep > 1
    flags: {--moe-a2a-backend: mori, --deepep-mode: normal}
  - when: {spec-decoding: mtp}
    load: {use-chat-template: true}
