"""How often `compare` takes a busy machine for a change of the real engine."""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

PAIRS = 40
MAX_FALSE_ALARMS = 2
HALVINGS = 3
ALPHA = 0.05
LAYERS = 6

SPIN = "while True: pass"
COPY = "block = bytearray(1 << 27)\nwhile True: bytes(block)"
PULSE = """import time
while True:
    end = time.monotonic() + {0}
    while time.monotonic() < end: pass
    time.sleep(0.02 - {0})"""

# Each load is a list of Python programs that run side by side.
LOADS = {
    "nothing": [],
    "a tenth of a core": [PULSE.format(0.002)],
    "a third of a core": [PULSE.format(0.007)],
    "one core": [SPIN],
    "memory": [COPY],
    "two cores": [SPIN] * 2,
    "four processes": [SPIN] * 4,
}


@contextmanager
def running(load: str) -> Iterator[None]:
    processes = [subprocess.Popen([sys.executable, "-c", text]) for text in LOADS[load]]
    try:
        yield
    finally:
        for process in processes:
            process.kill()
            process.wait()


@contextmanager
def changing(seed: int) -> Iterator[None]:
    """Replaces the load with another every few seconds."""
    is_over = threading.Event()

    def change() -> None:
        draws = random.Random(seed)
        while not is_over.is_set():
            with running(draws.choice(list(LOADS))):
                is_over.wait(draws.uniform(0.5, 5))

    thread = threading.Thread(target=change)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


class Trials:
    def __init__(self, program: str, shape: Path, folder: Path) -> None:
        self.program = program
        self.folder = folder
        shutil.copytree(shape, folder / "model")
        config = folder / "model/config.json"
        cut = json.loads(config.read_text()) | {"num_hidden_layers": LAYERS}
        config.write_text(json.dumps(cut))

    def measure(self, name: str, threads: int = 2) -> None:
        entry = {
            "model": "model",
            "model-prefix": "cut",
            "weights": "synthetic",
            "precision": "int8",
            "framework": "builtin",
            "runner": "cpu",
            "multinode": False,
            "overrides": [{"flags": {"--threads": threads}}],
            "seq-len-configs": [
                {"isl": 128, "osl": 16, "search-space": [{"tp": 1, "conc-list": [2]}]}
            ],
        }
        (self.folder / "sweep.yaml").write_text(json.dumps({"cut": entry}))
        self.call("run", "--config-files", "sweep.yaml", "--repeat", "3", "--name", name)

    def compare(self, base: str, head: str) -> dict[str, Any]:
        point: dict[str, Any] = json.loads(self.call("compare", base, head, "--format", "json"))[0]
        change = point["metrics"]["tput_per_gpu"]["delta_percent"]
        print(f"{base} against {head}: {change:+.1f}%, {point['verdict']}", flush=True)
        return point

    def call(self, *arguments: str) -> str:
        done = subprocess.run(
            [self.program, *arguments], cwd=self.folder, capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            sys.exit(done.stderr)
        return done.stdout


def compare_identical(trials: Trials, pair: int) -> dict[str, Any]:
    """Every other pair has a load that lasts for a whole run, which repeats cannot reveal."""
    if pair % 2 == 0:
        names = []
        for load in random.Random(pair).sample(list(LOADS), 2):
            names.append(f"{pair}-{load.replace(' ', '-')}")
            with running(load):
                trials.measure(names[-1])
    else:
        names = [f"{pair}-changing-{side}" for side in ("base", "head")]
        with changing(pair):
            for name in names:
                trials.measure(name)
    return trials.compare(*names)


def compare_halving(trials: Trials, number: int) -> dict[str, Any]:
    base, head = f"{number}-two-threads", f"{number}-one-thread"
    trials.measure(base)
    trials.measure(head, threads=1)
    return trials.compare(base, head)


def main(program: str, shape: str) -> int:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    with tempfile.TemporaryDirectory() as scratch:
        trials = Trials(program, Path(shape), Path(scratch))
        identical = [compare_identical(trials, pair) for pair in range(PAIRS)]
        halved = [compare_halving(trials, number) for number in range(HALVINGS)]

    verdicts = Counter(point["verdict"] for point in identical)
    significant = sum(
        any(metric.get("p_value", 1) <= ALPHA for metric in point["metrics"].values())
        for point in identical
    )
    caught = sum(point["verdict"] == "regressed" for point in halved)
    print(f"Identical runs: {dict(verdicts)}; the t-test alone finds a change in {significant}")
    print(f"Half the threads: {caught} of {HALVINGS} regressed")
    met = verdicts["regressed"] + verdicts["improved"] <= MAX_FALSE_ALARMS and caught == HALVINGS
    print("targets met" if met else "a target is missed")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], sys.argv[2]))
