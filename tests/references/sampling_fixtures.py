"""Writes what transformers makes of the repetition penalty, min-p and the order of all settings."""

import torch
import transformers
from expected import FIXTURES, write_expected
from logit_fixtures import load_in_fp32

VOCABULARY = 70  # A set of tokens then ends within its third word.

SETTINGS = [
    {"temperature": 1.0, "top_k": 0, "top_p": 1.0, "min_p": 0.1, "repetition_penalty": 1.0},
    {"temperature": 1.5, "top_k": 0, "top_p": 1.0, "min_p": 0.0, "repetition_penalty": 1.8},
    {"temperature": 0.7, "top_k": 20, "top_p": 0.8, "min_p": 0.0, "repetition_penalty": 1.1},
    {"temperature": 2.0, "top_k": 30, "top_p": 0.7, "min_p": 0.3, "repetition_penalty": 0.7},
]


def write_probabilities(model: transformers.GenerationMixin) -> None:
    """generate() builds the list of processors, so their order is its own."""
    generator = torch.Generator().manual_seed(0)
    logits = (2 * torch.randn(1, VOCABULARY, generator=generator)).round(decimals=3)
    seen = torch.randperm(VOCABULARY, generator=generator)[: VOCABULARY // 2]
    cases = []
    for settings in SETTINGS:
        config = transformers.GenerationConfig(do_sample=True, num_beams=1, **settings)
        processors = model._get_logits_processor(config, device="cpu")
        shares = processors(seen[None], logits.clone()).softmax(-1)[0].tolist()
        cases.append({**settings, "probabilities": [round(share, 6) for share in shares]})
    fields = {"logits": [round(logit, 3) for logit in logits[0].tolist()], "seen": seen.tolist()}
    write_expected("sampling", "transformers", fields, cases)


def write_penalised_outputs(model: transformers.GenerationMixin) -> None:
    cases = []
    for prompt in ([5, 9, 5, 200], list(range(40, 300))):
        outputs = {}
        for name, penalty in (("plain", 1.0), ("penalised", 1.5)):
            output = model.generate(
                torch.tensor([prompt]),
                do_sample=False,
                max_new_tokens=16,
                eos_token_id=None,
                repetition_penalty=penalty,
            )
            outputs[name] = output[0, len(prompt) :].tolist()
        cases.append({"prompt": prompt, **outputs})
    write_expected("tiny-qwen3-penalty", "transformers", {"repetition_penalty": 1.5}, cases)


def write_sampling_expectations() -> None:
    model = load_in_fp32(FIXTURES / "tiny-qwen3")
    write_probabilities(model)
    write_penalised_outputs(model)
