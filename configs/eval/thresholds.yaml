# The least score that passes, by task. `models` is keyed by an entry's model-prefix. The figures
# are those of InferenceX's gate in August 2026.

default: { gsm8k: 0.90 }

models:
  dsr1: { gsm8k: 0.91 }
  dsv4: { gsm8k: 0.91 }
  glm5: { gsm8k: 0.94 }
  glm5.1: { gsm8k: 0.93 }
  gptoss: { gsm8k: 0.91 }
  kimik2.5: { gsm8k: 0.90 }
  minimaxm2.5: { gsm8k: 0.92 }
  qwen3.5: { gsm8k: 0.94 }
