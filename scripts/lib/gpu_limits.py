"""The budgets of the GPU back end. docs/kernels.md gives the reason for each."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace

from disassembly import MATRIX_INSTRUCTION, MOVE, Kernel
from gpu_recordings import (
    BYTES_PER_WEIGHT,
    MODELS,
    PROMPT_TOKENS,
    Chip,
    Launch,
    Setup,
    Step,
    record,
)

R1 = Setup("deepseek-r1", "fp8", ranks=8)
GLM = Setup("glm-5", "fp8", ranks=8)
QWEN_HYBRID = Setup("qwen3.5-397b-a17b", "fp8", ranks=8)
KIMI_K3 = Setup("kimi-k3", "mxfp4", ranks=16)
LLAMA = Setup("llama-3.1-8b", "bf16")

# Each shipped model has the most launches for batch 1, for any batch, and for a prompt.
MOST_LAUNCHES = {
    Setup("smollm2-135m", "bf16"): (280, 400, 400),
    Setup("qwen3-0.6b", "bf16"): (260, 375, 430),
    LLAMA: (300, 425, 555),
    replace(LLAMA, precision="fp8"): (300, 425, 780),
    replace(LLAMA, precision="int8"): (300, 425, 330),
    replace(LLAMA, precision="nvfp4"): (300, 425, 685),
    Setup("qwen3-30b-a3b", "fp8"): (590, 780, 880),
    Setup("qwen3-235b-a22b", "fp8", ranks=4): (1340, 1720, 1900),
    Setup("qwen3.6-35b-a3b", "fp8"): (530, 680, 975),
    QWEN_HYBRID: (925, 1150, 1590),
    R1: (999, 1545, 1850),
    GLM: (1660, 2450, 3499),
    Setup("gpt-oss-20b", "mxfp4"): (300, 395, 420),
    Setup("gpt-oss-120b", "mxfp4"): (445, 590, 625),
    Setup("deepseek-v4-pro", "mxfp4", ranks=8): (2115, 2610, 2340),
    Setup("deepseek-v4-flash", "fp8", ranks=4): (1490, 1840, 1955),
    Setup("minimax-m3", "fp8", ranks=4): (1200, 1500, 1800),
    Setup("glm-5.2", "fp8", ranks=8): (1375, 2190, 2550),
    Setup("deepseek-v3.2", "fp8", ranks=8): (1300, 1920, 2405),
    Setup("kimi-k2", "nvfp4", ranks=8): (1000, 1555, 1495),
    Setup("kimi-k2.5", "nvfp4", ranks=8): (1000, 1555, 1495),
    Setup("kimi-k2.5", "int4", ranks=8): (1000, 1555, 1495),
    KIMI_K3: (2660, 3600, 3670),
    Setup("mixtral-8x7b", "bf16"): (395, 525, 460),
    Setup("mistral-7b-v0.3", "bf16"): (300, 430, 555),
    Setup("qwen2.5-7b", "bf16"): (260, 375, 515),
    Setup("qwen3.5-27b", "bf16"): (605, 865, 1125),
    Setup("gemma-3-27b", "fp8"): (765, 1015, 1630),
    Setup("phi-3-mini-4k", "bf16", ranks=2): (365, 495, 630),
}

LEAST_BLOCKS = 132  # This is one for each compute unit of an H100 or H200.
PAGE_TOKENS = 32
GEMV_WARP_DEPTH = 128
STREAM_WARP_FEATURES = 32


@dataclass(frozen=True)
class Figure:
    subject: str
    value: float
    limit: float
    is_ceiling: bool

    def holds(self) -> bool:
        return self.value <= self.limit if self.is_ceiling else self.value >= self.limit


Figures = Iterator[Figure]
Kernels = dict[str, Kernel]


def at_most(subject: str, value: float, limit: float) -> Figure:
    return Figure(subject, value, limit, is_ceiling=True)


def at_least(subject: str, value: float, limit: float) -> Figure:
    return Figure(subject, value, limit, is_ceiling=False)


def idle_warps(product: Launch) -> int:
    """A gemv's warps share out the depth, and those of the other kernels the features."""
    if "gemv" in product.kernel:
        return max(product.warps - product.depth // GEMV_WARP_DEPTH, 0)
    return max(product.warps - product.features // STREAM_WARP_FEATURES, 0)


def expert_decode(chip: Chip, _: Kernels) -> Figures:
    recording = record(chip, R1)
    experts = [launch for launch in recording.decode[64].products() if launch.experts]
    down = next(launch for launch in experts if launch.features == recording.hidden_size)
    yield at_most("blocks of R1's down projection at batch 64", down.blocks, 16_200)
    yield at_least("KB of weights for each", down.weight_bytes() / down.column_blocks() / 1e3, 32)
    yield at_most("idle warps in each", idle_warps(down), 0)


def latent_prefill(chip: Chip, _: Kernels) -> Figures:
    """Every block reads the keys and values that its last query sees, in bf16."""
    launches = record(chip, R1).prefill.launches
    moved = operations = 0.0
    for index, launch in enumerate(launches):
        if launch.key_size == 0:
            continue
        sizes = launch.key_size + launch.value_size
        block_queries = PROMPT_TOKENS * launch.heads * launch.splits / launch.blocks
        pairs = launch.heads * PROMPT_TOKENS * (PROMPT_TOKENS + block_queries) / 2
        operations += 2 * pairs * sizes
        if launch.kernel != "attend_expanded":
            moved += 2 * pairs / block_queries * launch.key_size  # The values are part of the keys.
            continue
        product = next(before for before in reversed(launches[:index]) if before.features > 0)
        operations += 2 * product.rows * product.features * product.depth
        # The expanded tokens are written, and then read and written again as pages.
        moved += 2 * (pairs / block_queries * sizes + 3 * product.rows * product.features)
    layers = json.loads((MODELS / R1.model / "config.json").read_text())["num_hidden_layers"]
    yield at_least("layers of R1 that attend", sum(x.key_size > 0 for x in launches), layers)
    yield at_most("GB that one of them moves for 8k", moved / layers / 1e9, 4)
    yield at_most("TFLOP of it", operations / layers / 1e12, 0.40)


def activation_share(product: Launch) -> float:
    """Returns the bytes of activations that a block reads for each byte of its weights."""
    weight_bytes = product.block_features() * BYTES_PER_WEIGHT[product.weight_format()]
    return 2 * product.rows / product.row_blocks / weight_bytes


def quantised_products(chip: Chip, kernels: Kernels) -> Figures:
    products = {
        launch
        for setup in MOST_LAUNCHES
        for size in (32, 64, 128)
        for launch in record(chip, setup).decode[size].products()
        if launch.weight_format() != "bf16" and not launch.experts and launch.heads == 1
    }
    moves = max(kernels[product.kernel].share_of_hot_loop(MOVE) for product in products)
    yield at_most("% of moves in the worst loop", 100 * moves, 10)
    # For 128 rows, 4 bits would need sums for 512 features, or twice a compute unit's registers.
    tall_4_bit = {x for x in products if BYTES_PER_WEIGHT[x.weight_format()] < 1 and x.rows > 64}
    yield at_most(
        "activation bytes per weight byte", max(map(activation_share, products - tall_4_bit)), 1
    )
    yield at_most("the same for 4 bits at 128 rows", max(map(activation_share, tall_4_bit)), 2)
    blocks = min(product.blocks for product in products if product.weight_bytes() > 2**21)
    yield at_least("blocks of any product above 2 MiB", blocks, LEAST_BLOCKS)


def gemm_and_attention(chip: Chip, kernels: Kernels) -> Figures:
    gemms = {f"gemm_{name}" for name in BYTES_PER_WEIGHT} | {
        launch.kernel
        for setup in MOST_LAUNCHES
        for launch in record(chip, setup).prefill.named("narrow_gemm")
    }
    registers = max(kernels[name].registers for name in gemms)
    yield at_most("registers of the GEMM", registers, 128)

    for fp8_cache, cache in ((False, "a bf16"), (True, "an FP8")):
        names = {
            launch.kernel
            for setup in MOST_LAUNCHES
            for launch in record(chip, replace(setup, fp8_cache=fp8_cache)).prefill.named(
                "attend_prefill", "attend_expanded"
            )
        }
        share = min(kernels[name].share_of_hot_loop(MATRIX_INSTRUCTION) for name in names)
        yield at_least(f"% of matrix instructions for a prompt in {cache} cache", 100 * share, 25)


def working_blocks(attention: Launch, context: int) -> float:
    """A split without a page of its own ends at once."""
    return attention.blocks * min(context / PAGE_TOKENS / attention.splits, 1)


def verification(chip: Chip, _: Kernels) -> Figures:
    for setup in (LLAMA, QWEN_HYBRID, R1):
        steps = (
            record(chip, replace(setup, draft_tokens=drafts, context=PROMPT_TOKENS)).decode[1]
            for drafts in (1, 3, 8)
        )
        blocks = min(
            working_blocks(x, PROMPT_TOKENS) for step in steps for x in step.named("attend")
        )
        yield at_least(f"working blocks for drafts of {setup.model} at 8k", blocks, LEAST_BLOCKS)


def collectives(chip: Chip, _: Kernels) -> Figures:
    recording = record(chip, R1)
    steps = [*recording.decode.values(), recording.prefill]
    width = max(
        launch.bytes / step.tokens / recording.hidden_size
        for step in steps
        for launch in step.named("all_reduce")
    )
    yield at_most("bytes for each value of an all-reduce", width, 2)
    broadcasts = sum(len(step.named("broadcasts")) for step in steps)
    yield at_most("gathers that are made of broadcasts", broadcasts, 0)


def delta_rule(chip: Chip, _: Kernels) -> Figures:
    for setup, kernel in ((QWEN_HYBRID, "delta_scan"), (KIMI_K3, "kda_scan")):
        scans = record(chip, setup).prefill.named(kernel)
        steps = max(PROMPT_TOKENS / scan.tokens_at_once for scan in scans)
        yield at_most(f"serial steps of {setup.model} for 8k", steps, 128)


def with_and_without_libraries(chip: Chip, setup: Setup) -> list[list[Step]]:
    recordings = (record(chip, replace(setup, libraries=used)) for used in (False, True))
    return [[*recording.decode.values(), recording.prefill] for recording in recordings]


def most_launches(chip: Chip, setup: Setup, steps: slice) -> int:
    """`steps` picks from the batch sizes, after which comes the prompt."""
    return max(
        len(x.launches) for each in with_and_without_libraries(chip, setup) for x in each[steps]
    )


BATCH_OF_ONE, ANY_BATCH, PROMPT = slice(1), slice(-1), slice(-1, None)


def indexer(chip: Chip, _: Kernels) -> Figures:
    yield at_most("launches of GLM-5 for 8k", most_launches(chip, GLM, PROMPT), 3499)


def fusions(chip: Chip, _: Kernels) -> Figures:
    yield at_most("launches of R1 at batch 1", most_launches(chip, R1, BATCH_OF_ONE), 999)
    passes = max(launch.cut_off_passes for launch in record(chip, R1).decode[1].named("sample"))
    yield at_most("passes over the logits for top-k and top-p together", 2 * passes, 8)


def model_figures(chip: Chip, setup: Setup) -> Figures:
    names = ("launches at batch 1", "launches at any batch", "launches for 8k")
    for name, steps, limit in zip(
        names, (BATCH_OF_ONE, ANY_BATCH, PROMPT), MOST_LAUNCHES[setup], strict=True
    ):
        yield at_most(name, most_launches(chip, setup, steps), limit)
    products = [x for step in record(chip, setup).decode.values() for x in step.products()]
    dense = [product for product in products if not product.experts and product.heads == 1]
    yield at_most("reads of a dense weight in a decode step", max(x.row_blocks for x in dense), 1)
    large = (product for product in products if product.experts or product.weight_bytes() > 2**23)
    yield at_most(
        "idle warps for experts, or for a weight above 8 MiB", max(map(idle_warps, large)), 0
    )


BUDGETS = {
    "Expert decode": expert_decode,
    "Latent attention in prefill": latent_prefill,
    "Quantised products of 17 to 128 rows": quantised_products,
    "GEMM and attention": gemm_and_attention,
    "Verifying drafts": verification,
    "Collectives": collectives,
    "Delta rule": delta_rule,
    "Indexer": indexer,
    "Fusions": fusions,
}
