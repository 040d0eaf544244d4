"""The tiny families, with the logits that transformers or mlx-lm computes from their files."""

import json
from pathlib import Path

import torch
import transformers
from clear_prompts import draw_clear_prompt
from expected import empty_fixture
from logit_fixtures import write_logits
from mlx_reference import MlxModel
from power_of_two_checkpoints import POWER_OF_TWO_CHECKPOINTS
from tiny_families import EXPERT_FAMILIES
from tiny_kimi_k3 import save_kimi_k3
from tiny_sparse_families import SPARSE_FAMILIES
from tiny_usual_families import USUAL_FAMILIES

FAMILIES = EXPERT_FAMILIES | USUAL_FAMILIES | SPARSE_FAMILIES | POWER_OF_TWO_CHECKPOINTS
FAMILIES["tiny-kimi-k3"] = save_kimi_k3

# A test feeds the tokens from one of these to the next in one step. So there are chunks, some
# across pages of 32 and of 64 tokens, and runs of cached decoding.
POSITIONS = [0, 1, 2, 9, 30, 31, 32, 33, 70, 71, 72, 109, *range(110, 120)]

# These go on past several blocks of an indexer, and past the ring that holds a window on the CPU.
LONG_POSITIONS = [
    *POSITIONS[:12],
    126,
    127,
    128,
    129,
    180,
    190,
    191,
    192,
    193,
    250,
    *range(254, 270),
]
LONG_FAMILIES = [
    "tiny-qwen2",
    "tiny-mistral",
    "tiny-phi3",
    "tiny-gemma3",
    "tiny-deepseek-v4",
    "tiny-minimax-m3",
]


def load_family(folder: Path, **options: object) -> torch.nn.Module:
    """In fp32, with the plainest of transformers' implementations, and no weight left to chance."""
    if json.loads((folder / "config.json").read_text())["model_type"] == "kimi_k3":
        return MlxModel(folder)
    architecture = transformers.AutoConfig.from_pretrained(folder).architectures[0]
    model, report = getattr(transformers, architecture).from_pretrained(
        folder,
        dtype=torch.float32,
        attn_implementation="eager",
        experts_implementation="eager",
        output_loading_info=True,
        **options,
    )
    if report["missing_keys"]:
        raise KeyError(f"{folder} lacks {report['missing_keys']}")
    return model.float().eval()


def write_clear_logits(name: str, model: torch.nn.Module, positions: list[int]) -> None:
    write_logits(name, model, draw_clear_prompt(model, positions[-1] + 1), positions, {})


def write_family_fixture(name: str) -> None:
    folder = empty_fixture(name)
    FAMILIES[name](folder)
    write_clear_logits(
        name, load_family(folder), LONG_POSITIONS if name in LONG_FAMILIES else POSITIONS
    )
