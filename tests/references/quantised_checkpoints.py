"""Tiny checkpoints in each quantised format, written by the format's own library where it can.

Each function saves one and returns, in fp32, what that library decodes from the saved bytes.
"""

import copy
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import compressed_tensors as ct
import torch
import transformers
from compressed_tensors.compressors.mx_utils import decompress_mx_scale
from compressed_tensors.compressors.nvfp4.helpers import unpack_fp4_from_uint8
from compressed_tensors.compressors.pack_quantized.helpers import unpack_from_int32
from compressed_tensors.quantization.lifecycle.forward import dequantize
from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam
from quark.torch import LLMTemplate, ModelQuantizer, export_safetensors
from quark.torch.utils.pack import create_pack_method
from safetensors.torch import load_file, save_file
from tiny_families import (
    SMALL_VOCABULARY,
    edit_config,
    make_glm,
    make_gpt_oss,
    make_qwen3_5,
    randomise,
    save,
)
from tiny_kimi_k3 import save_kimi_k3
from tiny_sparse_families import save_kimi_k25
from transformers.integrations.finegrained_fp8 import Fp8Dequantize, Fp8Quantize
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

# ModelOpt 0.49 decorates a function with this, which PyTorch 2.16 no longer has.
torch.jit.script = getattr(torch.jit, "script", lambda function: function)

import modelopt.torch.quantization as mtq  # noqa: E402
from modelopt.torch.export import export_hf_checkpoint  # noqa: E402
from modelopt.torch.quantization.qtensor import (  # noqa: E402
    FP8QTensor,
    MXFP4QTensor,
    NVFP4QTensor,
)

Tensors = dict[str, torch.Tensor]

WEIGHTS = "model.safetensors"
BLOCK = 128
CALIBRATION = torch.arange(SMALL_VOCABULARY)[None]


def roughen(model: torch.nn.Module, tile: int = 16) -> torch.nn.Module:
    """Gives neighbouring tiles of each matrix other magnitudes, so that a misplaced scale shows."""
    generator = torch.Generator().manual_seed(8)
    for name, matrix in model.state_dict().items():
        if matrix.ndim >= 2 and "conv" not in name and "visual" not in name:
            rows, columns = (torch.arange(size) // tile for size in matrix.shape[-2:])
            factors = 2 ** (2 * torch.rand(len(rows), len(columns), generator=generator) - 1.25)
            matrix *= factors[rows][:, columns]
    model.config.architectures = [type(model).__name__]
    return model


def make_llama(**changes: int) -> torch.nn.Module:
    settings = {
        "vocab_size": SMALL_VOCABULARY,
        "hidden_size": 64,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 16,
        **changes,
    }
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**settings))
    return roughen(randomise(model, seed=9)).to(torch.bfloat16).eval()


def scaled_weights(tensors: Tensors) -> list[str]:
    return [name.removesuffix("_scale") for name in tensors if name.endswith("weight_scale")]


def save_with_modelopt(model: torch.nn.Module, rules: list[dict], folder: Path) -> Tensors:
    settings = {"quant_cfg": copy.deepcopy(rules), "algorithm": "max"}
    model = mtq.quantize(model, settings, lambda calibrated: calibrated(CALIBRATION))
    export_hf_checkpoint(model, dtype=torch.bfloat16, export_dir=folder)
    tensors = load_file(folder / WEIGHTS)
    decoded = {}
    for name in scaled_weights(tensors):
        codes, scale = tensors[name], tensors[f"{name}_scale"]
        if codes.dtype == torch.uint8:
            shape = torch.Size([codes.shape[0], 2 * codes.shape[1]])
            decoded[name] = NVFP4QTensor(shape, torch.float32, codes).dequantize(
                scale=scale, double_scale=tensors[f"{name}_scale_2"], block_sizes={-1: 16}
            )
        else:
            stored = FP8QTensor(codes.shape, torch.float32, codes)
            decoded[name] = stored.dequantize(scale=scale.reshape(-1, 1))
    return decoded


def llama_by_modelopt(*presets: dict) -> Callable[[Path], Tensors]:
    rules = [rule for preset in presets for rule in preset["quant_cfg"]]
    return lambda folder: save_with_modelopt(make_llama(), rules, folder)


def save_mixed_qwen3_5(folder: Path) -> Tensors:
    """FP8 mixers and cache, and NVFP4 experts and head, like NVIDIA's Qwen3.6."""
    model = make_qwen3_5(
        tied=False,
        vocab_size=SMALL_VOCABULARY,
        num_hidden_layers=2,
        layer_types=["linear_attention", "full_attention"],
        num_attention_heads=2,
        num_key_value_heads=1,
        num_experts=4,
    )
    fp8 = {"num_bits": (4, 3), "axis": None}
    nvfp4 = {"num_bits": (2, 1), "block_sizes": {-1: 16, "type": "dynamic", "scale_bits": (4, 3)}}
    rules = [{"quantizer_name": "*", "enable": False}, *mtq.FP8_KV_CFG["quant_cfg"]]
    for module in ["*self_attn.?_proj", "*in_proj_qkv", "*in_proj_z", "*out_proj"]:
        for role in ["weight", "input"]:
            rules.append({"quantizer_name": f"{module}.{role}_quantizer", "cfg": fp8})
    for module in ["*mlp.experts.*", "*shared_expert.*", "lm_head."]:
        rules.append({"quantizer_name": f"{module}weight_quantizer*", "cfg": nvfp4})
    return save_with_modelopt(roughen(model).to(torch.bfloat16).eval(), rules, folder)


def save_with_quark(folder: Path) -> Tensors:
    """MXFP4, but for two modules in FP8 per channel and one in FP8 per tensor."""
    exceptions = {"*[kv]_proj": "ptpc_fp8", "*down_proj": "fp8"}
    quantizer = ModelQuantizer(
        LLMTemplate.get("llama").get_config("mxfp4", layer_config=exceptions)
    )
    model = quantizer.quantize_model(make_llama(), torch.utils.data.DataLoader(CALIBRATION))
    model = quantizer.freeze(model)
    simulated = {name: weight.float() for name, weight in model.named_parameters()}
    export_safetensors(model, folder)

    tensors = load_file(folder / WEIGHTS)
    decoded = {}
    for name in scaled_weights(tensors):
        codes, scale = tensors[name], tensors[f"{name}_scale"]
        if codes.dtype == torch.uint8:
            values = create_pack_method("per_group", "fp4").unpack(codes, reorder=False)
            factors = scale.view(torch.float8_e8m0fnu).float().repeat_interleave(32, dim=1)
        else:
            values, factors = codes, scale.float().reshape(-1, 1)
        decoded[name] = values.float() * factors
        # Quark's own result is rounded to bf16.
        torch.testing.assert_close(decoded[name], simulated[name], rtol=2**-7, atol=0)
    return decoded


def tiles_of(weight: torch.Tensor, scheme: ct.quantization.QuantizationArgs) -> torch.Tensor:
    """[rows of scales, columns of scales, the weights that share one]"""
    height, width = {
        "tensor": weight.shape,
        "channel": (1, weight.shape[1]),
        "block": (BLOCK, BLOCK),
    }.get(scheme.strategy, (1, scheme.group_size))
    return pad(weight, height, width).unfold(0, height, height).unfold(1, width, width).flatten(2)


def pad(matrix: torch.Tensor, height: int, width: int) -> torch.Tensor:
    return torch.nn.functional.pad(
        matrix, (0, -matrix.shape[1] % width, 0, -matrix.shape[0] % height)
    )


def calibrate(module: torch.nn.Module) -> None:
    """By the largest magnitude. compressed-tensors leaves this step to its caller."""
    scheme = module.quantization_scheme.weights
    weight = module.weight.float()
    global_scale = None
    if hasattr(module, "weight_global_scale"):
        global_scale = module.weight_global_scale.data = generate_gparam(*weight.aminmax())
    scale, _ = calculate_qparams(*tiles_of(weight, scheme).aminmax(dim=2), scheme, global_scale)
    module.weight_scale.data.copy_(scale.reshape(module.weight_scale.shape))
    for name in ["input_scale", "input_global_scale"]:
        if hasattr(module, name):
            getattr(module, name).data.fill_(1)


def decode_compressed(
    tensors: Tensors, name: str, scheme: ct.quantization.QuantizationArgs
) -> torch.Tensor:
    values, scale = tensors.get(name), tensors[f"{name}_scale"]
    packed = tensors.get(f"{name}_packed")
    if scheme.type == "int":
        values = unpack_from_int32(packed, 4, tensors[f"{name}_shape"])
    elif packed is not None:
        values = unpack_fp4_from_uint8(packed, len(packed), 2 * packed.shape[1], torch.float32)
    if scale.dtype == torch.uint8:
        scale = decompress_mx_scale(scale)
    global_scale = tensors.get(f"{name}_global_scale")
    return dequantize(
        values, scale.float(), args=scheme, dtype=torch.float32, global_scale=global_scale
    ).contiguous()


def save_with_compressed_tensors(model: torch.nn.Module, presets: dict, folder: Path) -> Tensors:
    """`presets` has the targets of each of the library's named schemes."""
    settings = ct.QuantizationConfig(config_groups=presets, ignore=["lm_head"])
    ct.quantization.apply_quantization_config(model, settings)
    schemes = {}
    for name, module in model.named_modules():
        if hasattr(module, "quantization_scheme"):
            calibrate(module)
            schemes[f"{name}.weight"] = module.quantization_scheme.weights
    compressor = ct.ModelCompressor.from_pretrained_model(model)
    compressor.compress_model(model)
    model.save_pretrained(folder)
    compressor.update_config(folder)

    tensors = load_file(folder / WEIGHTS)
    return {name: decode_compressed(tensors, name, scheme) for name, scheme in schemes.items()}


def save_compressed_nvfp4(folder: Path) -> Tensors:
    return save_with_compressed_tensors(make_llama(), {"NVFP4": ["Linear"]}, folder)


def save_compressed_mixed(folder: Path) -> Tensors:
    """Its feed-forward matrices end in half a block."""
    presets = {
        "FP8": ["re:.*[qk]_proj"],
        "FP8_DYNAMIC": ["model.layers.0.self_attn.v_proj"],
        "MXFP4": ["re:.*o_proj"],
        "FP8_BLOCK": ["Linear"],
    }
    model = make_llama(hidden_size=32, intermediate_size=192, head_dim=32)
    return save_with_compressed_tensors(model, presets, folder)


def int4_scheme(group_size: int, *targets: str) -> ct.quantization.QuantizationScheme:
    weights = ct.quantization.QuantizationArgs(num_bits=4, strategy="group", group_size=group_size)
    return ct.quantization.QuantizationScheme(targets=list(targets), weights=weights)


def save_compressed_int4(folder: Path) -> Tensors:
    """It has each size of group."""
    groups = {
        "short": int4_scheme(32, "re:.*self_attn"),
        "middle": int4_scheme(64, "re:.*(gate|up)_proj"),
        "long": int4_scheme(128, "re:.*down_proj"),
    }
    return save_with_compressed_tensors(make_llama(intermediate_size=256), groups, folder)


def pack_experts(folder: Path, scheme: ct.quantization.QuantizationScheme) -> Tensors:
    """Quantises the routed experts of a saved checkpoint, and declares that as Moonshot does."""
    tensors = load_file(folder / WEIGHTS)
    names = [name for name in tensors if ".experts." in name]
    experts = torch.nn.Sequential()
    for name in names:
        experts.append(torch.nn.Linear(*reversed(tensors[name].shape), bias=False))
        experts[-1].weight.data = tensors.pop(name)
    ct.quantization.apply_quantization_config(
        experts, ct.QuantizationConfig(config_groups={"group_0": scheme})
    )
    for module in experts:
        calibrate(module)
    compressor = ct.ModelCompressor.from_pretrained_model(experts)
    compressor.compress_model(experts)
    decoded = {}
    for name, module in zip(names, experts, strict=True):
        stored = {
            name + key.removeprefix("weight"): value for key, value in module.state_dict().items()
        }
        decoded[name] = decode_compressed(stored, name, scheme.weights)
        tensors |= stored
    save_file(tensors, folder / WEIGHTS, {"format": "pt"})
    spared = ["re:.*self_attn.*", "re:.*shared_experts.*", r"re:.*mlp\.(gate|up|down)_proj.*"]
    declared = compressor.quantization_config.model_dump() | {"ignore": ["lm_head", *spared]}
    edit_config(folder, lambda config: config["text_config"].update(quantization_config=declared))
    return decoded


def save_kimi_in_int4(folder: Path) -> Tensors:
    save_kimi_k25(folder, hidden_size=64, moe_intermediate_size=64, n_routed_experts=4)
    return pack_experts(folder, int4_scheme(32, "Linear"))


def save_kimi_k3_in_mxfp4(folder: Path) -> Tensors:
    """As in Moonshot's, the projections around the experts are plain, and yet not ignored."""
    sizes = {"num_hidden_layers": 3, "first_k_dense_replace": 2, "moe_intermediate_size": 64}
    save_kimi_k3(folder, vocab_size=SMALL_VOCABULARY, num_experts=4, **sizes)
    return pack_experts(folder, ct.quantization.preset_name_to_scheme("MXFP4A16", ["Linear"]))


def save_glm_in_fp8_blocks(folder: Path) -> Tensors:
    """kv_a_proj_with_mqa ends in half a block, and a head of kv_b_proj straddles two.

    transformers takes only whole blocks, so it gets each matrix padded with zeros.
    """
    model = make_glm(
        vocab_size=SMALL_VOCABULARY,
        hidden_size=144,
        num_hidden_layers=1,
        first_k_dense_replace=0,
        num_attention_heads=2,
        num_key_value_heads=2,
        kv_lora_rank=176,
        qk_nope_head_dim=40,
        v_head_dim=32,
        n_routed_experts=4,
        num_experts_per_tok=2,
    )
    save(roughen(model, BLOCK), folder)
    settings = transformers.FineGrainedFP8Config(weight_block_size=(BLOCK, BLOCK))
    quantizer = SimpleNamespace(quantization_config=settings)
    tensors = load_file(folder / WEIGHTS)
    decoded = {}
    for name, weight in list(tensors.items()):
        if weight.ndim != 2 or any(part in name for part in ["embed", "head", "gate.", "weights_"]):
            continue
        stored = Fp8Quantize(quantizer).convert({name: pad(weight, BLOCK, BLOCK)})
        # Qwen3.5's files have their scales in bf16.
        scale_type = torch.bfloat16 if "experts" in name else torch.float32
        scales = tensors[f"{name}_scale_inv"] = stored[f"{name}_scale_inv"].to(scale_type)
        whole = Fp8Dequantize(quantizer).convert(
            {"weight": stored[name], "weight_scale_inv": scales.float()}
        )["weight"]
        unpadded = tuple(slice(size) for size in weight.shape)
        tensors[name] = stored[name][unpadded].contiguous()
        decoded[name] = whole[unpadded].contiguous()
    save_file(tensors, folder / WEIGHTS, {"format": "pt"})
    skipped = ["lm_head", "model.layers.0.mlp.gate", "model.layers.0.self_attn.indexers_proj"]
    declared = {**settings.to_dict(), "fmt": "e4m3", "modules_to_not_convert": skipped}
    edit_config(folder, lambda config: config.update(quantization_config=declared))
    return decoded


def save_gpt_oss_in_mxfp4(folder: Path) -> Tensors:
    """transformers quantises only on a GPU, so ModelOpt does that, and transformers decodes."""
    model = make_gpt_oss(
        vocab_size=SMALL_VOCABULARY,
        hidden_size=64,
        intermediate_size=32,
        num_attention_heads=2,
        num_key_value_heads=1,
        num_local_experts=3,
        num_experts_per_tok=2,
    )
    save(roughen(model), folder)
    tensors = load_file(folder / WEIGHTS)
    decoded = {}
    for name in [name for name in tensors if name.endswith("_proj")]:
        weight = tensors.pop(name).transpose(1, 2).contiguous()
        stored, scales = MXFP4QTensor.quantize(weight, block_size=32)
        blocks = tensors[f"{name}_blocks"] = stored._quantized_data.view(*weight.shape[:2], -1, 16)
        scales = tensors[f"{name}_scales"] = scales.view(*weight.shape[:2], -1)
        experts = convert_moe_packed_tensors(blocks, scales, dtype=torch.float32)
        decoded[name] = experts.transpose(1, 2).contiguous()
    save_file(tensors, folder / WEIGHTS, {"format": "pt"})
    skipped = ["model.layers.*.self_attn", "model.layers.*.mlp.router", "lm_head"]
    declared = {"quant_method": "mxfp4", "modules_to_not_convert": skipped}
    edit_config(folder, lambda config: config.update(quantization_config=declared))
    return decoded


CHECKPOINTS: dict[str, Callable[[Path], Tensors]] = {
    "glm-fp8-blocks": save_glm_in_fp8_blocks,
    "gpt-oss-mxfp4": save_gpt_oss_in_mxfp4,
    "qwen3.5-modelopt-mixed": save_mixed_qwen3_5,
    "llama-modelopt-fp8": llama_by_modelopt(mtq.FP8_DEFAULT_CFG, mtq.FP8_KV_CFG),
    "llama-modelopt-fp8-channels": llama_by_modelopt(mtq.FP8_PER_CHANNEL_PER_TOKEN_CFG),
    "llama-modelopt-nvfp4": llama_by_modelopt(mtq.NVFP4_DEFAULT_CFG),
    "llama-compressed-nvfp4": save_compressed_nvfp4,
    "llama-compressed-mixed": save_compressed_mixed,
    "llama-compressed-int4": save_compressed_int4,
    "kimi-k2.5-int4": save_kimi_in_int4,
    "kimi-k3-mxfp4": save_kimi_k3_in_mxfp4,
    "llama-quark-mixed": save_with_quark,
}
