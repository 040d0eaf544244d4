"""Measures `infersweep bench` against a paced server that knows its own timings."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

EVENTS_PER_SECOND = 50_000
FIRST_TOKEN_MICROSECONDS = 200_000
WAVES = 2

# Tokens in a reply, by streams, so that each wave takes some seconds.
OUTPUT_TOKENS = {64: 512, 1024: 128, 4096: 64, 8192: 32, 16384: 16}

MOST_ERROR = 0.02
MOST_KIB_PER_STREAM = 20
LEAST_SHARE_OF_BARE = 0.6
STREAMS_FOR_SHARE = 4096
MOST_STREAMS_FOR_ERROR = 8192


@dataclass
class Setup:
    build: Path
    prompt_tokens: int
    libcurl: bool


@dataclass
class Usage:
    output: str
    cpu_seconds: float
    peak_kib: int


@dataclass
class Trial:
    ttft_error: float
    tpot_error: float
    kib_per_stream: float
    events_per_cpu_second: float
    share_of_bare: float
    busy_share: float
    completed: bool


def run(argv: list[str]) -> Usage:
    """GNU time starts it, since a child of Python would inherit Python's peak memory."""
    read_end, write_end = os.pipe()
    timer = ["time", "--quiet", "--format=%U %S %M", f"--output=/dev/fd/{write_end}"]
    result = subprocess.run(
        [*timer, *argv], capture_output=True, text=True, pass_fds=[write_end], check=False
    )
    os.close(write_end)
    with os.fdopen(read_end) as report:
        user, system, peak = report.read().split()
    if result.returncode != 0:
        print(result.stderr, file=sys.stderr)
    return Usage(result.stdout, float(user) + float(system), int(peak))


@contextmanager
def paced_server(build: Path, streams: int) -> Iterator[int]:
    gap = streams * 1_000_000 // EVENTS_PER_SECOND
    program = build / "tests/benchmarks/paced-server"
    argv = [str(program), str(FIRST_TOKEN_MICROSECONDS), str(gap)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield int(server.stdout.readline() if server.stdout else 0)
        finally:
            server.kill()


def bench(setup: Setup, port: int, streams: int, tokens: int) -> Usage:
    flags = {
        # A user name in the address is one of the things that only libcurl handles.
        "base-url": f"http://{'user:word@' if setup.libcurl else ''}127.0.0.1:{port}",
        "model": "paced",
        "max-concurrency": streams,
        "num-prompts": WAVES * streams,
        "random-input-len": setup.prompt_tokens,
        "random-output-len": tokens,
        "format": "json",
    }
    argv = [f"--{name}={value}" for name, value in flags.items()]
    return run([str(setup.build / "bin/infersweep"), "bench", "--ignore-eos", *argv])


def try_once(setup: Setup, streams: int) -> Trial:
    build = setup.build
    tokens = OUTPUT_TOKENS[streams]
    with paced_server(build, streams) as port:
        ours = bench(setup, port, streams, tokens)
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://127.0.0.1:{port}/truth") as reply:
            truth = json.load(reply)
        idle = bench(setup, port, 1, 2)
    with paced_server(build, streams) as port:
        counts = (port, streams, WAVES * streams, tokens)
        bare = run([str(build / "tests/benchmarks/bare-reader"), *map(str, counts)])
    raw = json.loads(ours.output)
    prompt_kib = setup.prompt_tokens * len("12345,") / 1024
    return Trial(
        ttft_error=raw["median_ttft_ms"] / truth["median_ttft_ms"] - 1,
        tpot_error=raw["median_tpot_ms"] / truth["median_tpot_ms"] - 1,
        kib_per_stream=(ours.peak_kib - idle.peak_kib) / streams - prompt_kib,
        events_per_cpu_second=WAVES * streams * tokens / ours.cpu_seconds,
        share_of_bare=bare.cpu_seconds / ours.cpu_seconds,
        busy_share=raw["client_busy_share"],
        completed=raw["failed"] == 0 and raw["peak_concurrency"] == streams,
    )


def cpu_ticks() -> tuple[int, int]:
    """Those that a hypervisor gave to others, and all."""
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    return ticks[-1], sum(ticks)


def report(streams: int, trials: list[Trial], stolen_share: float) -> bool:
    """Errors and memory are the worst of the trials, and speeds their median."""
    ttft_error = max((trial.ttft_error for trial in trials), key=abs)
    tpot_error = max((trial.tpot_error for trial in trials), key=abs)
    memory = max(trial.kib_per_stream for trial in trials)
    speed = statistics.median(trial.events_per_cpu_second for trial in trials)
    share = statistics.median(trial.share_of_bare for trial in trials)
    busy = statistics.median(trial.busy_share for trial in trials)
    met = all(trial.completed for trial in trials)
    if streams <= MOST_STREAMS_FOR_ERROR:
        met &= max(abs(ttft_error), abs(tpot_error)) <= MOST_ERROR
        met &= memory <= MOST_KIB_PER_STREAM
    if streams == STREAMS_FOR_SHARE:
        met &= share >= LEAST_SHARE_OF_BARE
    print(
        f"{streams:6} streams: TTFT {ttft_error:+.2%}, TPOT {tpot_error:+.2%}, "
        f"{memory:.1f} KiB a stream, {speed:,.0f} events a CPU-second "
        f"({share:.0%} of the bare reader's), {busy:.0%} busy, "
        f"{stolen_share:.0%} of the machine stolen: {'met' if met else 'MISSED'}",
        flush=True,
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--streams", type=int, nargs="+", choices=OUTPUT_TOKENS)
    parser.add_argument("--prompt-tokens", type=int, default=1024)
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--libcurl", action="store_true", help="the path that HTTPS takes")
    arguments = parser.parse_args()
    setup = Setup(arguments.build, arguments.prompt_tokens, arguments.libcurl)
    met = True
    for streams in arguments.streams or OUTPUT_TOKENS:
        before = cpu_ticks()
        trials = [try_once(setup, streams) for _ in range(arguments.trials)]
        stolen, total = (now - earlier for now, earlier in zip(cpu_ticks(), before, strict=True))
        met &= report(streams, trials, stolen / total)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
