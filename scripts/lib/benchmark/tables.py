"""The samples as Markdown tables, each row with the verdict of its target."""

import statistics

from engine_rows import EngineRow
from served_rows import ServedRow
from workbench import Sample

MOST_OVERHEAD_PERCENT = 5
MOST_START_SECONDS = 1
MOST_INT8_PERPLEXITY_RISE = 0.01

MET, MISSED = "met", "**missed**"


def median(samples: list[Sample], key: str) -> float:
    return statistics.median(sample[key] for sample in samples)


def spread(samples: list[Sample], key: str) -> str:
    def shown(value: float) -> str:
        return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"

    values = [sample[key] for sample in samples]
    extremes = f"{shown(min(values))} to {shown(max(values))}" if len(values) > 1 else "one run"
    return f"{shown(median(samples, key))} ({extremes})"


def verdict(holds: bool) -> str:
    return MET if holds else MISSED


def engine_cells(row: EngineRow, ours: list[Sample], theirs: list[Sample], peer: str) -> list[str]:
    ratio, share = median(ours, "speed") / median(theirs, "speed"), median(ours, "share")
    if row.phase == "prefill":
        holds = ratio >= 1.5 or share >= 0.85
    else:
        holds = (ratio >= 1.1 or share >= 0.9) and (share >= 0.75 or row.precision == "fp4")
    speeds = [spread(ours, "speed"), spread(theirs, "speed")]
    return [str(row), *speeds, peer, f"{ratio:.2f}", f"{share:.0%}", verdict(holds)]


def served_cells(row: ServedRow, ours: list[Sample], theirs: list[Sample], peer: str) -> list[str]:
    ratio, share = median(ours, "speed") / median(theirs, "speed"), median(ours, "share")
    holds = (ratio >= 2 or share >= 0.8) and median(ours, "ttft") <= median(theirs, "ttft")
    speeds = [spread(ours, "speed"), spread(theirs, "speed")]
    waits = [spread(ours, "ttft"), spread(theirs, "ttft")]
    return [str(row), *speeds, peer, f"{ratio:.2f}", f"{share:.0%}", *waits, verdict(holds)]


def overhead_cells(name: str, samples: list[Sample]) -> list[str]:
    parts = [f"{part} {median(samples, part):.1f}" for part in ("scheduler", "sampler", "http")]
    holds = median(samples, "value") < MOST_OVERHEAD_PERCENT
    return [name, f"{spread(samples, 'value')} percent: {', '.join(parts)}", verdict(holds)]


def start_cells(name: str, samples: list[Sample]) -> list[str]:
    holds = median(samples, "value") < MOST_START_SECONDS
    return [name, f"{spread(samples, 'value')} s", verdict(holds)]


def perplexity_cells(name: str, samples: list[Sample], in_bf16: list[Sample]) -> list[str]:
    value = median(samples, "value")
    rise = value / median(in_bf16, "value") - 1
    judged = verdict(abs(rise) <= MOST_INT8_PERPLEXITY_RISE) if name.endswith("int8") else ""
    return [name, f"{value:.3f}" + ("" if samples is in_bf16 else f", {rise:+.2%}"), judged]


def print_table(heading: list[str], rows: list[list[str]]) -> None:
    if rows:
        lines = [f"| {' | '.join(cells)} |" for cells in [heading, *rows]]
        print(lines[0], "|---" * len(heading) + "|", *lines[1:], "", sep="\n")
