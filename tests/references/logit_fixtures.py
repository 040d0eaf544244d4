"""Writes what transformers makes of a model and a prompt."""

from collections.abc import Iterable
from pathlib import Path

import torch
import transformers
from expected import write_expected


def load_in_fp32(model: str | Path, **options: object) -> torch.nn.Module:
    return transformers.AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32, **options)


def write_logits(
    name: str, model: torch.nn.Module, prompt: list[int], positions: Iterable[int], fields: dict
) -> None:
    """Keeps, at each position, the likeliest tokens' logits and an even spread of others."""
    with torch.no_grad():
        logits = model.eval()(torch.tensor([prompt])).logits[0]
    vocabulary = logits.shape[1]
    cases = []
    for position in sorted(positions):
        row = logits[position]
        tokens = row.topk(8).indices.tolist() + list(range(0, vocabulary, vocabulary // 40))
        values = [round(value, 4) for value in row[tokens].tolist()]
        cases.append({"position": position, "tokens": tokens, "logits": values})
    write_expected(f"{name}-logits", "transformers", {**fields, "prompt": prompt}, cases)
