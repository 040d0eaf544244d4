"""Reads a GPU code object into kernels, with their instructions, loops and registers."""

import argparse
import re
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

MATRIX_INSTRUCTION = re.compile(r"[HQO]MMA[.\w]*|v_mfma\w*|v_wmma\w*")
BARRIER = re.compile(r"BAR\..*|s_barrier")
MOVE = re.compile(r"MOV|IMAD\.MOV.*|v_mov_b\d+.*|v_accvgpr_\w+")


@dataclass(frozen=True)
class Instruction:
    opcode: str
    target: int | None  # A branch may go to the instruction with this index.
    falls_through: bool


@dataclass
class Kernel:
    name: str
    instructions: list[Instruction]
    registers: int  # Each lane has this many.
    spills: bool

    def opcodes(self) -> list[str]:
        return [instruction.opcode for instruction in self.instructions]

    def loops(self) -> list[set[int]]:
        """Returns the instructions of the natural loop of each edge that closes one."""
        count = len(self.instructions)
        sources: list[list[int]] = [[] for _ in range(count + 1)]
        for index, instruction in enumerate(self.instructions):
            if instruction.falls_through:
                sources[index + 1].append(index)
            if instruction.target is not None:
                sources[instruction.target].append(index)

        def leading_to(last: int, head: int) -> set[int] | None:
            """Returns None if the kernel's start reaches `last` without passing `head`."""
            body, waiting = {head}, [last]
            while waiting:
                index = waiting.pop()
                if index == 0:
                    return None
                if index not in body:
                    body.add(index)
                    waiting += sources[index]
            return body

        heads = [head for head in range(count) if len(sources[head]) > 1]
        bodies = (leading_to(last, head) for head in heads for last in sources[head])
        return [body for body in bodies if body is not None]

    @cached_property
    def hot_loop(self) -> list[str]:
        """The opcodes of the innermost loop that has the most matrix instructions.

        Among equals it is the one with a barrier, since that is the loop which fetches operands.
        """
        opcodes = self.opcodes()
        matrix = {i for i, opcode in enumerate(opcodes) if MATRIX_INSTRUCTION.fullmatch(opcode)}
        loops = [loop for loop in self.loops() if loop & matrix]
        innermost = [loop for loop in loops if not any(other < loop for other in loops)]
        barriers = {i for i, opcode in enumerate(opcodes) if BARRIER.fullmatch(opcode)}
        hottest = max(
            innermost,
            key=lambda loop: (len(loop & matrix), bool(loop & barriers), len(loop)),
            default=set(),
        )
        return [opcodes[index] for index in sorted(hottest)]

    def share_of_hot_loop(self, pattern: re.Pattern[str]) -> float:
        matches = sum(1 for opcode in self.hot_loop if pattern.fullmatch(opcode))
        return matches / len(self.hot_loop)


def output_of(*argv: str | Path) -> str:
    return subprocess.run(argv, stdout=subprocess.PIPE, text=True, check=True).stdout


def sections(text: str, heading: str) -> dict[str, str]:
    """`heading` matches the start of each section, and captures its name."""
    parts = re.split(heading, text, flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def nvidia_instructions(code: str) -> list[Instruction]:
    labels: dict[str, int] = {}
    lines: list[tuple[str, str, str]] = []
    pattern = r"^(\.L_x_\d+):|^ +/\*[0-9a-f]+\*/ +(@!?\w+ +)?([A-Z][\w.]*)([^;]*);"
    for label, predicate, opcode, operands in re.findall(pattern, code, flags=re.MULTILINE):
        if label:
            labels[label] = len(lines)
        else:
            lines.append((predicate, opcode, operands))
    instructions = []
    for predicate, opcode, operands in lines:
        label = re.search(r"\.L_x_\d+", operands) if opcode.startswith("BRA") else None
        always = opcode in ("BRA", "EXIT") and not predicate and "," not in operands
        instructions.append(Instruction(opcode, labels[label[0]] if label else None, not always))
    return instructions


def nvidia_kernels(path: Path, nvdisasm: Path) -> list[Kernel]:
    text = output_of(nvdisasm, path)
    counts = re.findall(r"EIATTR_REGCOUNT.*?index@\((\w+)\).*?\.word\s+(\w+)", text, re.DOTALL)
    registers = {name: int(count, 0) for name, count in counts}
    # Any use of local memory counts, since an array that is left there costs as much as a spill.
    return [
        Kernel(
            name,
            nvidia_instructions(code),
            registers[name],
            spills=re.search(r"\b(STL|LDL)\b", code) is not None,
        )
        for name, code in sections(text, r"^\.text\.(\w+):").items()
    ]


def amd_instructions(code: str) -> list[Instruction]:
    pattern = r"^\t(\w+).*// ([0-9A-F]+):[0-9A-F ]*(?:<\w+\+0x([0-9a-f]+)>)?"
    lines = re.findall(pattern, code, flags=re.MULTILINE)
    start = int(lines[0][1], 16)
    indices = {int(address, 16) - start: index for index, (_, address, _) in enumerate(lines)}
    return [
        Instruction(
            opcode,
            indices[int(offset, 16)] if offset else None,
            opcode not in ("s_branch", "s_endpgm", "s_setpc_b64"),
        )
        for opcode, _, offset in lines
    ]


def amd_kernels(path: Path, llvm_folder: Path) -> list[Kernel]:
    disassembly = output_of(llvm_folder / "llvm-objdump", "--disassemble", path)
    listing = sections(disassembly, r"^[0-9a-f]+ <(\w+)>:")
    notes = output_of(llvm_folder / "llvm-readelf", "--notes", path)
    kernels = []
    for name, facts in sections(notes, r"^    \.name: +(\w+)").items():
        counts = re.findall(r"\.(?:[sv]gpr_spill_count|private_segment_fixed_size): +(\d+)", facts)
        registers = re.search(r"\.vgpr_count: +(\d+)", facts)
        if len(counts) != 3 or registers is None:
            raise ValueError(f"{path}: cannot read the registers of {name}")
        instructions = amd_instructions(listing[name])
        kernels.append(Kernel(name, instructions, int(registers[1]), any(map(int, counts))))
    return kernels


def add_tool_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--nvdisasm", type=Path)
    parser.add_argument("--llvm-folder", type=Path)


def read_kernels(path: Path, tools: argparse.Namespace) -> list[Kernel]:
    """The path of an object is TARGET/BUILD.elf."""
    if path.parent.name.startswith("sm_"):
        return nvidia_kernels(path, tools.nvdisasm)
    return amd_kernels(path, tools.llvm_folder)
