"""Measures the replay of traces against a paced server that notes when each request arrives."""

import argparse
import json
import os
import random
import resource
import signal
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

TRACES = 393
TURNS = 60
BLOCK_TOKENS = 64
FIRST_BLOCKS = 85_000 // BLOCK_TOKENS
WARM_UPS_PER_LANE = 2
MOONCAKE_SPEED = 20

FIRST_TOKEN_MICROSECONDS = 500_000
GAP_MICROSECONDS = 20_000

MOST_BYTES = 2e9
MOST_LAG_MS = 50
MOST_SECONDS_TO_START = 10
MOST_SHARE_OF_HARNESS = 0.1


@dataclass
class Run:
    output: str
    cpu_seconds: float
    peak_bytes: int
    seconds_to_start: float
    arrivals: list[float]

    def describe(self) -> str:
        return (
            f"{len(self.arrivals):,} requests, the first after {self.seconds_to_start:.1f} s; "
            f"{self.cpu_seconds:.1f} CPU-seconds; {self.peak_bytes / 1e6:,.0f} MB"
        )


def write_weka_traces(folder: Path) -> None:
    """The contexts grow from 85,000 to about 115,000 tokens, with a turn about every 20 s."""
    draw = random.Random(0)
    folder.mkdir()
    for number in range(TRACES):
        requests, start, blocks = [], 0.0, FIRST_BLOCKS
        for _ in range(TURNS):
            request = {"t": round(start, 2), "type": "s", "model": "m", "api_time": 3}
            request["in"] = blocks * BLOCK_TOKENS + draw.randrange(1, BLOCK_TOKENS)
            request["out"] = draw.randrange(20, 200)
            request["hash_ids"] = list(range(blocks))
            requests.append(request)
            start += 3 + draw.expovariate(1 / 17)
            blocks += draw.randrange(4, 13)
        trace = {"id": f"t{number}", "models": ["m"], "block_size": BLOCK_TOKENS}
        text = json.dumps({**trace, "hash_id_scope": "local", "requests": requests})
        (folder / f"{number:04}.json").write_text(text)


def write_mooncake_trace(file: Path) -> None:
    """As in Mooncake's conversations, ten requests of 12,000 tokens come together every 3 s."""
    lines = [
        {
            "timestamp": number // 10 * 3000,
            "input_length": 12_000,
            "output_length": 100,
            "hash_ids": [0, *range(number * 23 + 1, number * 23 + 24)],
        }
        for number in range(1000)
    ]
    file.write_text("".join(json.dumps(line) + "\n" for line in lines))


def sample_session(session: int, cpu_ticks: dict[str, int]) -> int:
    """Notes each process's CPU time, and returns their memory with shared pages counted once."""
    total = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, IndexError):
            if os.getsid(int(process.name)) == session:
                fields = (process / "stat").read_text().rpartition(")")[2].split()
                cpu_ticks[process.name] = int(fields[11]) + int(fields[12])
                rollup = (process / "smaps_rollup").read_text()
                total += 1024 * int(rollup.split("\nPss:")[1].split()[0])
    return total


@contextmanager
def paced_server(build: Path) -> Iterator[str]:
    argv = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]
    argv += [str(build / "tests/benchmarks/paced-server")]
    argv += [str(FIRST_TOKEN_MICROSECONDS), str(GAP_MICROSECONDS)]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline() if server.stdout else 0)}"
        finally:
            server.kill()


def measure(build: Path, argv: list[str]) -> Run:
    """The server's address goes at the end of `argv`."""
    with paced_server(build) as url, tempfile.TemporaryFile("w+") as output:
        start = time.monotonic()
        client = subprocess.Popen([*argv, url], stdout=output, start_new_session=True)
        sampled_bytes = 0
        cpu_ticks: dict[str, int] = {}
        try:
            while (ending := os.wait4(client.pid, os.WNOHANG))[0] == 0:
                sampled_bytes = max(sampled_bytes, sample_session(client.pid, cpu_ticks))
                time.sleep(1)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(client.pid, signal.SIGKILL)  # Ctrl-C does not reach another session.
        usage = ending[2]
        output.seek(0)
        text = output.read()
        with urllib.request.urlopen(url + "/arrivals") as reply:
            arrivals = json.load(reply)
    if not arrivals:
        sys.exit(f"no request arrived:\n{text}")
    # The kernel's totals are exact for one process, and miss the children that nobody waited for.
    sampled_seconds = sum(cpu_ticks.values()) / os.sysconf("SC_CLK_TCK")
    cpu_seconds = max(sampled_seconds, usage.ru_utime + usage.ru_stime)
    peak_bytes = max(sampled_bytes, 1024 * usage.ru_maxrss)
    return Run(text, cpu_seconds, peak_bytes, arrivals[0] - start, arrivals)


def bench_command(arguments: argparse.Namespace, flags: list[str]) -> list[str]:
    argv = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    argv += [str(arguments.build / "bin/infersweep"), "bench", "--model", arguments.model]
    return [*argv, "--format", "json", "--disable-tqdm", *flags, "--base-url"]


def harness_command(arguments: argparse.Namespace, folder: Path) -> list[str]:
    """These are InferenceX's flags, apart from the traces, the warm-up and the duration."""
    argv = [".venv-harness/bin/aiperf", "profile", "--scenario", "agentx", "--unsafe-override"]
    argv += ["--endpoint-type", "chat", "--streaming", "--use-server-token-count"]
    argv += ["--model", "m", "--tokenizer", arguments.model, "--random-seed", "42"]
    argv += ["--custom-dataset-type", "weka_trace", "--input-file", str(folder / "weka")]
    argv += ["--concurrency", str(arguments.harness_lanes)]
    argv += ["--benchmark-duration", arguments.duration]
    argv += ["--warmup-requests-per-lane", str(WARM_UPS_PER_LANE)]
    argv += ["--warmup-grace-period", "1800", "--trace-idle-gap-cap-seconds", "300"]
    argv += ["--trajectory-start-min-ratio", "0.25", "--trajectory-start-max-ratio", "0.75"]
    argv += ["--no-gpu-telemetry", "--no-server-metrics", "--ui-type", "none"]
    return [*argv, "--artifact-dir", str(folder / "harness"), "--url"]


def replay_weka(arguments: argparse.Namespace, folder: Path, lanes: int) -> Run:
    flags = ["--dataset-name", "weka", "--dataset-path", str(folder / "weka")]
    flags += ["--max-concurrency", str(lanes), "--duration", arguments.duration]
    flags += ["--num-warmups", f"{WARM_UPS_PER_LANE}x"]
    return measure(arguments.build, bench_command(arguments, flags))


def measure_weka(arguments: argparse.Namespace, folder: Path) -> bool:
    ours = replay_weka(arguments, folder, arguments.lanes)
    result = json.loads(ours.output)
    lag = result["p99_send_lag_ms"]
    met: bool = result["valid"] and lag < MOST_LAG_MS and ours.peak_bytes < MOST_BYTES
    met &= ours.seconds_to_start < MOST_SECONDS_TO_START
    print(
        f"{arguments.lanes} lanes of {result['total_input_tokens'] // result['completed']:,} "
        f"tokens: {ours.describe()}; p99 send lag {lag:.1f} ms: {'met' if met else 'MISSED'}",
        flush=True,
    )
    return met


def compare_with_harness(arguments: argparse.Namespace, folder: Path) -> bool:
    ours = replay_weka(arguments, folder, arguments.harness_lanes)
    # It would otherwise leave gigabytes of prompts in the user's cache.
    os.environ["AIPERF_DATASET_MMAP_CACHE_ENABLED"] = "false"
    theirs = measure(arguments.build, harness_command(arguments, folder))
    shares = ours.cpu_seconds / theirs.cpu_seconds, ours.peak_bytes / theirs.peak_bytes
    met = max(shares) <= MOST_SHARE_OF_HARNESS
    print(
        f"{arguments.harness_lanes} lanes: {ours.describe()}\nagentx-harness: {theirs.describe()}\n"
        f"Ours takes {shares[0]:.1%} of its CPU time and {shares[1]:.1%} of its memory: "
        f"{'met' if met else 'MISSED'}"
    )
    return met


def measure_mooncake(arguments: argparse.Namespace, folder: Path) -> bool:
    file = arguments.mooncake or folder / "mooncake.jsonl"
    if not arguments.mooncake:
        write_mooncake_trace(file)
    flags = ["--dataset-name", "mooncake", "--dataset-path", str(file)]
    flags += ["--speed-factor", str(MOONCAKE_SPEED)]
    run = measure(arguments.build, bench_command(arguments, flags))
    times = sorted(json.loads(line)["timestamp"] for line in file.read_text().splitlines())
    offsets = [
        1000 * arrival - due / MOONCAKE_SPEED
        for arrival, due in zip(run.arrivals, times, strict=True)
    ]
    # No request leaves early, so the most punctual one shows when the client's clock began.
    origin = min(offsets)
    centiles = statistics.quantiles([offset - origin for offset in offsets], n=100)
    met: bool = json.loads(run.output)["valid"] and centiles[98] < MOST_LAG_MS
    print(
        f"Mooncake at {MOONCAKE_SPEED} times its speed: {run.describe()}; they arrive "
        f"{centiles[49]:.1f} ms late at the median and {centiles[98]:.1f} ms at p99: "
        f"{'met' if met else 'MISSED'}",
        flush=True,
    )
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--model", required=True, help="a folder with a tokenizer")
    parser.add_argument("--lanes", type=int, default=1024)
    parser.add_argument("--duration", default="120")
    parser.add_argument("--mooncake", type=Path)
    parser.add_argument("--with-harness", action="store_true")
    # With 1,024 lanes the harness runs out of memory on a machine of 24 GB.
    parser.add_argument("--harness-lanes", type=int, default=128)
    arguments = parser.parse_args()
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with tempfile.TemporaryDirectory() as folder:
        write_weka_traces(Path(folder) / "weka")
        steps = [measure_mooncake, measure_weka]
        steps += [compare_with_harness] if arguments.with_harness else []
        met = [step(arguments, Path(folder)) for step in steps]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
