"""The orchestrator's cost over a long sweep of the real engine on a tiny model."""

import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

INPUT_LENGTHS = range(20, 60)
TOTAL_LENGTH = 64  # The same for all, so that all can share a server.
CONCURRENCIES = range(1, 51)
POINTS = len(INPUT_LENGTHS) * len(CONCURRENCIES)
CHECKPOINTS = (POINTS // 10, POINTS // 2, POINTS - 10)
MAX_SECONDS_PER_POINT = 0.2
MAX_GROWTH_MEGABYTES = 2


@dataclass(frozen=True)
class Footprint:
    megabytes: float
    open_files: int


def config_for(model: str) -> str:
    space = [{"tp": 1, "conc-list": list(CONCURRENCIES)}]
    entry = {
        "model": model,
        "model-prefix": "tiny",
        "precision": "bf16",
        "framework": "builtin",
        "runner": "cpu",
        "multinode": False,
        "seq-len-configs": [
            {"isl": length, "osl": TOTAL_LENGTH - length, "search-space": space}
            for length in INPUT_LENGTHS
        ],
    }
    return json.dumps({"tiny": entry}, indent=1)


def footprint_of(process: int) -> Footprint:
    folder = Path("/proc") / str(process)
    resident = re.findall(r"VmRSS:\s*(\d+)", (folder / "status").read_text())
    return Footprint(int(resident[0]) * 1024 / 1e6, len(list((folder / "fd").iterdir())))


def worker_of(sweep: int) -> int:
    """The sweep's only child."""
    lists = Path(f"/proc/{sweep}/task").glob("*/children")
    return int("".join(children.read_text() for children in lists))


def follow(sweep: subprocess.Popen[str], has_one_worker: bool) -> dict[str, list[Footprint]]:
    """Each process's footprint as the checkpoints end."""
    footprints: dict[str, list[Footprint]] = {}
    last_line = ""
    for last_line in sweep.stderr or []:
        ended = re.match(r"\[(\d+)/\d+\].*tok/s", last_line)
        if ended and int(ended[1]) in CHECKPOINTS:
            footprints.setdefault("orchestrator", []).append(footprint_of(sweep.pid))
            if has_one_worker:
                footprints.setdefault("worker", []).append(footprint_of(worker_of(sweep.pid)))
    if sweep.wait() != 0 or len(footprints.get("orchestrator", [])) != len(CHECKPOINTS):
        sys.exit(f"the sweep did not go as planned: {last_line}")
    return footprints


def measure(program: str, model: str, shares_server: bool) -> bool:
    """Returns whether the targets are met."""
    command = [program, "run", "--config-files", "sweep.yaml", "--out", "out"]
    command += ["--num-prompts", "1x", "--num-warmups", "0"]
    command += [] if shares_server else ["--fresh-server"]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "sweep.yaml").write_text(config_for(model))
        start = time.monotonic()
        with subprocess.Popen(
            command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        ) as sweep:
            footprints = follow(sweep, shares_server)
        seconds = time.monotonic() - start
        loads = [json.loads(raw.read_text())["duration"] for raw in folder.glob("out/*/raw.json")]

    overhead = (seconds - sum(loads)) / POINTS
    print("One shared server:" if shares_server else "A fresh server for each point:")
    print(f"  {len(loads)} points in {seconds:.1f} s, {sum(loads):.1f} s of it under load")
    print(f"  {overhead * 1000:.1f} ms of overhead per point")
    met = len(loads) == POINTS and overhead < MAX_SECONDS_PER_POINT
    for name, samples in footprints.items():
        sizes = ", ".join(f"{sample.megabytes:.1f}" for sample in samples)
        files = ", ".join(str(sample.open_files) for sample in samples)
        print(f"  {name} at points {CHECKPOINTS}: {sizes} MB; {files} open files")
        met = met and samples[-1].megabytes - samples[0].megabytes < MAX_GROWTH_MEGABYTES
    return met


def main(program: str, model: str) -> int:
    outcomes = [measure(program, model, shares_server) for shares_server in (True, False)]
    print("targets met" if all(outcomes) else "a target is missed")
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2]))
