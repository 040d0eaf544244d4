"""Writes a GGUF file of a config's shape, with weights from N(0, 0.02²) like our own."""

import functools
import math
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from workbench import Json

ARCHITECTURES = {"llama": "llama", "qwen3": "qwen3", "qwen3_moe": "qwen3moe"}

# Quantising billions of weights with NumPy takes minutes, so tensors are cut from one pool.
POOL_BLOCKS = 1 << 18
BLOCK = 32

Shape = tuple[int, ...]


@functools.cache
def pool_of(kind: str) -> Any:
    values = np.random.default_rng(0).normal(0, 0.02, (POOL_BLOCKS, BLOCK)).astype(np.float32)
    return gguf.quantize(values, gguf.GGMLQuantizationType[kind])


def head_size(config: Json) -> int:
    return int(config.get("head_dim", config["hidden_size"] // config["num_attention_heads"]))


def layer_shapes(config: Json) -> dict[str, Shape]:
    hidden = config["hidden_size"]
    queries = config["num_attention_heads"] * head_size(config)
    keys = config["num_key_value_heads"] * head_size(config)
    shapes: dict[str, Shape] = {
        "attn_norm": (hidden,),
        "attn_q": (queries, hidden),
        "attn_k": (keys, hidden),
        "attn_v": (keys, hidden),
        "attn_output": (hidden, queries),
        "ffn_norm": (hidden,),
    }
    if config["model_type"] != "llama":
        shapes |= {"attn_q_norm": (head_size(config),), "attn_k_norm": (head_size(config),)}
    if experts := config.get("num_experts"):
        width = config["moe_intermediate_size"]
        return shapes | {
            "ffn_gate_inp": (experts, hidden),
            "ffn_gate_exps": (experts, width, hidden),
            "ffn_up_exps": (experts, width, hidden),
            "ffn_down_exps": (experts, hidden, width),
        }
    width = config["intermediate_size"]
    return shapes | {
        "ffn_gate": (width, hidden),
        "ffn_up": (width, hidden),
        "ffn_down": (hidden, width),
    }


def add_settings(writer: Any, config: Json) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config.get("intermediate_size", 0))
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_key_length(head_size(config))
    writer.add_value_length(head_size(config))
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    if "num_experts" in config:
        writer.add_expert_count(config["num_experts"])
        writer.add_expert_used_count(config["num_experts_per_tok"])
        writer.add_expert_feed_forward_length(config["moe_intermediate_size"])


def add_vocabulary(writer: Any, size: int) -> None:
    """The peers want one, though they are given token ids."""
    tokens = [*gguf.vocab.bytes_to_unicode().values(), "ab"]
    tokens += [f"<{number}>" for number in range(len(tokens), size)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.NORMAL] * (size - 1) + [gguf.TokenType.CONTROL])
    writer.add_token_merges(["a b"])
    writer.add_bos_token_id(size - 1)
    writer.add_eos_token_id(size - 1)


def write_gguf(path: Path, config: Json, kind: str) -> None:
    """`kind` is a GGML type. Beside four-bit weights the head has eight bits, as ours does."""
    part = path.with_suffix(".part")
    writer = gguf.GGUFWriter(part, ARCHITECTURES[config["model_type"]])
    add_settings(writer, config)
    add_vocabulary(writer, config["vocab_size"])
    writer.add_file_type(gguf.LlamaFileType["MOSTLY_" + kind.replace("MXFP4", "MXFP4_MOE")])
    random = np.random.default_rng(1)

    def add(name: str, shape: Shape, tensor_kind: str) -> None:
        if len(shape) == 1:
            writer.add_tensor(f"{name}.weight", np.ones(shape, np.float32))
            return
        blocks = random.integers(POOL_BLOCKS, size=math.prod(shape) // BLOCK)
        values = pool_of(tensor_kind)[blocks].reshape(*shape[:-1], -1)
        writer.add_tensor(
            f"{name}.weight", values, raw_dtype=gguf.GGMLQuantizationType[tensor_kind]
        )

    table = (config["vocab_size"], config["hidden_size"])
    for name in ["token_embd"] + ([] if config["tie_word_embeddings"] else ["output"]):
        add(name, table, "Q8_0" if "4" in kind else kind)
    add("output_norm", table[1:], "F32")
    for layer in range(config["num_hidden_layers"]):
        for name, shape in layer_shapes(config).items():
            add(f"blk.{layer}.{name}", shape, "F32" if name == "ffn_gate_inp" else kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    part.rename(path)
