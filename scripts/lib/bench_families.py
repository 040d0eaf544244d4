"""Batch-1 decode of each family, cut to two layers, at most 32 experts and a small vocabulary."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

FORMATS = ["bf16", "fp8", "nvfp4", "mxfp4"]

# Each model has the least share of the measured bandwidth for each format, counting only the
# experts that a token takes.
LOW_TARGETS = dict(zip(FORMATS, [0.5, 0.5, 0.35, 0.35], strict=True))
HIGH_TARGETS = dict.fromkeys(FORMATS, 0.6)
TARGETS = {
    "qwen3-235b-a22b": LOW_TARGETS,
    "qwen3.5-397b-a17b": LOW_TARGETS,
    "deepseek-r1": LOW_TARGETS,
    "glm-5": LOW_TARGETS,
    "gpt-oss-120b": LOW_TARGETS,
    "deepseek-v4-pro": HIGH_TARGETS,
    "minimax-m3": HIGH_TARGETS,
    "glm-5.2": HIGH_TARGETS,
    "kimi-k2": HIGH_TARGETS | {"int4": 0.6},
    "kimi-k3": HIGH_TARGETS,
    "deepseek-v3.2": HIGH_TARGETS,
    "mixtral-8x7b": HIGH_TARGETS,
}

# Both layers have experts, and where a family has two kinds of mixer there is one of each.
CUTS = {
    "num_hidden_layers": 2,
    "vocab_size": 8192,
    "first_k_dense_replace": 0,
    "full_attention_interval": 2,
    "compress_ratios": [128, 4],
    "num_hash_layers": 1,
    "index_skip_topk_offset": 1,
    "moe_layer_freq": [1, 1],
    "sparse_attention_freq": [0, 1],
    "kda_layers": [1],
    "full_attn_layers": [2],
}
EXPERT_COUNTS = ["num_experts", "num_local_experts", "n_routed_experts"]
MOST_EXPERTS = 32
WORKLOAD = ["--input-len", "16", "--output-len", "24", "--repetitions", "9"]


def cut(config: dict[str, Any]) -> dict[str, Any]:
    text_config = config.get("text_config", config)
    smaller: dict[str, Any] = {
        key: cut(value) if isinstance(value, dict) else CUTS.get(key, value)
        for key, value in text_config.items()
    }
    return smaller | {
        key: min(smaller[key], MOST_EXPERTS) for key in EXPERT_COUNTS if key in smaller
    }


def bench(engine: Path, folder: Path, weights: str, options: list[str]) -> dict[str, Any]:
    precision = ["--precision", weights]
    if weights.endswith("fp4"):
        precision = ["--precision", "fp4", "--fp4-format", weights]
    command = [str(engine), "bench", "--model", str(folder), "--load-format", "dummy"]
    command += [*precision, *WORKLOAD, "--format", "json", *options]
    finished = subprocess.run(command, capture_output=True, text=True, check=False)
    if finished.returncode != 0:
        sys.exit(finished.stderr)
    result: dict[str, Any] = json.loads(finished.stdout)
    return result


def fault_in(share: float, target: float) -> str:
    # A probe that reads more slowly than the model does flatters every row.
    if share > 1:
        return "ABOVE THE MEASURED LIMIT"
    return "MISSED" if share < target else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--engine", type=Path, required=True)
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--only", default="")
    parser.add_argument("options", nargs="*", help="for the engine's bench")
    arguments = parser.parse_args()

    rows = [(model, weights) for model in TARGETS for weights in TARGETS[model]]
    rows = [row for row in rows if arguments.only in " ".join(row)]
    if not rows:
        parser.error(f"no row holds '{arguments.only}'")
    print("Model (synthetic)   Weights  Decode tok/s  Read GB/s  Share")
    failed = False
    for model, weights in rows:
        config = json.loads((arguments.models / model / "config.json").read_text())
        with tempfile.TemporaryDirectory() as folder:
            (Path(folder) / "config.json").write_text(json.dumps(cut(config)))
            result = bench(arguments.engine, Path(folder), weights, arguments.options)
        share = result["decode_bandwidth_share"]
        fault = fault_in(share, TARGETS[model][weights]) if result["device"] == "cpu" else ""
        failed |= bool(fault)
        print(
            f"{model:<20}{weights:<7}{result['decode_tok_s']:>14.1f}"
            f"{result['measured_read_gb_s']:>11.1f}{share:>7.0%}  {fault}".rstrip(),
            flush=True,
        )
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
