"""Tiny seeded checkpoints. Between them they use every layout and option that the engine reads."""

import json
from pathlib import Path

import torch
import transformers
from samples import PASSAGE, TEXTS
from tokenizers import (
    AddedToken,
    Regex,
    Tokenizer,
    decoders,
    models,
    normalizers,
    pre_tokenizers,
    processors,
    trainers,
)

# Above the tokenizers' sizes, as in real models, and no multiple of a vector.
VOCABULARY = 411
TRAINED_TOKENS = 400

CHATML_TEMPLATE = (
    "{% for turn in messages %}"
    "{{ '<|im_start|>' + turn.role + '\\n' + turn.content + '<|im_end|>\\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)


def train_tokenizer(digits: str, ignore_merges: bool) -> Tokenizer:
    """Splits words as Llama 3 and Qwen do; they differ in how many digits go together."""
    words = (
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|"
        + digits
        + r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
    )
    tokenizer = Tokenizer(models.BPE(ignore_merges=ignore_merges))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(words), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=TRAINED_TOKENS,
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([PASSAGE, *TEXTS * 3], trainer)
    return tokenizer


def randomise(model: torch.nn.Module, seed: int) -> torch.nn.Module:
    """Large enough that every weight, norm and bias moves the logits, and exact in bf16."""
    generator = torch.Generator().manual_seed(seed)
    for name, parameter in model.named_parameters():
        noise = torch.randn(parameter.shape, generator=generator)
        if "norm" in name:
            values = 1 + 0.3 * noise
        elif name.endswith("bias"):
            values = 0.3 * noise
        else:
            values = noise / parameter.shape[1] ** 0.5
        parameter.data = values.to(torch.bfloat16).float()
    return model


def save_tiny_llama(folder: Path) -> None:
    """Sharded bf16, with biases, an output head of its own and Llama 3's RoPE scaling."""
    tokenizer = train_tokenizer(r"\p{N}{1,3}", ignore_merges=True)
    start = "<|begin_of_text|>"
    tokenizer.add_special_tokens([start, "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"])
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{start} $A", special_tokens=[(start, tokenizer.token_to_id(start))]
    )
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)

    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
        hidden_size=48,
        intermediate_size=72,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=512,
        attention_bias=True,
        mlp_bias=True,
        tie_word_embeddings=False,
        bos_token_id=tokenizer.token_to_id(start),
        eos_token_id=tokenizer.token_to_id("<|eot_id|>"),
        rope_parameters={
            "rope_type": "llama3",
            "rope_theta": 5000.0,
            "factor": 8.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 64,
        },
    )
    model = randomise(transformers.LlamaForCausalLM(config), seed=1)
    model.to(torch.bfloat16).save_pretrained(folder, max_shard_size="90KB")


def save_tiny_qwen3(folder: Path) -> None:
    """One fp16 file, with a tied embedding, head norms, and heads wider than hidden / heads."""
    tokenizer = train_tokenizer(r"\p{N}", ignore_merges=False)
    tokenizer.normalizer = normalizers.NFC()
    tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    tokenizer.add_tokens([AddedToken(tag, normalized=False) for tag in ["<think>", "</think>"]])
    tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    settings = json.dumps({"chat_template": CHATML_TEMPLATE})
    (folder / "tokenizer_config.json").write_text(settings + "\n")

    config = transformers.Qwen3Config(
        vocab_size=VOCABULARY,
        hidden_size=40,
        intermediate_size=72,
        num_hidden_layers=2,
        num_attention_heads=3,
        num_key_value_heads=1,
        head_dim=32,
        max_position_embeddings=512,
        tie_word_embeddings=True,
        eos_token_id=tokenizer.token_to_id("<|im_end|>"),
        rope_parameters={"rope_type": "default", "rope_theta": 10000.0},
    )
    model = randomise(transformers.Qwen3ForCausalLM(config), seed=2)
    model.to(torch.float16).save_pretrained(folder)
