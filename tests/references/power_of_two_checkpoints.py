"""Tiny checkpoints in the formats of DeepSeek-V4 and MiniMax-M3, whose scales are powers of two.

No library here writes these formats, so we do. transformers then reads the saved files themselves.
"""

import re
from pathlib import Path

import torch
from expected import FIXTURES
from safetensors.torch import load_file, save_file
from tiny_families import SMALL_VOCABULARY, edit_config, save
from tiny_sparse_families import (
    make_deepseek_v4,
    make_minimax_m3,
    use_published_m3_keys,
    use_published_v4_keys,
    use_published_v4_names,
)
from transformers.integrations.finegrained_fp8 import Fp8Dequantize

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6])


def scale_tiles(
    matrix: torch.Tensor, height: int, width: int, largest: float
) -> tuple[torch.Tensor, torch.Tensor]:
    """Returns the scaled values and the exponents. Each tile gets a magnitude of its own."""
    rows, columns = matrix.shape
    tiles = matrix.float().view(-1, min(height, rows), -(-columns // width), min(width, columns))
    generator = torch.Generator().manual_seed(rows + columns)
    tiles = tiles * 2 ** (2 * torch.rand(tiles[:, :1, :, :1].shape, generator=generator) - 1.25)
    exponents = (tiles.abs().amax(dim=(1, 3), keepdim=True) / largest).log2().ceil()
    return (tiles / 2**exponents).view(rows, columns), (exponents[:, 0, :, 0] + 127).byte()


def pack_fp4(values: torch.Tensor) -> torch.Tensor:
    codes = (values.abs()[..., None] - E2M1).abs().argmin(-1) + 8 * (values < 0)
    return (codes[:, 0::2] + 16 * codes[:, 1::2]).byte().view(torch.int8)


def write_decoded(folder: Path, scales_by_weight: dict[str, str]) -> None:
    stored = load_file(folder / "model.safetensors")
    decode = Fp8Dequantize(None)._dequantize_one
    decoded = {
        name: decode(stored[name], stored[scales], torch.float32)
        for name, scales in scales_by_weight.items()
    }
    save_file(decoded, FIXTURES / "expected" / f"{folder.name}-weights.safetensors")


def save_deepseek_v4_in_fp4(folder: Path) -> None:
    """Its routed experts are MXFP4, and the other large matrices FP8 in blocks."""
    model = make_deepseek_v4(
        vocab_size=SMALL_VOCABULARY,
        hidden_size=64,
        num_hidden_layers=1,
        layer_types=["compressed_sparse_attention"],
        mlp_layer_types=["hash_moe"],
        moe_intermediate_size=32,
        n_routed_experts=4,
    )
    save(model, folder)
    use_published_v4_names(folder)
    tensors = load_file(folder / "model.safetensors")
    for name in list(tensors):
        if ".experts." in name:
            values, exponents = scale_tiles(tensors[name], 1, 32, 6)
            tensors[name] = pack_fp4(values)
        elif re.search(r"(attn\.wkv|wq_.|wo_.|shared_experts\.w.)\.weight", name):
            values, exponents = scale_tiles(tensors[name], 128, 128, 448)
            tensors[name] = values.to(torch.float8_e4m3fn)
        else:
            continue
        tensors[name.replace(".weight", ".scale")] = exponents.view(torch.float8_e8m0fnu)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    declared = {
        "quant_method": "fp8",
        "fmt": "e4m3",
        "scale_fmt": "ue8m0",
        "activation_scheme": "dynamic",
        "weight_block_size": [128, 128],
    }
    edit_config(folder, use_published_v4_keys)
    edit_config(
        folder, lambda config: config.update(quantization_config=declared, expert_dtype="fp4")
    )
    modules = ["layers.0.attn.wq_a", "layers.0.ffn.experts.1.w3"]
    write_decoded(folder, {f"{name}.weight": f"{name}.scale" for name in modules})


def save_minimax_m3_in_mxfp8(folder: Path) -> None:
    """Its rows have five groups, which is more than the kernels join under one scale."""
    model = make_minimax_m3(
        vocab_size=SMALL_VOCABULARY,
        hidden_size=160,
        num_hidden_layers=1,
        num_attention_heads=2,
        layer_types=["indexed_attention"],
        mlp_layer_types=["sparse"],
        intermediate_size=32,
        shared_intermediate_size=32,
        num_local_experts=3,
    )
    save(model, folder)
    tensors = load_file(folder / "model.safetensors")
    for name in list(tensors):
        if re.search(r"^language_model.*(_proj|\.w\d)\.weight", name):
            values, tensors[f"{name}_scale_inv"] = scale_tiles(tensors[name], 1, 32, 448)
            tensors[name] = values.to(torch.float8_e4m3fn)
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    ignored = ["lm_head", "vision_tower", "multi_modal_projector", "patch_merge_mlp"]
    declared = {
        "quant_method": "mxfp8",
        "activation_scheme": "dynamic",
        "weight_block_size": [1, 32],
        "ignored_layers": ignored,
    }
    edit_config(folder, use_published_m3_keys)
    edit_config(folder, lambda config: config.update(quantization_config=declared))
    name = "language_model.model.layers.0.self_attn.k_proj.weight"
    write_decoded(folder, {name: f"{name}_scale_inv"})


POWER_OF_TWO_CHECKPOINTS = {
    "deepseek-v4-fp4": save_deepseek_v4_in_fp4,
    "minimax-m3-mxfp8": save_minimax_m3_in_mxfp8,
}
