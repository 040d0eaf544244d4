"""What ranks and a KV hand-over cost the built-in engine, as a sweep measures them."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

LEAST_SHARE = 0.8
REPETITIONS = 3
CONCURRENCIES = [1, 8]

Row = dict[str, Any]


def entry(model: Path, lengths: tuple[int, int], space: list[Row], **fields: object) -> Row:
    return {
        "model": str(model),
        "weights": "synthetic",
        "precision": "int8",
        "framework": "builtin",
        "runner": "cpu",
        "seq-len-configs": [{"isl": lengths[0], "osl": lengths[1], "search-space": space}],
        "model-prefix": model.name,
        **fields,
    }


def sweep(program: str, config: Row, *options: str) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "config.yaml").write_text(json.dumps({"bench": config}))
        command = [program, "run", "--config-files", "config.yaml", *options]
        subprocess.run(command, cwd=folder, stdout=subprocess.DEVNULL, check=True)
        listing = subprocess.check_output([program, "results", "--format", "json"], cwd=folder)
    rows: list[Row] = json.loads(listing)
    return rows


def describe(speeds: list[float]) -> str:
    return f"{statistics.median(speeds):.1f} ({min(speeds):.1f} to {max(speeds):.1f})"


def compare_ranks(program: str, models: Path) -> bool:
    config = entry(
        models / "qwen3-0.6b",
        (128, 64),
        [{"tp": ranks, "conc-list": CONCURRENCIES} for ranks in (1, 2)],
        multinode=False,
        overrides=[{"flags": {"--threads": "${2 / tp}"}}],
    )
    options = ["--repeat", str(REPETITIONS), "--num-prompts", "2x", "--num-warmups", "1"]
    rows = sweep(program, config, *options)
    holds = True
    for concurrency in CONCURRENCIES:
        one, two = (
            [
                row["output_tput_per_gpu"] * ranks
                for row in rows
                if (row["tp"], row["conc"]) == (ranks, concurrency)
            ]
            for ranks in (1, 2)
        )
        share = statistics.median(two) / statistics.median(one)
        holds &= share >= LEAST_SHARE
        print(
            f"concurrency {concurrency}: one rank {describe(one)} output tok/s, "
            f"two ranks {describe(two)}, {share:.0%}",
            flush=True,
        )
    return holds


def measure_handover(program: str, models: Path) -> None:
    worker = {"num-worker": 1, "tp": 1, "ep": 1, "dp-attn": False}
    config = entry(
        models / "smollm2-135m",
        (8192, 4),
        [{"conc-list": [1], "prefill": worker, "decode": worker}],
        multinode=True,
        disagg=True,
        load={"random-range-ratio": 1},
    )
    config["allow-long-context"] = True
    (row,) = sweep(program, config, "--num-prompts", "2", "--num-warmups", "0")
    seconds, ttft = row["engine_handover_s"], row["mean_ttft"]
    print(
        f"hand-over at 8k: {seconds * 1000:.1f} ms of a TTFT of {ttft:.1f} s, {seconds / ttft:.2%}"
    )


def main() -> int:
    program, models = sys.argv[1], Path(sys.argv[2])
    holds = compare_ranks(program, models)
    measure_handover(program, models)
    return 0 if holds else 1


if __name__ == "__main__":
    sys.exit(main())
