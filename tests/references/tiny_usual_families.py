"""A tiny seeded checkpoint of each family that is Llama with a few changes."""

from pathlib import Path

import torch
import transformers
from tiny_families import (
    COMMON,
    SMALL_VOCABULARY,
    edit_config,
    randomise,
    save,
    scale,
    use_older_dialect,
)

HEADS = {"num_attention_heads": 4, "num_key_value_heads": 2}
DENSE = {
    **COMMON,
    **HEADS,
    "vocab_size": SMALL_VOCABULARY,
    "num_hidden_layers": 2,
    "intermediate_size": 56,
}
ROPE = {"rope_type": "default", "rope_theta": 500.0}
NO_TOKENS = {"bos_token_id": None, "eos_token_id": None, "pad_token_id": None}


def centre_norms_on_zero(model: torch.nn.Module) -> None:
    """For the families whose norms multiply by one plus their weights."""
    for name, tensor in model.state_dict().items():
        if "norm" in name and "linear_attn" not in name:
            tensor -= 1


def save_qwen2(folder: Path) -> None:
    """Only its second layer has a window, which follows from the older dialect's keys."""
    config = transformers.Qwen2Config(
        **DENSE,
        rope_parameters=dict(ROPE),
        use_sliding_window=True,
        sliding_window=12,
        max_window_layers=1,
    )
    save(randomise(transformers.Qwen2ForCausalLM(config), seed=11), folder)
    edit_config(folder, use_older_dialect)
    edit_config(folder, lambda config: config.pop("layer_types"))


def save_mistral(folder: Path) -> None:
    """Every layer has the window, so the model needs no ordinary pages."""
    config = transformers.MistralConfig(
        **DENSE, rope_parameters=dict(ROPE), head_dim=32, sliding_window=20
    )
    save(randomise(transformers.MistralForCausalLM(config), seed=12), folder)


def save_mixtral(folder: Path) -> None:
    config = transformers.MixtralConfig(
        **COMMON,
        **HEADS,
        num_hidden_layers=2,
        intermediate_size=24,
        num_local_experts=6,
        num_experts_per_tok=2,
    )
    save(randomise(transformers.MixtralForCausalLM(config), seed=13), folder)
    edit_config(folder, use_older_dialect)


def save_phi3(folder: Path, original_context: int) -> None:
    """Three quarters of each head are rotated, by LongRoPE."""
    rope = {
        "rope_type": "longrope",
        "rope_theta": 500.0,
        "partial_rotary_factor": 0.75,
        "short_factor": [1, 1.1, 1.3, 1.6, 2, 2.5],
        "long_factor": [1.5, 2, 4, 8, 16, 32],
    }
    config = transformers.Phi3Config(
        **{**DENSE, "hidden_size": 64, "max_position_embeddings": 8192},
        **NO_TOKENS,
        original_max_position_embeddings=original_context,
        rope_parameters=rope,
        sliding_window=100,
    )
    save(randomise(transformers.Phi3ForCausalLM(config), seed=14), folder)


GEMMA = {
    **DENSE,
    **NO_TOKENS,
    "num_hidden_layers": 3,
    "head_dim": 32,
    "query_pre_attn_scalar": 20,
    "sliding_window": 12,
    "layer_types": ["sliding_attention", "full_attention", "sliding_attention"],
    "rope_parameters": {
        "full_attention": {"rope_type": "linear", "rope_theta": 5000.0, "factor": 8.0},
        "sliding_attention": {"rope_type": "default", "rope_theta": 100.0},
    },
}


def randomise_gemma(model: torch.nn.Module) -> torch.nn.Module:
    centre_norms_on_zero(randomise(model, seed=15))
    scale(model, 1.5, "gate_proj.weight")  # GELU and SiLU differ most between one and two.
    return model


def save_gemma3(folder: Path) -> None:
    """With a vision tower, and with the keys of the published checkpoints."""

    def use_published_keys(config: dict) -> None:
        text = config["text_config"]
        for key in ["rope_parameters", "layer_types", "tie_word_embeddings", "hidden_activation"]:
            del text[key]
        del config["tie_word_embeddings"]
        text.update(
            rope_theta=5000.0,
            rope_scaling={"rope_type": "linear", "factor": 8.0},
            rope_local_base_freq=100.0,
            sliding_window_pattern=2,
        )

    vision = {
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "image_size": 4,
        "patch_size": 2,
    }
    config = transformers.Gemma3Config(
        text_config={**GEMMA, "vocab_size": COMMON["vocab_size"]},
        vision_config=vision,
        mm_tokens_per_image=4,
    )
    save(randomise_gemma(transformers.Gemma3ForConditionalGeneration(config)), folder)
    edit_config(folder, use_published_keys)


def save_gemma3_text(folder: Path) -> None:
    save(
        randomise_gemma(transformers.Gemma3ForCausalLM(transformers.Gemma3TextConfig(**GEMMA))),
        folder,
    )


def save_dense_qwen3_5(folder: Path) -> None:
    config = transformers.Qwen3_5TextConfig(
        **DENSE,
        head_dim=32,
        layer_types=["linear_attention", "full_attention"],
        linear_num_key_heads=2,
        linear_num_value_heads=6,
        linear_key_head_dim=16,
        linear_value_head_dim=16,
        rope_parameters={**ROPE, "partial_rotary_factor": 0.25, "mrope_section": [2, 1, 1]},
    )
    model = randomise(transformers.Qwen3_5ForCausalLM(config), seed=16)
    centre_norms_on_zero(model)
    scale(model, 0.25, "linear_attn.out_proj.weight")
    save(model, folder)


USUAL_FAMILIES = {
    "tiny-qwen2": save_qwen2,
    "tiny-mistral": save_mistral,
    "tiny-mixtral": save_mixtral,
    "tiny-phi3": lambda folder: save_phi3(folder, original_context=512),
    "phi3-long": lambda folder: save_phi3(folder, original_context=64),
    "tiny-gemma3": save_gemma3,
    "gemma3-text": save_gemma3_text,
    "qwen3.5-dense": save_dense_qwen3_5,
}
