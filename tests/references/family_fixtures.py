"""The tiny families, with the logits that transformers computes from their saved files."""

from pathlib import Path

import torch
import transformers
from clear_prompts import draw_clear_prompt
from expected import empty_fixture
from logit_fixtures import write_logits
from tiny_families import FAMILIES

# A test feeds the tokens from one of these to the next in one step. So there are chunks, some
# across pages of 32 and of 64 tokens, and runs of cached decoding.
POSITIONS = [0, 1, 2, 9, 30, 31, 32, 33, 70, 71, 72, 109, *range(110, 120)]


def load_family(folder: Path, **options: object) -> torch.nn.Module:
    """In fp32, with the plainest of transformers' implementations, and no weight left to chance."""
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
    write_clear_logits(name, load_family(folder), POSITIONS)
