"""Kimi-K3 as mlx-lm computes it on the CPU, since transformers does not have that model."""

import json
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import mlx.core as mx
import numpy as np
import torch
from mlx.utils import tree_flatten
from mlx_lm.models import kimi_k3

choose_experts = kimi_k3._group_expert_select


def show_choice(gates: mx.array, bias: mx.array, taken: int, *rest: object) -> tuple:
    """Repeats the router's choice in PyTorch, where clear_prompts.py looks for close ones."""
    torch.from_numpy(np.array(mx.sigmoid(gates) + bias)).topk(taken)
    return choose_experts(gates, bias, taken, *rest)


def make_model(config: dict) -> kimi_k3.Model:
    return kimi_k3.Model(kimi_k3.ModelArgs.from_dict(config))


def count_mlx_numbers(config: dict) -> int:
    """MLX computes no array until it is needed, so a full-size model takes no memory."""
    return sum(array.size for _, array in tree_flatten(make_model(config).parameters()))


class MlxModel:
    """It runs in fp32, and is called like a model of transformers."""

    library = "mlx-lm"

    def __init__(self, folder: Path) -> None:
        self.model = make_model(json.loads((folder / "config.json").read_text()))
        stored = mx.load(str(folder / "model.safetensors"))
        wide = {name: array.astype(mx.float32) for name, array in stored.items()}
        self.model.load_weights(list(self.model.sanitize(wide).items()), strict=True)
        self.model.eval()
        self.config = SimpleNamespace(get_text_config=lambda: self.model.args.text_config)

    def eval(self) -> "MlxModel":
        return self

    def __call__(self, tokens: torch.Tensor, **_: object) -> SimpleNamespace:
        with mock.patch.object(kimi_k3, "_group_expert_select", show_choice):
            logits = self.model(mx.array(tokens.tolist()))
        return SimpleNamespace(logits=torch.from_numpy(np.array(logits)))
