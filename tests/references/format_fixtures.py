"""Quantised checkpoints with their decoded weights and logits, and cases for our own quantiser."""

import shutil
import tempfile
from pathlib import Path

import torch
import transformers
from compressed_tensors.quantization import QuantizationArgs, fake_quantize, preset_name_to_scheme
from compressed_tensors.quantization.quant_args import FP4_E2M1_DATA
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from expected import FIXTURES, empty_fixture
from family_fixtures import load_family, write_clear_logits
from quantised_checkpoints import CHECKPOINTS, WEIGHTS, Tensors, tiles_of
from safetensors.torch import load_file, save_file
from tiny_families import edit_config

POSITIONS = [0, 1, 20, 37, 38, 39]
DECLARATION = "quantization_config"

# Of the larger checkpoints, only these decoded weights are kept. The logits depend on all.
KEPT = {
    "glm-fp8-blocks": ("kv_a_proj_with_mqa", "experts.1.down_proj"),
    "kimi-k2.5-int4": ("experts.1.",),
    "kimi-k3-mxfp4": ("experts.1.",),
    "llama-compressed-int4": ("k_proj", "up_proj", "down_proj"),
    "gpt-oss-mxfp4": ("layers.1.",),
    "qwen3.5-modelopt-mixed": ("lm_head", "k_proj", "in_proj_z", "layers.1.mlp.experts.2"),
}


def load_decoded(folder: Path, decoded: Tensors) -> torch.nn.Module:
    if folder.name == "gpt-oss-mxfp4":
        return load_family(folder, quantization_config=transformers.Mxfp4Config(dequantize=True))
    stored = load_file(folder / WEIGHTS)
    endings = ("_scale", "_packed", "weight_shape")
    plain = {name: stored[name] for name in stored if not any(end in name for end in endings)}
    with tempfile.TemporaryDirectory() as scratch:
        save_file(plain | decoded, Path(scratch) / WEIGHTS, {"format": "pt"})
        shutil.copy(folder / "config.json", scratch)
        edit_config(
            Path(scratch), lambda config: config.get("text_config", config).pop(DECLARATION)
        )
        return load_family(Path(scratch))


def write_format_fixture(name: str) -> None:
    folder = empty_fixture(name)
    decoded = CHECKPOINTS[name](folder)
    (folder / "generation_config.json").unlink(missing_ok=True)
    kept = {key: decoded[key] for key in decoded if any(at in key for at in KEPT.get(name, [""]))}
    save_file(kept, FIXTURES / "expected" / f"{name}-weights.safetensors")
    write_clear_logits(name, load_decoded(folder, decoded), POSITIONS)


def around_steps(values: torch.Tensor) -> torch.Tensor:
    """Each value of a format, each tie between two, the floats beside the ties, and too much."""
    ties = (values[1:] + values[:-1]) / 2
    beside = [torch.nextafter(ties, values[1:]), torch.nextafter(ties, values[:-1])]
    positive = torch.cat([values, ties, *beside, values[-1] * torch.tensor([1.01, 1.5, 1e9])])
    return torch.cat([positive, -positive])


def round_trip(matrix: torch.Tensor, scheme: QuantizationArgs) -> torch.Tensor:
    """A row at a time, since our NVFP4 has a global scale for each."""
    rows = []
    for row in matrix.split(1):
        whole = generate_gparam(*row.aminmax()) if scheme.strategy == "tensor_group" else None
        scale, zero = calculate_qparams(*tiles_of(row, scheme).aminmax(dim=2), scheme, whole)
        if scheme.type == "int":
            scale = scale.bfloat16().float()  # A checkpoint in bf16 stores it so.
        rows.append(fake_quantize(row, scale, zero, scheme, global_scale=whole))
    return torch.cat(rows)


def write_quantiser_cases() -> None:
    codes = torch.arange(256, dtype=torch.uint8)
    e4m3 = codes.view(torch.float8_e4m3fn).float()
    e4m3_inputs = around_steps(e4m3[:127])
    e2m1_inputs = around_steps(torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6]))

    generator = torch.Generator().manual_seed(10)
    sizes = 2 ** (6 * torch.rand(8, 24, generator=generator) - 8)
    matrix = torch.randn(8, 384, generator=generator) * sizes.repeat_interleave(16, dim=1)
    matrix = matrix.bfloat16().float()
    schemes = {
        "fp8": QuantizationArgs(num_bits=8, type="float", strategy="group", group_size=128),
        "nvfp4": preset_name_to_scheme("NVFP4", ["Linear"]).weights,
        "mxfp4": preset_name_to_scheme("MXFP4", ["Linear"]).weights,
        "int4": QuantizationArgs(num_bits=4, strategy="group", group_size=32),
    }
    cases = {
        "e4m3_values": e4m3,
        "e8m0_values": codes.view(torch.float8_e8m0fnu).float(),
        "e4m3_inputs": e4m3_inputs,
        # PyTorch's cast does not saturate, so its users clamp.
        "e4m3_rounded": e4m3_inputs.clamp(-448, 448).to(torch.float8_e4m3fn).float(),
        "e2m1_inputs": e2m1_inputs,
        "e2m1_rounded": FP4_E2M1_DATA.cast_to_fp4(e2m1_inputs.clone()),
        "matrix": matrix,
        **{name: round_trip(matrix, scheme) for name, scheme in schemes.items()},
    }
    save_file(cases, FIXTURES / "expected" / "quantiser.safetensors")
