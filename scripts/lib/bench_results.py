"""The time and memory of importing made-up aggregate rows, and of comparing runs among them."""

import json
import random
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

POINTS = 2000
ROWS = 100_000
TRIALS = 5
MAX_INGEST_SECONDS = 10
MAX_COMPARE_SECONDS = 1
MAX_MEGABYTES = 300
STATISTICS = ("mean", "median", "std", "p90", "p99", "p99.9")


def row_of(point: int, noise: random.Random) -> dict[str, object]:
    """With the keys of InferenceX's August rows."""
    row: dict[str, object] = {
        "hw": ("h100", "h200", "b200", "mi300x", "mi355x")[point % 5],
        "conc": 1 + point // 5,
        "image": "example/engine:v1",
        "model": "deepseek-ai/DeepSeek-R1-0528",
        "infmax_model_prefix": "dsr1",
        "framework": "sglang",
        "precision": "fp8",
        "spec_decoding": "none",
        "disagg": False,
        "recipe_fingerprint": "",
        "isl": 1024,
        "osl": 1024,
        "is_multinode": False,
        "tp": 8,
        "pp": 1,
        "dcp_size": 1,
        "pcp_size": 1,
        "ep": 1,
        "dp_attention": "false",
    }
    typical = {"tput_per_gpu": 20.0, "output_tput_per_gpu": 10.0, "input_tput_per_gpu": 10.0}
    for metric, value in {"ttft": 0.3, "tpot": 0.02, "intvty": 50, "itl": 0.02, "e2el": 20}.items():
        typical |= {f"{statistic}_{metric}": value for statistic in STATISTICS}
    return row | {key: value * noise.gauss(1, 0.02) for key, value in typical.items()}


def write_rows(path: Path, count: int, noise: random.Random, points: int = POINTS) -> str:
    path.write_text(json.dumps([row_of(row % points, noise) for row in range(count)], indent=2))
    return str(path)


@dataclass
class Bench:
    program: str
    folder: Path
    met: bool = True

    def run(self, *arguments: str) -> tuple[float, float]:
        """Seconds and megabytes."""
        command = ["time", "-f", "%e %M", self.program, *arguments]
        done = subprocess.run(
            command, cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False
        )
        if done.returncode != 0:
            sys.exit(done.stderr.decode())
        seconds, kibibytes = done.stderr.split()[-2:]
        return float(seconds), int(kibibytes) * 1024 / 1e6

    def measure(self, title: str, most_seconds: float, *arguments: str) -> None:
        costs = []
        for _ in range(TRIALS):
            if arguments[0] == "ingest":
                (self.folder / "infersweep.db").unlink(missing_ok=True)
            costs.append(self.run(*arguments))
        seconds = sorted(cost[0] for cost in costs)
        median = statistics.median(seconds)
        megabytes = max(cost[1] for cost in costs)
        print(f"{title}: {median:.2f} s ({seconds[0]} to {seconds[-1]}), {megabytes:.0f} MB")
        self.met = self.met and median < most_seconds and megabytes <= MAX_MEGABYTES

    def measure_compare(self, title: str, base: str, head: str) -> None:
        for form in ("table", "json"):
            arguments = ("compare", base, head, "--format", form)
            self.measure(f"compare, {title}, as {form}", MAX_COMPARE_SECONDS, *arguments)


def main(program: str) -> int:
    noise = random.Random(0)
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(program, Path(scratch))
        file = bench.folder / "rows.json"
        for points in (ROWS, POINTS):
            title = f"ingest, {ROWS} rows of {points} points"
            rows = write_rows(file, ROWS, noise, points)
            bench.measure(title, MAX_INGEST_SECONDS, "ingest", rows, "--name", "large")

        for repeats in (1, 5):
            names = (f"base-{repeats}", f"head-{repeats}")
            for name in names:
                bench.run("ingest", write_rows(file, repeats * POINTS, noise), "--name", name)
            bench.measure_compare(f"two runs with {repeats} of each point", *names)

        for night in range(ROWS // POINTS):
            rows = write_rows(file, POINTS, noise)
            bench.run("ingest", rows, "--name", f"night-{night}", "--branch", "main")
        bench.measure_compare(f"a run with a branch of {ROWS} rows", "main", "head-1")
    print("targets met" if bench.met else "a target is missed")
    return 0 if bench.met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
