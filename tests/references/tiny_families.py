"""Tiny seeded checkpoints of Qwen's models with experts, DeepSeek-R1, GLM-5 and gpt-oss.

Sizes and magnitudes are chosen so that each rule of a family moves the logits. scripts/check-traps
shows that they do.
"""

import json
from collections.abc import Callable
from pathlib import Path

import torch
import transformers
from safetensors.torch import load_file, save_file
from tiny_models import VOCABULARY

COMMON = {"vocab_size": VOCABULARY, "hidden_size": 48, "max_position_embeddings": 512}
SMALL_VOCABULARY = 48  # For fixtures that only give logits.

# A norm's input of this size has a mean square near 1e-6, so its epsilon matters.
FAINT = 2**-10


def draw(name: str, noise: torch.Tensor) -> torch.Tensor:
    if name.endswith("e_score_correction_bias"):
        return 0.15 * noise - 0.75  # Most biased scores are negative, and lose to a mask of zero.
    if name.endswith("sinks"):
        return 3 + noise
    if name.endswith("A_log"):
        return 0.5 * noise - 1.5
    if name.endswith("dt_bias"):
        return noise
    if name.endswith("bias"):
        return 0.3 * noise
    if "norm" in name:
        return 1 + 0.3 * noise
    if "embed_tokens" in name:
        return 0.5 * noise
    return noise / noise.shape[-1] ** 0.5


def randomise(model: torch.nn.Module, seed: int) -> torch.nn.Module:
    """Every tensor that the checkpoint will hold, buffers included."""
    generator = torch.Generator().manual_seed(seed)
    for name, tensor in model.state_dict().items():
        tensor.copy_(draw(name, torch.randn(tensor.shape, generator=generator)))
    return model.requires_grad_(False)


def tensors_ending(model: torch.nn.Module, *endings: str) -> list[torch.Tensor]:
    found = [tensor for name, tensor in model.state_dict().items() if name.endswith(endings)]
    if not found:
        raise KeyError(endings)
    return found


def scale(model: torch.nn.Module, factor: float, *endings: str, rows: int | None = None) -> None:
    for tensor in tensors_ending(model, *endings):
        tensor[:rows] *= factor


def save(model: torch.nn.Module, folder: Path, **options: bool) -> None:
    """In bf16, but for the routers' biases, which real checkpoints also keep in fp32."""
    biases = {name: bias.clone() for name, bias in model.named_buffers() if "e_score" in name}
    model.to(torch.bfloat16)
    for name, bias in biases.items():
        model.get_buffer(name).data = bias
    model.save_pretrained(folder, **options)
    (folder / "generation_config.json").unlink(missing_ok=True)


def edit_config(folder: Path, edit: Callable[[dict], object]) -> None:
    config = json.loads((folder / "config.json").read_text())
    edit(config)
    (folder / "config.json").write_text(json.dumps(config, indent=2, sort_keys=True) + "\n")


def add_unused_tensors(folder: Path, *names: str) -> None:
    tensors = load_file(folder / "model.safetensors")
    tensors |= {name: torch.ones(4, dtype=torch.bfloat16) for name in names}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def use_older_dialect(config: dict) -> None:
    """That of transformers 4, in which most published checkpoints are."""
    rope = config.pop("rope_parameters")
    kind = rope.pop("rope_type")
    config["torch_dtype"] = config.pop("dtype")
    config["rope_theta"] = rope.pop("rope_theta")
    config["rope_scaling"] = None if kind == "default" else {**rope, "type": kind}


def save_qwen3_moe(folder: Path) -> None:
    """A tensor for each expert, and a dense layer between two with experts."""
    config = transformers.Qwen3MoeConfig(
        **COMMON,
        num_hidden_layers=3,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=32,
        intermediate_size=56,
        mlp_only_layers=[1],
        num_experts=8,
        num_experts_per_tok=3,
        moe_intermediate_size=24,
        norm_topk_prob=True,
        rope_parameters={"rope_type": "default", "rope_theta": 500.0},
    )
    save(randomise(transformers.Qwen3MoeForCausalLM(config), seed=3), folder)
    edit_config(folder, use_older_dialect)


def make_qwen3_5(tied: bool, **changes: object) -> torch.nn.Module:
    text = {
        **COMMON,
        "num_hidden_layers": 4,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 32,
        "linear_num_key_heads": 2,
        "linear_num_value_heads": 4,
        "linear_key_head_dim": 16,
        "linear_value_head_dim": 24,
        "num_experts": 6,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 16,
        "shared_expert_intermediate_size": 32,
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": 500.0,
            "partial_rotary_factor": 0.25,
            "mrope_interleaved": True,
            "mrope_section": [2, 1, 1],
        },
        **changes,
    }
    vision = {
        "depth": 1,
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_heads": 1,
        "patch_size": 2,
        "out_hidden_size": text["hidden_size"],
        "num_position_embeddings": 4,
    }
    config = transformers.Qwen3_5MoeConfig(
        text_config=text, vision_config=vision, tie_word_embeddings=tied
    )
    model = randomise(transformers.Qwen3_5MoeForConditionalGeneration(config), seed=4)
    for name, tensor in model.state_dict().items():
        if "norm" in name and "linear_attn" not in name:
            tensor -= 1
    if tied:
        scale(model, 4, "embed_tokens.weight")  # It was drawn last as a head, and so is small.
    scale(model, 3, "self_attn.o_proj.weight")
    # The norm of a head's output magnifies rounding, so each such layer adds only a little.
    scale(model, 0.25, "linear_attn.out_proj.weight")
    scale(model, 0.5, "down_proj", "down_proj.weight")
    # Some heads of the delta rule are faint: a query, its key, and the values of two others.
    for taps in tensors_ending(model, "conv1d.weight"):
        queries, keys, values = taps.split([2 * 16, 2 * 16, 4 * 24])
        queries[:16] *= FAINT
        keys[:16] *= FAINT
        values[24:72] /= 16
    return model


def save_qwen3_5(folder: Path) -> None:
    """Stacked experts, within a model that also has a vision tower and a draft head."""

    def leave_to_defaults(config: dict) -> None:
        del config["text_config"]["layer_types"]
        config["text_config"].pop("tie_word_embeddings", None)

    save(make_qwen3_5(tied=True), folder, save_original_format=False)
    add_unused_tensors(folder, "mtp.fc.weight", "mtp.layers.0.input_layernorm.weight")
    edit_config(folder, leave_to_defaults)


def save_qwen3_5_text(folder: Path) -> None:
    """The text model alone, which has a config and tensor names of its own."""
    whole = make_qwen3_5(
        tied=False,
        vocab_size=SMALL_VOCABULARY,
        num_hidden_layers=2,
        layer_types=["full_attention", "linear_attention"],
        num_attention_heads=1,
        num_key_value_heads=1,
        num_experts=3,
    )
    model = transformers.Qwen3_5MoeForCausalLM(whole.config.text_config)
    model.model, model.lm_head = whole.model.language_model, whole.lm_head
    save(model, folder)


LATENT = {
    "num_attention_heads": 3,
    "num_key_value_heads": 3,
    "q_lora_rank": 40,
    "kv_lora_rank": 32,
    "qk_nope_head_dim": 24,
    "qk_rope_head_dim": 16,
    "v_head_dim": 20,
    "first_k_dense_replace": 1,
    "intermediate_size": 56,
    "moe_intermediate_size": 16,
    "routed_scaling_factor": 2.5,
}


def make_latents_faint(model: torch.nn.Module) -> None:
    scale(model, FAINT, "q_a_proj.weight")
    scale(model, FAINT, "kv_a_proj_with_mqa.weight", rows=model.config.kv_lora_rank)
    scale(model, 2, "o_proj.weight")
    scale(model, 0.5, "experts.down_proj")


def save_deepseek(folder: Path) -> None:
    """With YaRN, groups of experts, and a draft layer after the last."""
    config = transformers.DeepseekV3Config(
        **{**COMMON, "max_position_embeddings": 40 * 512},
        **LATENT,
        num_hidden_layers=3,
        n_routed_experts=16,
        num_experts_per_tok=3,
        n_group=4,
        topk_group=2,
        rope_parameters={
            "rope_type": "yarn",
            "rope_theta": 1000.0,
            "factor": 40.0,
            "original_max_position_embeddings": 512,
            "mscale": 1.0,
            "mscale_all_dim": 1.0,
        },
    )
    model = randomise(transformers.DeepseekV3ForCausalLM(config), seed=5)
    make_latents_faint(model)
    scale(model, 0.7, "q_b_proj.weight")  # YaRN's gain sharpens attention enough.
    save(model, folder)
    add_unused_tensors(folder, "model.layers.3.enorm.weight", "model.layers.3.eh_proj.weight")
    edit_config(folder, use_older_dialect)


def save_deepseek_options(folder: Path) -> None:
    """What R1 does without: direct queries, biases, and RoPE pairs that are half a head apart."""
    config = transformers.DeepseekV3Config(
        **{**COMMON, **LATENT, "vocab_size": SMALL_VOCABULARY, "q_lora_rank": None},
        num_hidden_layers=1,
        attention_bias=True,
        rope_interleave=False,
    )
    save(randomise(transformers.DeepseekV3ForCausalLM(config), seed=5), folder)


def make_glm(**changes: object) -> torch.nn.Module:
    settings = {
        **COMMON,
        **LATENT,
        "num_hidden_layers": 2,
        "n_routed_experts": 8,
        "num_experts_per_tok": 3,
        "index_n_heads": 4,
        "index_head_dim": 32,
        "index_topk": 12,
        "eos_token_id": [1, 2, 3],
        "rope_parameters": {"rope_type": "default", "rope_theta": 500.0},
        **changes,
    }
    config = transformers.GlmMoeDsaConfig(**settings)
    return randomise(transformers.GlmMoeDsaForCausalLM(config), seed=6)


def save_glm(folder: Path) -> None:
    """Its indexer keeps a tenth of the prompt."""
    model = make_glm()
    make_latents_faint(model)
    scale(model, FAINT, "indexer.wk.weight")
    for bias in tensors_ending(model, "e_score_correction_bias"):
        bias += 70  # Where bf16 would lose what tells the experts apart.
    save(model, folder)


def make_gpt_oss(**changes: object) -> torch.nn.Module:
    settings = {
        **COMMON,
        "max_position_embeddings": 32 * 300,
        "num_hidden_layers": 2,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 32,
        "sliding_window": 12,
        "num_local_experts": 8,
        "num_experts_per_tok": 3,
        "intermediate_size": 40,
        # The ramp runs from 0.54 to 5.19, far from where rounding would put its ends.
        "rope_parameters": {
            "rope_type": "yarn",
            "rope_theta": 150000.0,
            "factor": 32.0,
            "truncate": False,
            "original_max_position_embeddings": 300,
        },
        **changes,
    }
    config = transformers.GptOssConfig(**settings)
    model = randomise(transformers.GptOssForCausalLM(config), seed=7)
    # Gates on both sides of the clamp, and many near zero, where the sigmoid's slope shows.
    scale(model, 5, "gate_up_proj", "gate_up_proj_bias")
    scale(model, 1 / 16, "down_proj")
    return model


def save_gpt_oss(folder: Path) -> None:
    save(make_gpt_oss(), folder)
    edit_config(folder, lambda config: config.pop("layer_types"))


EXPERT_FAMILIES = {
    "tiny-qwen3-moe": save_qwen3_moe,
    "tiny-qwen3.5": save_qwen3_5,
    "tiny-deepseek": save_deepseek,
    "tiny-glm": save_glm,
    "tiny-gpt-oss": save_gpt_oss,
    "qwen3.5-text": save_qwen3_5_text,
    "deepseek-options": save_deepseek_options,
}
