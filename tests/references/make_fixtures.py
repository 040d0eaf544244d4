"""Regenerates tests/fixtures: tiny seeded models, and what outside libraries make of them.

Run it through scripts/make-fixtures, which installs those libraries.
"""

import json
from importlib import metadata
from pathlib import Path

import numpy as np
import tokenizers
import torch
import transformers
from draft_fixtures import write_draft_fixtures
from expected import FIXTURES, empty_fixture, write_expected
from family_fixtures import FAMILIES, write_family_fixture
from family_text_fixtures import write_family_text_expectations
from format_fixtures import write_format_fixture, write_quantiser_cases
from gsm8k_fixtures import write_gsm8k_expectations
from logit_fixtures import load_in_fp32, write_logits
from parameter_fixtures import write_parameter_counts
from quantised_checkpoints import CHECKPOINTS
from samples import CONVERSATIONS, PASSAGE, TEXTS
from sampling_fixtures import write_sampling_expectations
from sentencepiece_fixtures import write_sentencepiece_expectations
from steering_fixtures import write_steering_expectations
from template_fixtures import write_template_expectations
from tiktoken_fixtures import write_tiktoken_fixture
from tiny_caller import save_tiny_caller
from tiny_models import save_tiny_llama, save_tiny_qwen3
from transformers.utils.chat_template_utils import render_jinja_template

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REAL_COMMIT = "12fd25f77366fa6b3b4b768ec3050bf629380bac"

# Longer than a page of the KV cache and than a block of attention keys.
TINY_PROMPT_LENGTH = 300

ROPE_VARIANTS = {
    "yarn": {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 128},
    "linear": {"rope_type": "linear", "factor": 2.0},
}

# Our names for the formats, and the files in which the trl package has the models' own templates.
CHAT_TEMPLATES = {
    "chatml": "qwen3_instruct_2507",
    "qwen3": "qwen3",
    "qwen3-thinking": "qwen3_thinking_2507",
    "llama3": "llama3",
    "llama3.1": "llama3_1",
    "llama3.2": "llama3_2",
}


def write_tokens(name: str, tokenizer: tokenizers.Tokenizer) -> None:
    cases = []
    for text in TEXTS:
        ids = tokenizer.encode(text).ids
        decoded = tokenizer.decode(ids, skip_special_tokens=False)
        cases.append({"text": text, "ids": ids, "decoded": decoded})
    write_expected(f"{name}-tokens", "tokenizers", {}, cases)


def write_dense_logits(name: str, model: torch.nn.Module, prompt: list[int], fields: dict) -> None:
    write_logits(name, model, prompt, {0, 1, 7, 63, 64, 130, 255, 256, len(prompt) - 1}, fields)


def write_tiny_expectations(name: str) -> None:
    folder = FIXTURES / name
    write_tokens(name, tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")))
    config = json.loads((folder / "config.json").read_text())
    prompt = np.random.default_rng(0).integers(config["vocab_size"], size=TINY_PROMPT_LENGTH)
    write_dense_logits(name, load_in_fp32(folder), prompt.tolist(), {})
    if name != "tiny-qwen3":
        return
    for variant, settings in ROPE_VARIANTS.items():
        changed = {**config, "rope_parameters": {**config["rope_parameters"], **settings}}
        model = load_in_fp32(folder, config=transformers.Qwen3Config.from_dict(changed))
        write_dense_logits(f"{name}-{variant}", model, prompt.tolist(), {"config": changed})


def write_real_expectations() -> None:
    raw = tokenizers.Tokenizer.from_pretrained(REAL_MODEL, revision=REAL_COMMIT)
    write_tokens("smollm2", raw)
    model = load_in_fp32(REAL_MODEL, revision=REAL_COMMIT)
    write_dense_logits("smollm2", model, raw.encode(PASSAGE).ids, {})

    tokenizer = transformers.AutoTokenizer.from_pretrained(REAL_MODEL, revision=REAL_COMMIT)
    cases = []
    for messages in CONVERSATIONS[:3]:
        text = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
        prompt = raw.encode(text).ids
        output = model.generate(torch.tensor([prompt]), do_sample=False, max_new_tokens=12)
        reply = tokenizer.decode(output[0, len(prompt) :], skip_special_tokens=True)
        cases.append({"messages": messages, "ids": prompt, "reply": reply})
    write_expected("smollm2-chat", "transformers", {}, cases)


def write_chat_formats() -> None:
    folder = Path(str(metadata.distribution("trl").locate_file("trl/chat_templates")))
    cases = []
    for name, file in CHAT_TEMPLATES.items():
        for messages in CONVERSATIONS:
            for thinking in [True, False] if name == "qwen3" else [True]:
                asks = messages[-1]["role"] == "user"
                rendered, _ = render_jinja_template(
                    [messages],
                    chat_template=(folder / f"{file}.jinja").read_text(),
                    add_generation_prompt=asks,
                    enable_thinking=thinking,
                    bos_token="<|begin_of_text|>",
                    **({"date_string": "TODAY"} if name == "llama3.2" else {}),
                )
                case = {"format": name, "messages": messages, "enable_thinking": thinking}
                cases.append({**case, "add_generation_prompt": asks, "text": rendered[0]})
    write_expected("chat-formats", "transformers", {}, cases)


def write_lengths() -> None:
    cases = []
    for isl, osl in [(1024, 1024), (8192, 1024), (128, 32), (5, 3), (320, 321)]:
        generator = np.random.RandomState(0)
        inputs, outputs = (generator.randint(int(n * 0.8), n + 1, size=40) for n in (isl, osl))
        cases.append(
            {"isl": isl, "osl": osl, "inputs": inputs.tolist(), "outputs": outputs.tolist()}
        )
    write_expected("lengths", "numpy", {}, cases)


def main() -> None:
    torch.set_num_threads(1)  # More only slow models this small.
    empty_fixture("expected")
    save_tiny_llama(empty_fixture("tiny-llama"))
    save_tiny_qwen3(empty_fixture("tiny-qwen3"))
    write_tiny_expectations("tiny-llama")
    write_tiny_expectations("tiny-qwen3")
    for name in FAMILIES:
        write_family_fixture(name)
    write_sampling_expectations()
    write_steering_expectations()
    save_tiny_caller(empty_fixture("tiny-caller"))
    write_draft_fixtures()
    for name in CHECKPOINTS:
        write_format_fixture(name)
    write_quantiser_cases()
    write_parameter_counts()
    write_real_expectations()
    write_chat_formats()
    write_family_text_expectations()
    write_lengths()
    write_sentencepiece_expectations()
    write_template_expectations()
    write_tiktoken_fixture()
    write_gsm8k_expectations()


if __name__ == "__main__":
    main()
