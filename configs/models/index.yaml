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
  gpt-oss-20b:       { names: [gpt-oss-20b] }
  gpt-oss-120b:      { names: [gpt-oss-120b], prefixes: [gptoss, gptoss120b] }
