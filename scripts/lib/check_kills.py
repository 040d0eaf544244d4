"""Kills sweeps and ingests, and checks what they leave."""

import ctypes
import json
import os
import random
import re
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

KILLS = {"sweep": 60, "worker": 30, "engine": 60, "ingest": 50}
PROCESS_NAMES = {
    "worker": "sweep-worker",
    "engine": "infersweep-engi",
}  # The kernel keeps 15 bytes.
SWEEP_POINTS = 8
INGEST_ROWS = 1000
PATIENCE_SECONDS = 30
PR_SET_CHILD_SUBREAPER = 36

Row = dict[str, Any]


def require(holds: bool, problem: str) -> None:
    if not holds:
        sys.exit(f"error: {problem}")


def descendants(process: int) -> dict[int, str]:
    """Their names by their ids."""
    found: dict[int, str] = {}
    with suppress(OSError):  # Any of them may end meanwhile.
        for listing in Path(f"/proc/{process}/task").glob("*/children"):
            for child in map(int, listing.read_text().split()):
                found[child] = Path(f"/proc/{child}/comm").read_text().strip()
                found |= descendants(child)
    return found


def await_orphans() -> float:
    """Whatever outlives its parent becomes our child. Returns the seconds until the last ends."""
    start = time.monotonic()
    with suppress(ChildProcessError):
        while True:
            if os.waitpid(-1, os.WNOHANG)[0] == 0:
                is_late = time.monotonic() > start + PATIENCE_SECONDS
                require(not is_late, f"processes are left: {descendants(os.getpid())}")
                time.sleep(0.01)
    return time.monotonic() - start


class Trials:
    """Works in the current folder."""

    def __init__(self, program: str, model: str) -> None:
        self.program = program
        self.dice = random.Random(1)
        self.longest_linger = 0.0
        self.finished: dict[str, list[Row]] = {}
        self.tally: Counter[tuple[str, str]] = Counter()
        self.write_config(model)
        self.sweep_seconds = self.time_whole("first", self.sweep_command)
        (row, *_) = self.finished["first"]
        keys = list(row)[: list(row).index("status")]
        rows = [{key: row[key] for key in keys} | {"conc": 1 + n} for n in range(INGEST_ROWS)]
        Path("rows.json").write_text(json.dumps(rows))
        self.ingest_seconds = self.time_whole("imported", self.ingest_command)

    @staticmethod
    def write_config(model: str) -> None:
        """Two launches, since their lengths differ."""
        space = [{"tp": 1, "conc-list": [1, 2, 3, 4]}]
        lengths = [{"isl": length, "osl": 8, "search-space": space} for length in (16, 32)]
        entry = {"model": model, "model-prefix": "tiny", "precision": "bf16", "multinode": False}
        place = {"framework": "builtin", "runner": "cpu", "seq-len-configs": lengths}
        Path("sweep.yaml").write_text(json.dumps({"tiny": entry | place}))

    def sweep_command(self, name: str) -> list[str]:
        return [self.program, "run", "--config-files", "sweep.yaml", "--name", name, "--resume"]

    def ingest_command(self, name: str) -> list[str]:
        return [self.program, "ingest", "rows.json", "--name", name]

    def points(self, name: str) -> list[Row]:
        """The valid ones. A run that is not there yet has none."""
        command = [self.program, "results", "--name", name, "--format", "json"]
        listing = subprocess.run(command, capture_output=True, text=True, check=False)
        require(listing.returncode == 0 or "no run" in listing.stderr, listing.stderr)
        return [row for row in json.loads(listing.stdout or "[]") if row["status"] == "ok"]

    def time_whole(self, name: str, command: Callable[[str], list[str]]) -> float:
        start = time.monotonic()
        ended = subprocess.run(command(name), capture_output=True, text=True, check=False)
        seconds = time.monotonic() - start
        require(ended.returncode == 0, f"{name} did not finish:\n{ended.stderr}")
        await_orphans()
        self.finished[name] = self.points(name)
        return seconds

    def kill(self, victim: str, process: subprocess.Popen[bytes], name: str) -> list[Row] | None:
        """The points that were stored just before, or nothing if the victim had ended."""
        os.kill(process.pid, signal.SIGSTOP)
        # It may have been stopped with a lock that a reader needs, so a copy is read.
        stored = self.points_in_copy(name)
        family = descendants(process.pid)
        ids = [each for each, called in family.items() if called == PROCESS_NAMES.get(victim)]
        if victim not in PROCESS_NAMES and process.poll() is None:
            ids = [process.pid]
        for each in ids:
            with suppress(ProcessLookupError):
                os.kill(each, signal.SIGKILL)
        process.send_signal(signal.SIGCONT)
        return stored if ids else None

    def points_in_copy(self, name: str) -> list[Row]:
        with tempfile.TemporaryDirectory(dir=".") as folder:
            for file in ("infersweep.db", "infersweep.db-wal"):
                with suppress(FileNotFoundError):
                    (Path(folder) / file).write_bytes(Path(file).read_bytes())
            os.chdir(folder)
            points = self.points(name)
            os.chdir("..")
        return points

    def attempt(self, victim: str) -> bool:
        """Whether the kill met a living process."""
        name = f"{victim}-{len(self.finished)}"
        is_ingest = victim == "ingest"
        command = self.ingest_command if is_ingest else self.sweep_command
        whole = INGEST_ROWS if is_ingest else SWEEP_POINTS
        with Path("log").open("wb") as log:
            process = subprocess.Popen(command(name), stdout=subprocess.DEVNULL, stderr=log)
        time.sleep(self.dice.random() * (self.ingest_seconds if is_ingest else self.sweep_seconds))
        before = self.kill(victim, process, name)
        process.wait(PATIENCE_SECONDS)
        self.longest_linger = max(self.longest_linger, await_orphans())

        after = self.points(name)
        announced = len(re.findall(r"^\[\d+/\d+\].*: ok", Path("log").read_text(), re.MULTILINE))
        require(all(row in after for row in before or []), f"{name} lost a stored point")
        require(len(after) >= announced, f"{name} lost a point that it had announced")
        require(not is_ingest or len(after) in (0, whole), f"{name} stored part of its file")

        self.time_whole(name, command)
        require(len(self.finished[name]) == whole, f"{name} was not completed, or has doubles")
        require(all(row in self.finished[name] for row in after), f"{name} redid a point")
        if before is not None:
            state = "none" if not before else "all" if len(before) == whole else "some"
            self.tally[victim, state] += 1
        return before is not None

    def check_database(self) -> None:
        for name, rows in self.finished.items():
            require(self.points(name) == rows, f"{name} has changed since it finished")
        with closing(sqlite3.connect("infersweep.db")) as database:
            verdict = database.execute("PRAGMA integrity_check").fetchall()
        require(verdict == [("ok",)], f"the database is damaged: {verdict}")


def main(program: str, model: str) -> None:
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        trials = Trials(program, model)
        for victim, kills in KILLS.items():
            for _ in range(kills):
                require(any(trials.attempt(victim) for _ in range(20)), f"no {victim} was met")
            states = (
                f"{trials.tally[victim, each]} with {each}" for each in ("none", "some", "all")
            )
            print(f"{victim}: {kills} kills; {', '.join(states)} of its points stored", flush=True)
        trials.check_database()
    print(f"No point was lost, and every process had ended within {trials.longest_linger:.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
