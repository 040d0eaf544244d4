"""Holds the GPU back end to its budgets, and prints the floor of each model's steps."""

import argparse
import sys
from collections.abc import Iterable
from pathlib import Path

from disassembly import add_tool_options, read_kernels
from gpu_limits import BUDGETS, MOST_LAUNCHES, Figure, model_figures
from gpu_recordings import CHIPS, MODELS, Chip, Setup, record


def show(title: str, figures: Iterable[Figure]) -> int:
    """Returns how many of the figures miss their budgets."""
    print(f"  {title}")
    misses = 0
    for figure in figures:
        bound = f"{'at most' if figure.is_ceiling else 'at least'} {figure.limit:g}"
        verdict = "" if figure.holds() else "  MISSED"
        print(f"    {figure.subject:<58}{round(figure.value, 3):>10g}  {bound}{verdict}")
        misses += not figure.holds()
    return misses


def show_floors(chip: Chip, setup: Setup) -> None:
    recording = record(chip, setup)
    floors = (
        f"{step.phase} {step.tokens}: {1e3 * step.memory_floor:.2f}/{1e3 * step.matrix_floor:.2f}"
        for step in [*recording.decode.values(), recording.prefill]
    )
    print(f"    floors in ms, from memory/arithmetic: {', '.join(floors)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_tool_options(parser)
    parser.add_argument("objects", type=Path, help="a file with one path on each line")
    arguments = parser.parse_args()
    objects = [Path(line) for line in arguments.objects.read_text().splitlines()]

    shipped = {path.parent.name for path in MODELS.glob("*/config.json")}
    misses = 0
    for model in sorted(shipped - {setup.model for setup in MOST_LAUNCHES}):
        print(f"{model} has no budget in scripts/lib/gpu_limits.py  MISSED")
        misses += 1
    for chip in CHIPS:
        print(f"{chip.target}, with the peak rates of an {chip.name}")
        path = next(path for path in objects if path.match(f"{chip.target}/native.elf"))
        kernels = {kernel.name: kernel for kernel in read_kernels(path, arguments)}
        for title, figures in BUDGETS.items():
            misses += show(title, figures(chip, kernels))
        for setup in MOST_LAUNCHES:
            title = f"{setup.model} in {setup.precision}"
            title += f", one rank of {setup.ranks}" if setup.ranks > 1 else ""
            misses += show(title, model_figures(chip, setup))
            show_floors(chip, setup)
    print(f"FAILED: {misses} budgets are missed" if misses else "Every budget holds.")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
