"""A tiny seeded checkpoint of each later family that is built on DeepSeek's or has an indexer."""

from pathlib import Path

import torch
import transformers
from safetensors.torch import load_file, save_file
from tiny_families import (
    COMMON,
    LATENT,
    SMALL_VOCABULARY,
    add_unused_tensors,
    edit_config,
    make_glm,
    make_latents_faint,
    randomise,
    save,
    scale,
    tensors_ending,
    use_older_dialect,
)
from tiny_usual_families import NO_TOKENS, centre_norms_on_zero

YARN = {"rope_type": "yarn", "factor": 16.0, "original_max_position_embeddings": 128}
GROUPED = {
    **COMMON,
    **LATENT,
    "max_position_embeddings": 2048,
    "num_hidden_layers": 2,
    "n_routed_experts": 8,
    "num_experts_per_tok": 2,
    "n_group": 1,
    "topk_group": 1,
}


def latent_yarn(**changes: float) -> dict:
    return {**YARN, "rope_theta": 1000.0, "mscale": 1.0, "mscale_all_dim": 1.0, **changes}


def save_deepseek_v32(folder: Path) -> None:
    config = transformers.DeepseekV32Config(
        **GROUPED, rope_parameters=latent_yarn(), index_n_heads=8, index_head_dim=32, index_topk=12
    )
    model = randomise(transformers.DeepseekV32ForCausalLM(config), seed=17)
    scale(model, 0.7, "q_b_proj.weight")
    scale(model, 0.5, "experts.down_proj")
    save(model, folder)
    edit_config(folder, use_older_dialect)


def save_kimi_k25(folder: Path, **changes: int) -> None:
    """Kimi-K2 beside a vision tower. Its YaRN ramp has equal ends, as the first Kimi-K2 has."""
    text = {
        **GROUPED,
        "vocab_size": SMALL_VOCABULARY,
        "model_type": "kimi_k2",
        "rope_parameters": latent_yarn(beta_fast=1.0, beta_slow=1.0),
        **changes,
    }
    vision = {
        "hidden_size": 8,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "patch_size": 2,
        "pos_emb_height": 2,
        "pos_emb_width": 2,
    }
    config = transformers.Kimi_K25Config(
        text_config=text, vision_config=vision, projection_hidden_size=8, tie_word_embeddings=False
    )
    model = randomise(transformers.Kimi_K25ForConditionalGeneration(config), seed=18)
    scale(model, 0.7, "q_b_proj.weight")
    scale(model, 0.5, "experts.down_proj")
    save(model, folder)
    # transformers saves the text model's layers under the name that the vision tower's have.
    saved = load_file(folder / "model.safetensors")
    tensors = {name.replace("model.blocks.", "model.layers."): saved[name] for name in saved}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    edit_config(folder, lambda config: config["text_config"].update(model_type="kimi_k2"))


def save_glm_5_2(folder: Path) -> None:
    """The second layer takes the first one's choice of tokens, and the fourth the third's."""
    model = make_glm(
        num_hidden_layers=4,
        first_k_dense_replace=3,
        index_n_heads=8,
        index_topk_freq=2,
        index_skip_topk_offset=1,
    )
    make_latents_faint(model)
    scale(model, 0.5, "o_proj.weight")
    save(model, folder)
    edit_config(folder, lambda config: config.pop("indexer_types"))


def make_deepseek_v4(**changes: object) -> torch.nn.Module:
    settings = {
        **COMMON,
        "max_position_embeddings": 2048,
        "num_hidden_layers": 3,
        "layer_types": [
            "sliding_attention",
            "heavily_compressed_attention",
            "compressed_sparse_attention",
        ],
        # A heavy run is longer than a page on the GPU, and divides no device's.
        "compress_rates": {"compressed_sparse_attention": 4, "heavily_compressed_attention": 36},
        "mlp_layer_types": ["hash_moe", "moe", "moe"],
        "num_attention_heads": 4,
        "head_dim": 64,
        "partial_rotary_factor": 0.25,
        "q_lora_rank": 40,
        "o_groups": 2,
        "o_lora_rank": 24,
        "sliding_window": 12,
        "index_n_heads": 8,
        "index_head_dim": 32,
        "index_topk": 5,
        "n_routed_experts": 6,
        "num_experts_per_tok": 2,
        "moe_intermediate_size": 16,
        "swiglu_limit": 1.0,
        "rope_theta": 100.0,
        "compress_rope_theta": 2000.0,
        "rope_parameters": dict(YARN),
        **changes,
    }
    config = transformers.DeepseekV4Config(**settings)
    model = randomise(transformers.DeepseekV4ForCausalLM(config), seed=19)
    generator = torch.Generator().manual_seed(19)
    for table in tensors_ending(model, "tid2eid"):
        draws = torch.rand(len(table), config.n_routed_experts, generator=generator)
        table.copy_(draws.argsort()[:, : table.shape[1]])
    for scales in tensors_ending(model, "hc.scale", "hc_scale"):
        scales.copy_(torch.tensor([0.6, 1.0, 1.5])[: len(scales)])
    scale(model, 4, "hc.base", "position_bias")
    scale(model, 2, "o_b_proj.weight", "hc_base")
    return model


def use_published_v4_keys(config: dict) -> None:
    rates = {
        "sliding_attention": 0,
        "compressed_sparse_attention": 4,
        "heavily_compressed_attention": 128,
    }
    del config["rope_parameters"]
    config.update(
        compress_ratios=[rates[kind] for kind in config.pop("layer_types")] + [0],
        num_hash_layers=config.pop("mlp_layer_types").count("hash_moe"),
        qk_rope_head_dim=int(config["head_dim"] * config.pop("partial_rotary_factor")),
        rope_scaling={"type": "yarn", "factor": 16, "original_max_position_embeddings": 128},
    )


def use_published_v4_names(folder: Path) -> None:
    """transformers saves a prefix of its own, and turns only some of its names back."""
    outer = {"embed_tokens.weight": "embed.weight", "lm_head.weight": "head.weight"}
    tensors = {}
    for saved, tensor in load_file(folder / "model.safetensors").items():
        name = (
            saved.removeprefix("model.")
            .replace("hc_head.hc_", "hc_head_")
            .replace(".attn.norm.", ".attn.kv_norm.")
        )
        tensors[outer.get(name, name)] = tensor
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})


def save_deepseek_v4(folder: Path) -> None:
    """It has each kind of layer, and the keys and tensor names of the published checkpoints."""
    save(make_deepseek_v4(), folder)
    use_published_v4_names(folder)
    add_unused_tensors(folder, "mtp.0.e_proj.weight")
    edit_config(folder, use_published_v4_keys)


def make_minimax_m3(**changes: object) -> torch.nn.Module:
    text = {
        **COMMON,
        **NO_TOKENS,
        "num_hidden_layers": 2,
        "num_attention_heads": 6,
        "num_key_value_heads": 2,
        "head_dim": 32,
        "rotary_dim": 16,
        "rope_parameters": {
            "rope_type": "default",
            "rope_theta": 500.0,
            "partial_rotary_factor": 0.5,
        },
        "layer_types": ["full_attention", "indexed_attention"],
        "mlp_layer_types": ["dense", "sparse"],
        "index_n_heads": 2,
        "index_head_dim": 32,
        "index_block_size": 64,
        "index_topk_blocks": 2,
        "dense_intermediate_size": 56,
        "intermediate_size": 16,
        "shared_intermediate_size": 24,
        "num_local_experts": 6,
        "num_experts_per_tok": 2,
        "swiglu_limit": 1.5,
        **changes,
    }
    vision = {
        "hidden_size": 12,
        "intermediate_size": 8,
        "num_hidden_layers": 1,
        "num_attention_heads": 1,
        "patch_size": 2,
    }
    config = transformers.MiniMaxM3VLConfig(
        text_config=text, vision_config=vision, projector_hidden_size=8
    )
    model = randomise(transformers.MiniMaxM3SparseForConditionalGeneration(config), seed=20)
    centre_norms_on_zero(model)
    scale(model, 3, "self_attn.o_proj.weight")
    scale(model, 0.4, "down_proj", "down_proj.weight")
    return model


def use_published_m3_keys(config: dict) -> None:
    text = config["text_config"]
    is_sparse = [int(kind == "indexed_attention") for kind in text.pop("layer_types")]
    rope = text.pop("rope_parameters")
    text.update(
        hidden_act="swigluoai",
        rope_theta=rope["rope_theta"],
        partial_rotary_factor=rope["partial_rotary_factor"],
        moe_layer_freq=[int(kind == "sparse") for kind in text.pop("mlp_layer_types")],
        sparse_attention_config={
            "sparse_attention_freq": is_sparse,
            "sparse_disable_index_value": is_sparse,
            "sparse_num_index_heads": text.pop("index_n_heads"),
            "sparse_index_dim": text.pop("index_head_dim"),
            "sparse_block_size": text.pop("index_block_size"),
            "sparse_topk_blocks": text.pop("index_topk_blocks"),
            "sparse_local_block": text.pop("index_local_blocks"),
        },
    )


def save_minimax_m3(folder: Path) -> None:
    """Its last tokens choose one earlier block of four, beside their own."""
    save(make_minimax_m3(), folder)
    edit_config(folder, use_published_m3_keys)


def save_deepseek_v4_as_it_comes(folder: Path) -> None:
    """With the keys and tensor names that transformers writes."""
    layers = {"layer_types": ["compressed_sparse_attention"], "mlp_layer_types": ["hash_moe"]}
    save(make_deepseek_v4(vocab_size=SMALL_VOCABULARY, num_hidden_layers=1, **layers), folder)


def save_minimax_m3_text(folder: Path) -> None:
    """The text model alone, which transformers saves under names of its own."""
    whole = make_minimax_m3(vocab_size=SMALL_VOCABULARY, index_topk_blocks=1)
    model = transformers.MiniMaxM3VLForCausalLM(whole.config.text_config)
    model.model, model.lm_head = whole.model.language_model, whole.lm_head
    save(model, folder)


SPARSE_FAMILIES = {
    "deepseek-v4-saved": save_deepseek_v4_as_it_comes,
    "minimax-m3-text": save_minimax_m3_text,
    "tiny-deepseek-v3.2": save_deepseek_v32,
    "kimi-k2.5": save_kimi_k25,
    "tiny-glm-5.2": save_glm_5_2,
    "tiny-deepseek-v4": save_deepseek_v4,
    "tiny-minimax-m3": save_minimax_m3,
}
