"""Checks GPU code objects for their matrix instructions and for register spills.

An object's path is TARGET/BUILD.elf. The portable build may spill, and must not hold a matrix
instruction: it is what the engine falls back to when those misbehave.
"""

import argparse
import re
import sys
from pathlib import Path

from disassembly import MATRIX_INSTRUCTION, Kernel, add_tool_options, read_kernels

TILE_KERNEL = re.compile(
    r"(wide_)?gemv_|stream|gemm_|attend_(?!residuals)|score_tokens|(delta|kda)_(make|scan)_chunks"
    r"|probe_(tiles|multipliers)"
)

AMD_INSTRUCTIONS = {
    "gfx90a": "v_mfma_f32_16x16x16bf16_1k",
    "gfx942": "v_mfma_f32_16x16x16_bf16",
    "gfx950": "v_mfma_f32_16x16x32_bf16",
    "gfx11": "v_wmma_f32_16x16x16_bf16",
}

# What the kernel narrow_gemm_FORMAT must hold, on the targets that have one.
NARROW_INSTRUCTIONS = {
    "sm_120": {
        "fp8": "QMMA.16832.F32.E4M3.E4M3",
        "nvfp4": "OMMA.SF.16864.F32.E2M1.E2M1.UE4M3.4X",
        "mxfp4": "OMMA.SF.16864.F32.E2M1.E2M1.E8",
    },
    "gfx942": {"fp8": "v_mfma_f32_16x16x32_fp8_fp8"},
    "gfx950": {
        "fp8": "v_mfma_scale_f32_16x16x128_f8f6f4",
        "mxfp4": "v_mfma_scale_f32_16x16x128_f8f6f4",
    },
}


def tile_instructions(target: str, build: str) -> set[str]:
    if build == "portable":
        return set()
    if target.startswith("sm_"):
        return {"HMMA.16816.F32.BF16"} if int(target[3:]) >= 80 else set()
    return {name for family, name in AMD_INSTRUCTIONS.items() if target.startswith(family)}


def expected_instructions(kernels: list[Kernel], target: str, build: str) -> dict[str, set[str]]:
    """By the kernel's name."""
    tiles = tile_instructions(target, build)
    expected = {kernel.name: tiles for kernel in kernels if TILE_KERNEL.match(kernel.name)}
    if build in ("native", "narrow"):
        for weights, instruction in NARROW_INSTRUCTIONS.get(target, {}).items():
            expected[f"narrow_gemm_{weights}"] = {instruction}
    return expected


def problems_of(kernels: list[Kernel], expected: dict[str, set[str]]) -> list[str]:
    problems = [] if expected else ["no tile kernel was found"]
    opcodes = {kernel.name: kernel.opcodes() for kernel in kernels}
    for name, instructions in expected.items():
        found = set(filter(MATRIX_INSTRUCTION.fullmatch, opcodes.get(name, [])))
        if found != instructions:
            problems.append(f"{name} has {sorted(found)}, not {sorted(instructions)}")
    if any(expected.values()):
        problems += [f"{kernel.name} spills registers" for kernel in kernels if kernel.spills]
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_tool_options(parser)
    parser.add_argument("objects", type=Path, help="a file with one path on each line")
    arguments = parser.parse_args()

    paths = [Path(line) for line in arguments.objects.read_text().splitlines()]
    if not paths:
        print("error: the build found no GPU toolchain; see docs/gpu.md", file=sys.stderr)
        return 1
    failed = False
    for path in sorted(paths):
        target, build = path.parent.name, path.stem
        kernels = read_kernels(path, arguments)
        expected = expected_instructions(kernels, target, build)
        problems = problems_of(kernels, expected)
        names = sorted(set().union(*expected.values()))
        verdict = f"{', '.join(names)}, no spills" if names else "no matrix instruction"
        if problems:
            verdict = "FAILED: " + "; ".join(problems)
            failed = True
        print(f"{target:<9}{build:<10}{len(kernels):>2} kernels  {verdict}", flush=True)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
