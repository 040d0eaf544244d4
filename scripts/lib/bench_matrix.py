"""The CPU time and memory of expanding a matrix, at its own size and at ten times that."""

import json
import re
import resource
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

REPETITIONS = 21
COPIES = 10
MAX_CPU_SECONDS = 0.15
MAX_MEGABYTES = 40
MAX_GROWTH = 1.15 * COPIES  # Linear, give or take the noise of a shared machine.


@dataclass
class Cost:
    rows: int
    cpu_seconds: list[float]
    megabytes: float

    @property
    def median_seconds(self) -> float:
        return statistics.median(self.cpu_seconds)


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(program: str, masters: list[Path], runners: Path) -> Cost:
    command = [program, "matrix", "full-sweep", "--runner-config", str(runners), "--config-files"]
    command += map(str, masters)
    # A direct child's peak memory would start from this interpreter's own.
    first = subprocess.run(["time", "-f", "%M", *command], capture_output=True, check=False)
    if first.returncode != 0:
        sys.exit(first.stderr.decode())
    seconds = []
    for _ in range(REPETITIONS):
        before = children_cpu_seconds()
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
        seconds.append(children_cpu_seconds() - before)
    kibibytes = int(first.stderr.split()[-1])
    return Cost(len(json.loads(first.stdout)), seconds, kibibytes * 1024 / 1e6)


def multiplied(masters: list[Path], folder: Path) -> list[Path]:
    """Each copy has keys and models of its own, so that the eval groups multiply too."""
    for master in masters:
        text = master.read_text()
        copies = [
            re.sub(r"(?m)^(  model: *\"?|(?=\w))", rf"\g<1>copy{number}-", text)
            for number in range(COPIES)
        ]
        (folder / master.name).write_text("\n".join(copies))
    return [folder / master.name for master in masters]


def main(program: str, folder: Path) -> int:
    masters = sorted(folder.glob("*-master.yaml"))
    plain = measure(program, masters, folder / "runners.yaml")
    with tempfile.TemporaryDirectory() as scratch:
        large = measure(program, multiplied(masters, Path(scratch)), folder / "runners.yaml")
    for cost in (plain, large):
        print(
            f"{cost.rows:6} rows: {cost.median_seconds:.3f} CPU-seconds "
            f"({min(cost.cpu_seconds):.3f} to {max(cost.cpu_seconds):.3f}), {cost.megabytes:.1f} MB"
        )
    time_growth = large.median_seconds / plain.median_seconds
    memory_growth = large.megabytes / plain.megabytes
    print(f"growth: {time_growth:.1f} times the time, {memory_growth:.1f} times the memory")
    met = (
        plain.median_seconds <= MAX_CPU_SECONDS
        and plain.megabytes <= MAX_MEGABYTES
        and max(time_growth, memory_growth) <= MAX_GROWTH
    )
    print("targets met" if met else "a target is missed")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
