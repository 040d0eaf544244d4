"""The engine beside its peers. scripts/benchmark builds those, and explains the options."""

import argparse
import re
import sys
from functools import partial
from pathlib import Path

import own_rows
import tables
from engine_rows import SHORT_PROMPT, EngineRow, Peer, engine_rows, peers_for, time_ours, time_peer
from journal import Journal
from served_rows import ServedRow, serve_ours, serve_peer, served_rows, servers_for, try_server
from workbench import ProgramFailed, Workbench, engine_digest

OVERHEAD = f"overhead at {own_rows.CONCURRENCY}"
STARTS = {f"start {precision}": precision for precision in ("bf16", "int8")}
PERPLEXITIES = {f"perplexity {each}": each for each in ("bf16", "int8", "fp8", "nvfp4", "mxfp4")}


class Benchmark:
    def __init__(self, bench: Workbench, patterns: list[str]) -> None:
        self.bench = bench
        self.patterns = patterns
        self.trials = Journal(bench.folder / f"trials-{bench.cpu_kernels}.json")
        # Another build of ours starts afresh, with the peers, so that the runs still alternate.
        self.runs = Journal(bench.folder / f"runs-{bench.cpu_kernels}-{engine_digest()}.json")

    def wants(self, row: object) -> bool:
        return any(re.search(pattern, str(row)) for pattern in self.patterns)

    def fastest_peer(self, row: EngineRow) -> Peer:
        """Each peer's settings are tried on a few layers. Its best then meet on more, since the
        engines differ in what a layer and a whole pass cost."""

        def speed(peer: Peer, model: EngineRow) -> float:
            name = f"{row}, {model.layers or 'all'} layers, {peer}"
            trials = 2 if row.prompt <= SHORT_PROMPT else 1
            self.trials.fill(name, trials, partial(time_peer, self.bench, model, peer))
            return max(sample["speed"] for sample in self.trials.of(name))

        finalists = [
            max(peers, key=partial(speed, model=row.for_settings()))
            for peers in peers_for(row)
            if peers
        ]
        if len(finalists) == 1:
            return finalists[0]
        return max(finalists, key=partial(speed, model=row.for_finals()))

    def fastest_server(self, load: ServedRow) -> Peer:
        def speed(peer: Peer) -> float:
            name = f"{load}, {peer}"
            self.trials.fill(name, 1, partial(try_server, self.bench, load, peer))
            return self.trials.of(name)[0]["speed"]

        return max(servers_for(load), key=speed)

    def measure_round(self, number: int) -> None:
        bench, fill = self.bench, self.runs.fill
        for row in filter(self.wants, engine_rows()):
            peer = self.fastest_peer(row)
            fill(f"{row}, ours", number, partial(time_ours, bench, row))
            fill(f"{row}, peer", number, partial(time_peer, bench, row, peer))
        for load in filter(self.wants, served_rows()):
            peer = self.fastest_server(load)
            fill(f"{load}, ours", number, partial(serve_ours, bench, load))
            fill(f"{load}, peer", number, partial(serve_peer, bench, load, peer))
        if self.wants(OVERHEAD):
            fill(OVERHEAD, number, partial(own_rows.measure_overhead, bench))
        for name in filter(self.wants, STARTS):
            fill(name, number, partial(own_rows.time_start, bench, STARTS[name]))
        for name in filter(self.wants, PERPLEXITIES):
            for each in ("perplexity bf16", name):  # Repeats would give the same to the bit.
                fill(each, 1, partial(own_rows.measure_perplexity, bench, PERPLEXITIES[each]))

    def print_tables(self) -> bool:
        """Whether every target in them is met."""
        runs = self.runs.of
        alone = [
            tables.engine_cells(row, runs(f"{row}, ours"), theirs, str(self.fastest_peer(row)))
            for row in filter(self.wants, engine_rows())
            if (theirs := runs(f"{row}, peer"))
        ]
        served = [
            tables.served_cells(load, runs(f"{load}, ours"), theirs, str(self.fastest_server(load)))
            for load in filter(self.wants, served_rows())
            if (theirs := runs(f"{load}, peer"))
        ]
        makers = {OVERHEAD: tables.overhead_cells} | dict.fromkeys(STARTS, tables.start_cells)
        own = [makers[name](name, runs(name)) for name in filter(self.wants, makers) if runs(name)]
        own += [
            tables.perplexity_cells(name, runs(name), runs("perplexity bf16"))
            for name in filter(self.wants, PERPLEXITIES)
            if runs(name)
        ]

        speeds = ["Work", "Ours", "Peer", "Fastest peer"]
        tables.print_table([*speeds, "Ratio", "Of the limit", "Target"], alone)
        waits = ["Our p99 TTFT", "The peer's"]
        tables.print_table([*speeds, "Ratio", "Of the roofline", *waits, "Target"], served)
        tables.print_table(["Measure", "Ours", "Target"], own)
        return all(cells[-1] != tables.MISSED for cells in alone + served + own)


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--avx2", action="store_true")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", nargs="+", default=[""])
    parser.add_argument("--print", action="store_true")
    arguments = parser.parse_args()

    benchmark = Benchmark(Workbench(arguments.folder, arguments.avx2), arguments.only)
    rows = [*engine_rows(), *served_rows(), OVERHEAD, *STARTS, *PERPLEXITIES]
    try:
        if not any(map(benchmark.wants, rows)):
            parser.error("no row matches; they are:\n" + "\n".join(map(str, rows)))
        for number in range(1, 1 if arguments.print else arguments.rounds + 1):
            benchmark.measure_round(number)
    except (ProgramFailed, re.error) as error:
        sys.exit(f"error: {error}")
    return 0 if benchmark.print_tables() else 1


if __name__ == "__main__":
    sys.exit(main())
