"""What lm-eval makes of awkward replies, under the settings of InferenceX's GSM8K task."""

import random

from expected import write_expected
from lm_eval.api.metrics import exact_match_hf_evaluate
from lm_eval.api.samplers import ContextSampler
from lm_eval.filters.extraction import RegexFilter

PATTERNS = {"strict": r"#### (\-?[0-9\.\,]+)", "flexible": r"(-?[$0-9.,]{2,})|(-?[0-9]+)"}
IGNORED = [",", r"\$", "(?s).*#### ", r"\.$"]

PIECES = ["#### ", "#### ", "####", "\n", " ", "$", "-", ".", ",", "..", "so ", "\u0663", "00"]
SOLUTIONS = ["7", "-7", "1,200", "0.5"]
ENDINGS = ["#### {}", "#### {}.", "#### ${}", "#### {}\nDone.", "It is {}", "{} pies, sir.", ""]


def mark(reply: str, solution: str, pattern: str) -> list:
    [[extracted]] = RegexFilter(pattern, group_select=-1).apply([[reply]], [{}])
    score = exact_match_hf_evaluate([extracted], [solution], IGNORED, ignore_case=True)
    return [extracted, bool(score["exact_match"])]


def write_gsm8k_expectations() -> None:
    generator = random.Random(0)
    cases = []
    for _ in range(250):
        number = generator.choice(SOLUTIONS)
        pieces = generator.choices([*PIECES, number, number.replace(",", "")], k=6)
        pieces.insert(generator.choice([3, 6, 6]), generator.choice(ENDINGS).format(number))
        reply, solution = "".join(pieces), f"It costs $3, and 2.\n#### {number}"
        marks = {name: mark(reply, solution, pattern) for name, pattern in PATTERNS.items()}
        cases.append({"reply": reply, "solution": solution, **marks})

    draws = []
    for population, count in [(7473, 5), (64, 5), (21, 5), (22, 5), (85, 8), (86, 8)]:
        sampler = ContextSampler(list(range(population)), rnd=1234)
        samples = [sampler.sample(count) for _ in range(3)]
        draws.append({"population": population, "samples": samples})
    write_expected("gsm8k-marks", "lm-eval", {"draws": draws}, cases)
