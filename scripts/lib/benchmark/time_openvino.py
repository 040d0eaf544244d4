"""Usage: time_openvino.py GGUF SETTINGS THREADS PROMPT_TOKENS DECODE_STEPS WARMUP_TOKENS

Prints the speeds of one request. It is a program of its own, so that its threads end with it.
"""

import json
import sys

import numpy as np
import openvino
import openvino_genai


def main() -> None:
    model, settings = sys.argv[1], json.loads(sys.argv[2])
    threads, prompt_tokens, steps, warmup_tokens = map(int, sys.argv[3:])
    if settings["ATTENTION_BACKEND"] == "PA":
        # Otherwise the warm-up's prompt could be reused.
        del settings["ATTENTION_BACKEND"]
        settings["scheduler_config"] = openvino_genai.SchedulerConfig()
        settings["scheduler_config"].enable_prefix_caching = False
    pipeline = openvino_genai.LLMPipeline(model, "CPU", INFERENCE_NUM_THREADS=threads, **settings)
    random = np.random.default_rng(0)
    for length, outputs in [(warmup_tokens, 2), (prompt_tokens, steps + 1)]:
        prompt = openvino.Tensor(random.integers(8000, size=(1, length)))
        metrics = pipeline.generate(prompt, max_new_tokens=outputs, ignore_eos=True).perf_metrics
    speeds = {"prefill": 1000 * prompt_tokens / metrics.get_ttft().mean}
    print(json.dumps(speeds | {"decode": 1000 / metrics.get_tpot().mean}))


if __name__ == "__main__":
    main()
