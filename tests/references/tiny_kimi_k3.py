"""A tiny seeded Kimi-K3, with the keys, tensor names and padding of Moonshot's checkpoint."""

import json
from pathlib import Path

import torch
from safetensors.torch import save_file
from tiny_families import COMMON, FAINT, draw

Shapes = dict[str, tuple[int, ...]]

KDA = {
    "kda_layers": [1, 2, 4],
    "full_attn_layers": [3, 5],
    "num_heads": 4,
    "head_dim": 16,
    "short_conv_kernel_size": 4,
    "gate_lower_bound": -4.0,
    "use_full_rank_gate": True,
}

# The last block of attention residuals is shorter than the others, as in the real model. The caps
# of the activation are low enough to matter.
TEXT = {
    **COMMON,
    "model_type": "kimi_linear",
    "num_hidden_layers": 5,
    "attn_res_block_size": 2,
    "rms_norm_eps": 1e-5,
    "hidden_act": "situ",
    "activation_situ_beta": 1.25,
    "activation_situ_linear_beta": 2.5,
    "num_attention_heads": 4,
    "num_key_value_heads": 4,
    "q_lora_rank": 24,
    "kv_lora_rank": 32,
    "qk_nope_head_dim": 16,
    "qk_rope_head_dim": 8,
    "v_head_dim": 12,
    "mla_use_nope": True,
    "mla_use_output_gate": True,
    "linear_attn_config": KDA,
    "first_k_dense_replace": 3,
    "intermediate_size": 40,
    "num_experts": 6,
    "num_experts_per_token": 2,
    "num_shared_experts": 2,
    "moe_intermediate_size": 16,
    "moe_renormalize": True,
    "routed_scaling_factor": 1.0,
    "routed_expert_hidden_size": 32,
    "latent_moe_use_norm": True,
}

# A mean of blocks magnifies rounding if its scores are large, or if the embedding is small beside
# the layers' results. Without the first two factors, merely rounding the inputs of linear layers to
# bf16 moves the reference's own logits by several times the tolerance.
FACTORS = {
    "embed_tokens": 4,
    "res_proj": 0.4,
    "q_a_proj": FAINT,
    "kv_b_proj": 2.5,
    "routed_expert_up_proj": 0.5,
}


def within(prefix: str, shapes: Shapes) -> Shapes:
    return {prefix + name: shape for name, shape in shapes.items()}


def weights_of(**modules: tuple[int, ...]) -> Shapes:
    return {f"{name}.weight": shape for name, shape in modules.items()}


def kda_shapes(hidden: int) -> Shapes:
    heads, size = KDA["num_heads"], KDA["head_dim"]
    width = heads * size
    return {"A_log": (size,), "dt_bias": (width,)} | weights_of(
        **{f"{letter}_proj": (width, hidden) for letter in "qkvg"},
        **{f"{letter}_conv1d": (width, 1, KDA["short_conv_kernel_size"]) for letter in "qkv"},
        b_proj=(heads, hidden),
        f_a_proj=(size, hidden),
        f_b_proj=(width, size),
        o_norm=(size,),
        o_proj=(hidden, width),
    )


def latent_shapes(text: dict) -> Shapes:
    hidden, heads = text["hidden_size"], text["num_attention_heads"]
    query_rank, rank = text["q_lora_rank"], text["kv_lora_rank"]
    plain, shared, value = (text[f"{kind}_head_dim"] for kind in ["qk_nope", "qk_rope", "v"])
    return weights_of(
        q_a_proj=(query_rank, hidden),
        q_a_layernorm=(query_rank,),
        q_b_proj=(heads * (plain + shared), query_rank),
        kv_a_proj_with_mqa=(rank + shared, hidden),
        kv_a_layernorm=(rank,),
        kv_b_proj=(heads * (plain + value), rank),
        g_proj=(heads * value, hidden),
        o_proj=(hidden, heads * value),
    )


def dense_shapes(hidden: int, width: int) -> Shapes:
    return weights_of(gate_proj=(width, hidden), up_proj=(width, hidden), down_proj=(hidden, width))


def expert_shapes(text: dict) -> Shapes:
    hidden, latent = text["hidden_size"], text["routed_expert_hidden_size"]
    count, width = text["num_experts"], text["moe_intermediate_size"]
    shapes = {"gate.e_score_correction_bias": (count,)} | weights_of(
        gate=(count, hidden),
        routed_expert_down_proj=(latent, hidden),
        routed_expert_norm=(latent,),
        routed_expert_up_proj=(hidden, latent),
    )
    expert = weights_of(w1=(width, latent), w2=(latent, width), w3=(width, latent))
    for index in range(count):
        shapes |= within(f"experts.{index}.", expert)
    return shapes | within("shared_experts.", dense_shapes(hidden, 2 * width))


def model_shapes(text: dict) -> Shapes:
    hidden, table = text["hidden_size"], (text["vocab_size"], text["hidden_size"])

    def scoring(stem: str) -> Shapes:
        return within(stem, weights_of(_res_proj=(1, hidden), _res_norm=(hidden,)))

    shapes = weights_of(embed_tokens=table, norm=(hidden,)) | scoring("output_attn")
    for index in range(text["num_hidden_layers"]):
        is_kda = index + 1 in KDA["kda_layers"]
        layer = weights_of(input_layernorm=(hidden,), post_attention_layernorm=(hidden,))
        layer |= scoring("self_attention") | scoring("mlp")
        layer |= within("self_attn.", kda_shapes(hidden) if is_kda else latent_shapes(text))
        if index < text["first_k_dense_replace"]:
            layer |= within("mlp.", dense_shapes(hidden, text["intermediate_size"]))
        else:
            layer |= within("block_sparse_moe.", expert_shapes(text))
        shapes |= within(f"layers.{index}.", layer)
    return within("language_model.", within("model.", shapes) | weights_of(lm_head=table))


def adjust(name: str, tensor: torch.Tensor) -> torch.Tensor:
    if name.endswith("A_log"):
        return (tensor + 1.5) * (torch.arange(len(tensor)) < KDA["num_heads"])
    if name.endswith("dt_bias"):
        return tensor - 3  # Most features of a state then last for some tokens.
    return tensor * next((FACTORS[end] for end in FACTORS if name.endswith(f"{end}.weight")), 1)


def save_kimi_k3(folder: Path, **changes: int) -> None:
    text = TEXT | changes
    generator = torch.Generator().manual_seed(21)
    tensors = {"vision_tower.patch_embed.proj.weight": torch.ones(4, dtype=torch.bfloat16)}
    for name, shape in model_shapes(text).items():
        tensor = adjust(name, draw(name, torch.randn(shape, generator=generator)))
        is_wide = any(part in name for part in ["A_log", "bias", "conv1d", "o_norm"])
        tensors[name] = tensor if is_wide else tensor.bfloat16()
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    config = {
        "architectures": ["KimiK3ForConditionalGeneration"],
        "model_type": "kimi_k3",
        "text_config": text,
        "tie_word_embeddings": False,
    }
    (folder / "config.json").write_text(json.dumps(config, indent=2, sort_keys=True) + "\n")
