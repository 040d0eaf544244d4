"""Trains a tiny Qwen3 by heart on a few invented chats, in which it thinks and calls a tool.

It knows nothing else. It calls the tool only if the prompt offers it, and its answer depends on the
tool's result, so a chat goes well only if the tools, the calls and the results all get through.
"""

import itertools
import json
from pathlib import Path

import torch
import transformers
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers, trainers

CITIES = ["Oslo", "Lima", "Pune"]
SKIES = ["rain", "snow", "sun"]
TOOLS = [{"type": "function", "function": {"name": "weather"}}]
MOST_STEPS = 2000
LEAST_PROBABILITY = 0.9

TEMPLATE = (
    "{% if tools %}<|im_start|>system\n"
    "{% for tool in tools %}Tool: {{ tool.function.name }}{% endfor %}<|im_end|>{% endif %}"
    "{% for turn in messages %}<|im_start|>{{ turn.role + '\\n' + (turn.content or '') }}"
    "{% for call in turn.tool_calls or [] %}<tool_call>{{ call.function.arguments.city }}"
    "</tool_call>{% endfor %}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>{{ 'assistant\\n' }}{% endif %}"
)


def reply_that_calls(cities: tuple[str, ...]) -> str:
    calls = [json.dumps({"name": "weather", "arguments": {"city": city}}) for city in cities]
    blocks = "\n".join(f"<tool_call>\n{call}\n</tool_call>" for call in calls)
    return f"<think>I need the tool.</think>\n\n{blocks}"


def chats() -> list[tuple[list[dict], list[dict] | None, str]]:
    """Returns the messages, the tools and the reply of each chat."""
    found: list[tuple[list[dict], list[dict] | None, str]] = []
    for cities in [*itertools.combinations(CITIES, 1), *itertools.combinations(CITIES, 2)]:
        asked = [{"role": "user", "content": f"Weather in {' and '.join(cities)}?"}]
        found.append((asked, TOOLS, reply_that_calls(cities)))
        found.append((asked, None, "<think>I have no tool.</think>I cannot tell."))
    for city, sky in itertools.product(CITIES, SKIES):
        call = {"function": {"name": "weather", "arguments": {"city": city}}}
        messages: list[dict] = [
            {"role": "user", "content": f"Weather in {city}?"},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "content": sky},
        ]
        found.append((messages, TOOLS, f"{city} has {sky}."))
    return found


def make_tokenizer() -> transformers.PreTrainedTokenizerFast:
    """The markers of calls are special tokens, which a server would otherwise skip."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=320, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    texts = (f"{messages[0]['content']} assistant {reply}" for messages, _, reply in chats())
    tokenizer.train_from_iterator(texts, trainer)
    tokenizer.add_special_tokens(["<|im_start|>", "<|im_end|>", "<tool_call>", "</tool_call>"])
    tokenizer.add_tokens([AddedToken(tag, normalized=False) for tag in ["<think>", "</think>"]])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, chat_template=TEMPLATE)


def make_batch(tokenizer: transformers.PreTrainedTokenizerFast) -> tuple[torch.Tensor, ...]:
    """Returns the chats' tokens, and which of them belong to a reply."""
    rows, masks = [], []
    for messages, tools, reply in chats():
        text = tokenizer.apply_chat_template(
            messages, tools=tools, add_generation_prompt=True, tokenize=False
        )
        prompt, output = tokenizer.encode(text), tokenizer.encode(reply + "<|im_end|>")
        rows.append(torch.tensor(prompt + output))
        masks.append(torch.arange(len(rows[-1])) >= len(prompt))
    return tuple(torch.nn.utils.rnn.pad_sequence(part, batch_first=True) for part in (rows, masks))


def train(model: torch.nn.Module, tokens: torch.Tensor, is_reply: torch.Tensor) -> None:
    optimiser = torch.optim.Adam(model.parameters(), lr=5e-3)
    for _ in range(MOST_STEPS):
        logits = model(tokens).logits[:, :-1][is_reply[:, 1:]]
        losses = torch.nn.functional.cross_entropy(
            logits, tokens[:, 1:][is_reply[:, 1:]], reduction="none"
        )
        if (-losses.max()).exp() > LEAST_PROBABILITY:
            return
        optimiser.zero_grad()
        losses.mean().backward()
        optimiser.step()
    raise RuntimeError("the model has not learnt its chats")


def save_tiny_caller(folder: Path) -> None:
    tokenizer = make_tokenizer()
    tokenizer.backend_tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE}) + "\n")
    torch.manual_seed(0)
    config = transformers.Qwen3Config(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=2,
        head_dim=32,
        max_position_embeddings=512,
        tie_word_embeddings=True,
        eos_token_id=tokenizer.convert_tokens_to_ids("<|im_end|>"),
    )
    model = transformers.Qwen3ForCausalLM(config)
    train(model, *make_batch(tokenizer))
    model.to(torch.bfloat16).save_pretrained(folder)
