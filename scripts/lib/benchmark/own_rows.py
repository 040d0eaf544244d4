"""What is measured of our engine alone: its overhead, its start and its accuracy."""

import contextlib
import json
import os
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from pathlib import Path

from workbench import THREADS, Json, ProgramFailed, Sample, Workbench, json_of, output_of

CONCURRENCY = 256

# Of Debian's fortunes-min: quotations from English literature.
TEXT = Path("/usr/share/games/fortunes/literature")


@contextlib.contextmanager
def serving(bench: Workbench, precision: str, *flags: object) -> Iterator[tuple[str, int]]:
    """Gives the server's URL and process id."""
    command = [*bench.engine("serve", bench.real_model(), precision), "--port", 0, *flags]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as server:
        try:
            announcements = (line for line in server.stderr or [] if line.startswith("serving "))
            if not (announcement := next(announcements, "")):
                raise ProgramFailed(f"{' '.join(map(str, command))} ended without serving")
            yield announcement.split()[-1], server.pid
        finally:
            server.terminate()


def post(url: str, body: Json) -> None:
    headers = {"Content-Type": "application/json"}
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(urllib.request.Request(url, json.dumps(body).encode(), headers)) as reply:
        reply.read()


def time_start(bench: Workbench, precision: str) -> Sample:
    (bench.real_model() / "model.safetensors").read_bytes()  # Into the page cache.
    start = time.monotonic()
    with serving(bench, precision) as (url, _):
        post(f"{url}/v1/completions", {"prompt": "Once upon a time", "max_tokens": 1})
        return {"value": time.monotonic() - start}


def thread_seconds(process: int) -> dict[str, float]:
    seconds = {}
    for task in Path(f"/proc/{process}/task").iterdir():
        fields = (task / "stat").read_text().rpartition(")")[2].split()
        seconds[task.name] = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds


def measure_overhead(bench: Workbench) -> Sample:
    """In percent of the time from the first step to the last. The engine's trace gives the sampler
    and the time outside ops. HTTP is the CPU time of all the threads that do not run the model."""
    limits = ["--max-num-seqs", CONCURRENCY, "--max-model-len", 256]
    load = ["--random-input-len", 16, "--random-output-len", 64, "--ignore-eos"]
    load += ["--max-concurrency", CONCURRENCY, "--num-prompts", CONCURRENCY]
    load += ["--extra-body", json.dumps({"temperature": 1})]
    with (
        tempfile.TemporaryDirectory() as folder,
        serving(bench, "int8", *limits, "--profile-dir", folder) as (url, process),
    ):
        post(f"{url}/start_profile", {})
        before = thread_seconds(process)
        output_of("infersweep", "bench", "--base-url", url, "--model", bench.real_model(), *load)
        used = [seconds - before.get(name, 0) for name, seconds in thread_seconds(process).items()]
        post(f"{url}/stop_profile", {})
        (trace,) = Path(folder).iterdir()
        events = [event for event in json.loads(trace.read_text())["traceEvents"] if "dur" in event]

    whole = max(event["ts"] + event["dur"] for event in events)
    in_ops = sum(event["dur"] for event in events if event["name"] != "step")
    parts = {
        "scheduler": whole - in_ops,
        "sampler": sum(event["dur"] for event in events if event["name"] == "sample"),
        "http": sum(sorted(used)[:-THREADS]) * 1e6,
    }
    percents = {name: 100 * microseconds / whole for name, microseconds in parts.items()}
    return percents | {"value": sum(percents.values())}


def measure_perplexity(bench: Workbench, weights: str) -> Sample:
    is_fp4 = weights.endswith("fp4")
    command = bench.engine("perplexity", bench.real_model(), "fp4" if is_fp4 else weights)
    command += ["--fp4-format", weights] if is_fp4 else []
    result = json_of(*command, "--text-file", TEXT, "--format", "json")
    return {"value": result["perplexity"], "tokens": result["scored_tokens"]}
