# Says which of these folders has the shape of a config's model. The last part of `model` is compared
# with the names, in any case and after its endings are taken off. If none is equal, `model-prefix`
# is compared with the prefixes.

# Words after a '-' that leave the shape as it is.
name-endings: [
  bf16, fp8, fp4, mxfp8, mxfp4, nvfp4, int8, int4, awq, gptq, w, a, kv, dynamic,
  base, instruct, thinking, preview, v2, "0528", "2507",
]

models:
  smollm2-135m:      { names: [SmolLM2-135M] }
  llama-3.1-8b:      { names: [Llama-3.1-8B, Meta-Llama-3.1-8B], prefixes: [llama8b] }
  qwen3-0.6b:        { names: [Qwen3-0.6B] }
  qwen3-30b-a3b:     { names: [Qwen3-30B-A3B] }
  qwen3-235b-a22b:   { names: [Qwen3-235B-A22B] }
  qwen3.6-35b-a3b:   { names: [Qwen3.6-35B-A3B] }
  qwen3.5-397b-a17b: { names: [Qwen3.5-397B-A17B], prefixes: [qwen3.5] }
  deepseek-r1:       { names: [DeepSeek-R1], prefixes: [dsr1] }
  glm-5:             { names: [GLM-5, GLM-5.1], prefixes: [glm5, glm5.1] }
  glm-5.2:           { names: [GLM-5.2], prefixes: [glm5.2] }
  deepseek-v3.2:     { names: [DeepSeek-V3.2] }
  deepseek-v4-flash: { names: [DeepSeek-V4-Flash] }
  deepseek-v4-pro:   { names: [DeepSeek-V4-Pro], prefixes: [dsv4] }
  kimi-k2:           { names: [Kimi-K2] }
  kimi-k2.5:         { names: [Kimi-K2.5, Kimi-K2.6], prefixes: [kimik2.5, kimik2.6] }
  kimi-k3:           { names: [Kimi-K3], prefixes: [kimik3] }
  minimax-m3:        { names: [MiniMax-M3], prefixes: [minimaxm3] }
  qwen2.5-7b:        { names: [Qwen2.5-7B] }
  qwen3.5-27b:       { names: [Qwen3.5-27B] }
  mistral-7b-v0.3:   { names: [Mistral-7B-v0.3, Mistral-7B-Instruct-v0.3] }
  mixtral-8x7b:      { names: [Mixtral-8x7B-v0.1, Mixtral-8x7B-Instruct-v0.1] }
  gemma-3-27b:       { names: [gemma-3-27b-it, gemma-3-27b-pt] }
  phi-3-mini-4k:     { names: [Phi-3-mini-4k] }
  gpt-oss-20b:       { names: [gpt-oss-20b] }
  gpt-oss-120b:      { names: [gpt-oss-120b], prefixes: [gptoss, gptoss120b] }
