"""Checks GPU code objects for their matrix instructions and for register spills.

An object's path is TARGET/BUILD.elf. The portable build may spill, and must not hold a matrix
instruction: it is what the engine falls back to when those misbehave.
"""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

TILE_KERNEL = re.compile(r"(wide_)?gemv_|gemm_|attend_|score_tokens|probe_tiles|probe_multipliers")
ANY_MATRIX_INSTRUCTION = re.compile(r"\b([HQO]MMA[.\w]*|v_mfma\w*|v_wmma\w*)")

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


@dataclass
class Kernel:
    name: str
    code: str
    spills: bool


def output_of(*argv: str | Path) -> str:
    return subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout


def sections(text: str, heading: str) -> dict[str, str]:
    """`heading` matches the start of each section, and captures its name."""
    parts = re.split(heading, text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def nvidia_kernels(path: Path, nvdisasm: Path) -> list[Kernel]:
    listing = sections(output_of(nvdisasm, "--print-code", path), r"^\.text\.(\w+):")
    # Any use of local memory counts, since an array that is left there costs as much as a spill.
    return [
        Kernel(name, code, spills=re.search(r"\b(STL|LDL)\b", code) is not None)
        for name, code in listing.items()
    ]


def amd_kernels(path: Path, llvm_folder: Path) -> list[Kernel]:
    disassembly = output_of(llvm_folder / "llvm-objdump", "--disassemble", path)
    listing = sections(disassembly, r"^[0-9a-f]+ <(\w+)>:")
    notes = output_of(llvm_folder / "llvm-readelf", "--notes", path)
    kernels = []
    for name, facts in sections(notes, r"^    \.name: +(\w+)").items():
        counts = re.findall(r"\.(?:[sv]gpr_spill_count|private_segment_fixed_size): +(\d+)", facts)
        if len(counts) != 3:
            raise ValueError(f"{path}: cannot read the spill counts of {name}")
        kernels.append(Kernel(name, listing[name], spills=any(map(int, counts))))
    return kernels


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
    codes = {kernel.name: kernel.code for kernel in kernels}
    for name, instructions in expected.items():
        found = set(ANY_MATRIX_INSTRUCTION.findall(codes.get(name, "")))
        if found != instructions:
            problems.append(f"{name} has {sorted(found)}, not {sorted(instructions)}")
    if any(expected.values()):
        problems += [f"{kernel.name} spills registers" for kernel in kernels if kernel.spills]
    return problems


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nvdisasm", type=Path)
    parser.add_argument("--llvm-folder", type=Path)
    parser.add_argument("objects", type=Path, help="a file with one path on each line")
    arguments = parser.parse_args()

    paths = [Path(line) for line in arguments.objects.read_text().splitlines()]
    if not paths:
        print("error: the build found no GPU toolchain; see docs/gpu.md", file=sys.stderr)
        return 1
    failed = False
    for path in sorted(paths):
        target, build = path.parent.name, path.stem
        if target.startswith("sm_"):
            kernels = nvidia_kernels(path, arguments.nvdisasm)
        else:
            kernels = amd_kernels(path, arguments.llvm_folder)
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
