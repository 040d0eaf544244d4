"""An MTP head for each tiny model of a family that has one, and the logits of its guesses.

transformers skips these weights. So a head is one of its decoder layers with a final norm, behind
the input stage that vLLM and ATOM give it: a projection of the next token's normed embedding and
the model's normed output, in that order.
"""

import copy
import itertools
import json
import tempfile
from pathlib import Path

import torch
from clear_prompts import LEAST_MARGIN, Margins
from expected import FIXTURES, empty_fixture, write_expected
from family_fixtures import load_family
from logit_fixtures import case_at
from safetensors.torch import load_file, save_file
from tiny_families import draw, randomise, save

MODELS = ["tiny-deepseek", "tiny-glm", "tiny-qwen3.5"]

# The last is a second guess, which starts from the head's own output.
POSITIONS = [4, 17, 18, 19]

ONE_LAYER = {"first_k_dense_replace": 0, "mlp_layer_types": ["sparse"], "num_hidden_layers": 1}


def norm(values: torch.Tensor, weight: torch.Tensor, epsilon: float) -> torch.Tensor:
    return weight * values * torch.rsqrt(values.pow(2).mean(-1, keepdim=True) + epsilon)


def save_layer(text_model: torch.nn.Module, seed: int, folder: Path) -> torch.nn.Module:
    config = copy.deepcopy(text_model.config)
    for key, value in ONE_LAYER.items():
        if hasattr(config, key):
            setattr(config, key, value)
    for key in ("layer_types", "indexer_types"):
        if getattr(config, key, None):
            setattr(config, key, getattr(config, key)[-1:])
    save(randomise(type(text_model)(config), seed), folder)
    return load_family(folder)


def rename(layer: dict, inputs: dict, main_layers: int, is_qwen: bool) -> dict:
    if is_qwen:
        names = {"embedding": "pre_fc_norm_embedding", "hidden": "pre_fc_norm_hidden"}
        prefix, layer_prefix, names = "mtp.", "mtp.layers.0.", names | {"both": "fc", "end": "norm"}
    else:
        prefix = layer_prefix = f"model.layers.{main_layers}."
        names = {"embedding": "enorm", "hidden": "hnorm", "both": "eh_proj"}
        names["end"] = "shared_head.norm"
    final_norm = next(layer[name] for name in layer if ".0." not in name and "norm" in name)
    tensors = {f"{prefix}{names[k]}.weight": v for k, v in (inputs | {"end": final_norm}).items()}
    own = {name: tensor for name, tensor in layer.items() if "layers.0." in name}
    return tensors | {layer_prefix + k.partition("layers.0.")[2]: v for k, v in own.items()}


@torch.no_grad()
def write_draft_fixture(name: str) -> None:
    model = load_family(FIXTURES / name)
    is_qwen = hasattr(model.model, "language_model")
    text_model = model.model.language_model if is_qwen else model.model
    config = text_model.config
    expectation = json.loads((FIXTURES / "expected" / f"{name}-logits.json").read_text())
    prompt = expectation["prompt"][: POSITIONS[-1] + 2]
    hidden = text_model(torch.tensor([prompt[:-2]])).last_hidden_state[0]
    embedded = text_model.embed_tokens(torch.tensor(prompt[1:]))

    generator = torch.Generator().manual_seed(0)
    size = config.hidden_size
    inputs = {
        key: draw(kind, torch.randn(shape, generator=generator)).bfloat16()
        for key, kind, shape in [
            ("embedding", "norm", [size]),
            ("hidden", "norm", [size]),
            ("both", "matrix", [size, 2 * size]),
        ]
    }

    def run_head(layer: torch.nn.Module, states: torch.Tensor) -> torch.Tensor:
        parts = [("embedding", embedded[: len(states)]), ("hidden", states)]
        offset = 1 if is_qwen else 0
        normed = [norm(x, offset + inputs[k].float(), config.rms_norm_eps) for k, x in parts]
        mixed = torch.cat(normed, -1) @ inputs["both"].float().T
        return layer(inputs_embeds=mixed[None]).last_hidden_state[0]

    for seed in itertools.count():
        with tempfile.TemporaryDirectory() as scratch:
            layer = save_layer(text_model, seed, Path(scratch))
            stored = load_file(Path(scratch) / "model.safetensors")
        states = torch.cat([hidden, run_head(layer, hidden)[-1:]])
        with Margins(len(states)) as margins:
            logits = model.lm_head(run_head(layer, states))
        if margins.narrowest[POSITIONS].min() >= LEAST_MARGIN:
            break

    tensors = rename(stored, inputs, config.num_hidden_layers, is_qwen)
    save_file(tensors, empty_fixture(f"{name}-head") / "model.safetensors", {"format": "pt"})
    cases = [case_at(logits, position) for position in POSITIONS]
    write_expected(f"{name}-head-logits", "transformers", {"prompt": prompt}, cases)


def write_draft_fixtures() -> None:
    for name in MODELS:
        write_draft_fixture(name)
