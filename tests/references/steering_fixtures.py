"""Writes what transformers makes of the scores of a prompt, and of settings that steer tokens.

transformers has the bias, the minimum length and the repetition penalty. It lacks OpenAI's two
penalties, so `OutputPenalties` adds those by OpenAI's formula, after the others as vLLM does.
"""

import torch
import transformers
from clear_prompts import MOST_DRAWS
from expected import FIXTURES, write_expected
from logit_fixtures import load_in_fp32
from sampling_fixtures import LEAST_LEAD

OUTPUT_TOKENS = 12
SCORED_TOKENS = 150  # This is more than two pages.


class OutputPenalties(transformers.LogitsProcessor):
    def __init__(self, prompt_length: int, fields: dict):
        self.prompt_length = prompt_length
        self.presence = fields.get("presence_penalty", 0)
        self.frequency = fields.get("frequency_penalty", 0)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        counts = torch.bincount(input_ids[0, self.prompt_length :], minlength=scores.shape[1])
        return scores - self.frequency * counts - self.presence * (counts > 0)


def generate(
    model: transformers.GenerationMixin, prompt: list[int], fields: dict
) -> tuple[list[int], list[float], float]:
    """Returns the output, its unsteered log-probabilities, and the smallest lead of a choice."""
    biases = [[[int(token)], bias] for token, bias in fields.get("logit_bias", {}).items()]
    output = model.generate(
        torch.tensor([prompt]),
        do_sample=False,
        max_new_tokens=OUTPUT_TOKENS,
        min_new_tokens=fields.get("min_tokens"),
        eos_token_id=fields.get("stop_token_ids"),
        sequence_bias=biases or None,
        repetition_penalty=fields.get("repetition_penalty", 1.0),
        logits_processor=[OutputPenalties(len(prompt), fields)],
        return_dict_in_generate=True,
        output_scores=True,
        output_logits=True,
    )
    tokens = output.sequences[0, len(prompt) :]
    logprobs = torch.cat(output.logits).log_softmax(-1)[range(len(tokens)), tokens]
    best = torch.cat(output.scores).topk(2).values
    lead = float((best[:, 0] - best[:, 1]).min())
    return tokens.tolist(), [round(value, 4) for value in logprobs.tolist()], lead


def settings_for(prompt: list[int], plain: list[int]) -> list[dict]:
    return [
        {"presence_penalty": 1.5},
        {"frequency_penalty": 0.6},
        {"logit_bias": {str(plain[0]): -100.0, str(plain[-1]): -1.0, str(prompt[1]): 2.0}},
        {"min_tokens": 4, "stop_token_ids": sorted(set(plain))},
        {
            "logit_bias": {str(prompt[1]): 8.0},
            "repetition_penalty": 1.5,
            "presence_penalty": -0.5,
            "frequency_penalty": 0.9,
        },
    ]


def draw_case(model: transformers.GenerationMixin, kind: int) -> dict:
    """Draws prompts until each of the settings changes the output, and no choice is close."""
    generator = torch.Generator().manual_seed(kind)
    for _ in range(MOST_DRAWS):
        prompt = torch.randint(1, 400, (70,), generator=generator).tolist()
        fields = settings_for(prompt, generate(model, prompt, {})[0])[kind]
        tokens, logprobs, lead = generate(model, prompt, fields)
        others = ({key: fields[key] for key in fields if key != name} for name in fields)
        if lead >= LEAST_LEAD and all(generate(model, prompt, o)[0] != tokens for o in others):
            return {"prompt": prompt, "fields": fields, "tokens": tokens, "logprobs": logprobs}
    raise RuntimeError(f"no prompt makes every choice clear with {fields}")


def write_prompt_scores(model: torch.nn.Module) -> None:
    prompt = torch.randint(400, (SCORED_TOKENS,), generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        rows = model(prompt[None]).logits[0].log_softmax(-1)
    cases = [
        {
            "logprob": round(float(row[token]), 4),
            "rank": int((row >= row[token]).sum()),
            "best": round(float(row.max()), 4),
        }
        for row, token in zip(rows[:-1], prompt[1:], strict=True)
    ]
    write_expected("tiny-qwen3-scores", "transformers", {"prompt": prompt.tolist()}, cases)


def write_steering_expectations() -> None:
    model = load_in_fp32(FIXTURES / "tiny-qwen3")
    cases = [draw_case(model, kind) for kind in range(5)]
    write_expected("tiny-qwen3-steering", "transformers", {"max_tokens": OUTPUT_TOKENS}, cases)
    write_prompt_scores(model)
