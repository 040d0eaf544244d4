"""Runs the engine's model code at full size over a runtime that only records its launches."""

import json
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path

from disassembly import output_of

RECORDER = Path("build/bin/infersweep-record-steps")
MODELS = Path("configs/models")

BATCH_SIZES = (1, 8, 32, 64, 128)
PROMPT_TOKENS = 8192

# These leave out the scales.
BYTES_PER_WEIGHT = {"bf16": 2.0, "fp8": 1.0, "int8": 1.0, "nvfp4": 0.5, "mxfp4": 0.5, "int4": 0.5}


@dataclass(frozen=True)
class Chip:
    """The rates are the maker's peaks, for memory and for dense bf16 products."""

    target: str
    name: str
    memory_bytes: float
    compute_units: int
    lanes: int
    bytes_per_second: float
    operations_per_second: float
    narrow_formats: tuple[str, ...] = ()


CHIPS = (
    Chip("sm_90", "H200", 141e9, 132, 32, 4.8e12, 989e12),
    Chip("gfx942", "MI300X", 192e9, 304, 64, 5.3e12, 1307e12, ("fp8",)),
)


@dataclass(frozen=True)
class Setup:
    model: str
    precision: str
    ranks: int = 1
    draft_tokens: int = 0
    context: int = 1024  # Each sequence of a decode step has this many tokens behind it.
    libraries: bool = False
    fp8_cache: bool = False


@dataclass(frozen=True)
class Launch:
    """A kernel, a library's call or a collective. It has only the sizes that apply to it."""

    kernel: str
    blocks: int = 0
    warps: int = 0
    bytes: int = 0
    rows: int = 0
    row_blocks: int = 0
    features: int = 0
    depth: int = 0
    splits: int = 1
    heads: int = 1
    experts: bool = False
    window: int = 0
    key_size: int = 0
    value_size: int = 0
    tokens_at_once: int = 1
    cut_off_passes: int = 0

    def weight_format(self) -> str:
        return self.kernel.rsplit("_", 1)[1]

    def weight_bytes(self) -> float:
        return self.features * self.depth * BYTES_PER_WEIGHT[self.weight_format()]

    def column_blocks(self) -> int:
        return self.blocks // (self.row_blocks * self.splits)

    def block_features(self) -> int:
        """Returns the weight rows of a whole block, which are a power of two."""
        return 1 << (-(-self.features // self.column_blocks()) - 1).bit_length()


@dataclass(frozen=True)
class Step:
    phase: str
    tokens: int  # For decode this is the number of sequences.
    memory_floor: float  # Both floors are in seconds.
    matrix_floor: float
    launches: list[Launch] = field(repr=False)

    def named(self, *stems: str) -> list[Launch]:
        return [launch for launch in self.launches if launch.kernel.startswith(stems)]

    def products(self) -> list[Launch]:
        return [launch for launch in self.launches if launch.features > 0]


@dataclass(frozen=True)
class Recording:
    hidden_size: int
    decode: dict[int, Step]  # The key is the batch size.
    prefill: Step


@cache
def record(chip: Chip, setup: Setup) -> Recording:
    request = asdict(setup) | {
        "chip": asdict(chip),
        "config": str(MODELS / setup.model / "config.json"),
        "batch_sizes": BATCH_SIZES if setup.draft_tokens == 0 else [1],
        "input_length": PROMPT_TOKENS,
    }
    result = json.loads(output_of(RECORDER, json.dumps(request)))
    *decode, prefill = (
        Step(**step | {"launches": [Launch(**launch) for launch in step["launches"]]})
        for step in result["steps"]
    )
    return Recording(result["hidden_size"], {step.tokens: step for step in decode}, prefill)
