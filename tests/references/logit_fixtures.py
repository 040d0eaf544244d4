"""Writes what transformers makes of a model and a prompt."""

from collections.abc import Iterable
from pathlib import Path

import torch
import transformers
from expected import write_expected


def load_in_fp32(model: str | Path, **options: object) -> torch.nn.Module:
    return transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32, **options)


def case_at(logits: torch.Tensor, position: int) -> dict:
    """Keeps the likeliest tokens' logits and an even spread of others."""
    row = logits[position]
    tokens = row.topk(8).indices.tolist() + list(range(0, len(row), len(row) // 40))
    values = [round(value, 4) for value in row[tokens].tolist()]
    return {"position": position, "tokens": tokens, "logits": values}


def write_logits(
    name: str, model: torch.nn.Module, prompt: list[int], positions: Iterable[int], fields: dict
) -> None:
    with torch.no_grad():
        logits = model.eval()(torch.tensor([prompt])).logits[0]
    cases = [case_at(logits, position) for position in sorted(positions)]
    library = getattr(model, "library", "transformers")
    write_expected(f"{name}-logits", library, {**fields, "prompt": prompt}, cases)
