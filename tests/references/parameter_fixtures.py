"""The numbers in each full-size model of configs/models, as transformers or mlx-lm builds it."""

import json

import torch
import transformers
from expected import FIXTURES, write_expected
from mlx_reference import count_mlx_numbers


def count_numbers(settings: dict) -> int:
    """Of the text model, without draft layers. A tied matrix counts once."""
    if settings["model_type"] == "kimi_k3":
        return count_mlx_numbers(settings)
    with torch.device("meta"):
        text = settings.get("text_config", settings)
        if text["model_type"] == "kimi_k2":  # Its checkpoints name DeepSeek-V3's class.
            text["model_type"] = "deepseek_v3"
        config = transformers.AutoConfig.for_model(**text)
        model = transformers.AutoModelForCausalLM.from_config(config)
    tensors = {id(tensor): tensor for tensor in model.state_dict(keep_vars=True).values()}
    return sum(tensor.numel() for tensor in tensors.values())


def write_parameter_counts() -> None:
    cases = []
    for file in sorted(FIXTURES.parents[1].glob("configs/models/*/config.json")):
        settings = json.loads(file.read_text())
        settings.pop("quantization_config", None)
        cases.append({"model": file.parent.name, "parameters": count_numbers(settings)})
    write_expected("parameters", "transformers", {}, cases)
