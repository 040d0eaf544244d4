# The mean number of tokens that a step of speculation yields, with 1 to 8 draft tokens, for each
# model prefix. An agentic job is forced to the first curve of its model, which is the one that
# InferenceX's launchers use. The other curves are there for an entry's 'acceptance-length'.
#
# SemiAnalysis measured these figures on the coding prompts of SPEED-Bench. They come from
# golden_al_distribution/ in InferenceX at commit 843c6254f, which has the Apache-2.0 licence.

dsv4:
  mtp: [1.79, 2.27, 2.49, 2.54, 2.55, 2.55, 2.54, 2.58]
  mtp-without-thinking: [1.92, 2.61, 2.97, 3.00, 3.10, 3.16, 3.00, 3.11]
  dspark: [1.84, 2.51, 3.01, 3.36, 3.61, 3.77, 3.73, 3.47]

glm5.2:
  mtp: [1.84, 2.50, 2.99, 3.33, 3.61, 3.78, 3.91, 4.06]

kimik2.5:
  eagle3: [1.83, 2.43, 2.88, 3.24, 3.46, 3.62, 3.71, 3.77]
  eagle3-without-thinking: [1.80, 2.33, 2.75, 3.06, 3.25, 3.43, 3.46, 3.51]

kimik3:
  dspark-probabilistic: [1.85, 2.51, 3.00, 3.36, 3.62, 3.75, 3.84, 4.00]
  dspark: [1.84, 2.45, 2.87, 3.22, 3.44, 3.54, 3.78, 3.88]

minimaxm3:
  eagle3-gqa: [1.79, 2.39, 2.78, 3.02, 3.21, 3.30, 3.52, 3.51]
  eagle3-gqa-without-thinking: [1.83, 2.46, 2.97, 3.29, 3.72, 3.76, 3.75, 3.93]
  eagle3: [1.78, 2.38, 2.83, 3.11, 3.35, 3.45, 3.53, 3.74]
  eagle3-without-thinking: [1.84, 2.52, 2.93, 3.41, 3.59, 3.57, 3.85, 4.06]

qwen3.5:
  mtp: [1.93, 2.73, 3.39, 3.97, 4.41, 4.80, 5.04, 5.21]
  mtp-without-thinking: [1.92, 2.70, 3.33, 3.83, 4.20, 4.48, 4.73, 4.71]
