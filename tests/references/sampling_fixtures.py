"""Writes what transformers makes of the repetition penalty, min-p and the order of all settings."""

import torch
import transformers
from clear_prompts import MOST_DRAWS
from expected import FIXTURES, write_expected
from logit_fixtures import load_in_fp32

VOCABULARY = 70  # A set of tokens then ends within its third word.

PENALTY = 1.5

# An engine that rounds to bf16 may rightly settle a near tie of two logits the other way.
LEAST_LEAD = 0.1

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


def generate_greedily(
    model: transformers.GenerationMixin, prompt: list[int], penalty: float
) -> tuple[list[int], float]:
    """Returns the output, and the smallest lead of a chosen token over the next best."""
    output = model.generate(
        torch.tensor([prompt]),
        do_sample=False,
        max_new_tokens=16,
        eos_token_id=None,
        repetition_penalty=penalty,
        return_dict_in_generate=True,
        output_scores=True,
    )
    best = torch.cat(output.scores).topk(2).values
    return output.sequences[0, len(prompt) :].tolist(), float((best[:, 0] - best[:, 1]).min())


def draw_penalised_case(model: transformers.GenerationMixin, length: int) -> dict:
    """Draws prompts until the penalty changes the output, and no penalised choice is close."""
    generator = torch.Generator().manual_seed(0)
    for _ in range(MOST_DRAWS):
        prompt = torch.randperm(model.config.vocab_size, generator=generator)[:length].tolist()
        prompt[2] = prompt[0]  # A token that occurs twice is penalised once.
        penalised, lead = generate_greedily(model, prompt, PENALTY)
        if lead < LEAST_LEAD:
            continue
        plain, _ = generate_greedily(model, prompt, 1.0)
        if plain != penalised:
            return {"prompt": prompt, "plain": plain, "penalised": penalised}
    raise RuntimeError(f"no prompt of {length} tokens makes every choice clear")


def write_penalised_outputs(model: transformers.GenerationMixin) -> None:
    cases = [draw_penalised_case(model, length) for length in (4, 260)]
    write_expected("tiny-qwen3-penalty", "transformers", {"repetition_penalty": PENALTY}, cases)


def write_sampling_expectations() -> None:
    model = load_in_fp32(FIXTURES / "tiny-qwen3")
    write_probabilities(model)
    write_penalised_outputs(model)
