"""Prompts on which no choice of experts or of cached tokens is close.

An engine that rounds to bf16 may rightly settle a near tie the other way, and its logits then have
little to do with ours.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

# Between the last candidate taken and the first one left, in standard deviations of them all.
LEAST_MARGIN = 0.05

MASKED = -1e30
MOST_DRAWS = 20_000


class Margins(TorchFunctionMode):
    """While it is active, notes each position's narrowest margin in any top-k."""

    def __init__(self, length: int) -> None:
        super().__init__()
        self.narrowest = torch.full([length], torch.inf)

    def __torch_function__(
        self, function: Callable, types: tuple, args: tuple = (), kwargs: dict | None = None
    ) -> object:
        result = function(*args, **(kwargs or {}))
        if function in (torch.topk, torch.Tensor.topk):
            note = self.note_blocks if args[0].ndim == 4 else self.note
            note(args[0], taken=result.values.shape[-1])
        return result

    def note_blocks(self, scores: torch.Tensor, taken: int) -> None:
        """The scores are [batch, head, position, block], and too few to have a deviation."""
        if taken < scores.shape[-1]:
            ranked = scores[0].sort(descending=True).values
            margin = 2 * (ranked[..., taken - 1] - ranked[..., taken]) / ranked[..., taken].abs()
            self.narrowest = torch.fmin(self.narrowest, margin.nan_to_num(torch.inf).amin(0))

    def note(self, scores: torch.Tensor, taken: int) -> None:
        scores = scores.flatten(end_dim=-2)
        # A group's two best scores have a row for each group. Only their sum is used.
        if len(scores) != len(self.narrowest) or taken == scores.shape[1]:
            return
        ranked = scores.sort(descending=True).values
        ranked[ranked < MASKED] = torch.nan
        spread = (ranked - ranked.nanmean(1, keepdim=True)).square().nanmean(1).sqrt()
        margin = (ranked[:, taken - 1] - ranked[:, taken]) / (spread + 1e-30)
        self.narrowest = torch.fmin(self.narrowest, margin)


def draw_clear_prompt(model: torch.nn.Module, length: int) -> list[int]:
    """Draws the first token with a close choice again, which leaves those before it as they are."""
    vocabulary = model.config.get_text_config().vocab_size
    generator = np.random.default_rng(0)
    prompt = generator.integers(vocabulary, size=length).tolist()
    settled = 0
    for _ in range(MOST_DRAWS):
        tried = prompt[: settled + 8]
        with torch.no_grad(), Margins(len(tried)) as margins:
            model(torch.tensor([tried]), use_cache=False)
        close = (margins.narrowest < LEAST_MARGIN).nonzero()
        settled = int(close[0]) if len(close) > 0 else len(tried)
        if settled == length:
            return prompt
        if len(close) > 0:
            prompt[settled] = int(generator.integers(vocabulary))
    raise RuntimeError(f"no token makes the choices at position {settled} clear")
