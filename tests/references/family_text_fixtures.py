"""What outside libraries make of the tokenizers and chat templates of the large model families."""

import json
import re
from importlib import metadata
from pathlib import Path

from expected import write_expected
from jinja2 import TemplateError
from samples import CONVERSATIONS, TEXTS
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
from transformers.models.qwen3_5.tokenization_qwen3_5 import PRETOKENIZE_REGEX as QWEN3_5_WORDS
from transformers.utils.chat_template_utils import render_jinja_template

# The patterns at which each family's tokenizer.json splits text.
CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
DIGITS = r"\p{N}{1,3}"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
GLM_WORDS = [CONTRACTION, LEAD + r"\p{L}+", DIGITS, r" ?[^\s\p{L}\p{N}]+[\r\n]*", SPACES]
GPT_OSS_WORDS = [
    f"{LEAD}{UPPER}*{LOWER}+{CONTRACTION}?",
    f"{LEAD}{UPPER}+{LOWER}*{CONTRACTION}?",
    DIGITS,
    r" ?[^\s\p{L}\p{N}]+[\r\n/]*",
    SPACES,
]
DEEPSEEK_HAN_AND_KANA = "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+"
DEEPSEEK_WORDS = [
    r"""[!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+""",
    r"[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+",
    r" ?[\p{P}\p{S}]+[\r\n]*",
    SPACES,
]

BAR = "\uff5c"  # DeepSeek's markers are between full-width bars.
DEEPSEEK_START = f"<{BAR}begin\u2581of\u2581sentence{BAR}>"
DEEPSEEK_USER = f"<{BAR}User{BAR}>"

# In the vocabulary, but no merge leads to it: only `ignore_merges` finds it.
UNMERGED_WORD = "zqxjk"

FAMILY_TEXTS = [
    *TEXTS,
    f"{UNMERGED_WORD} {UNMERGED_WORD}",
    "camelCaseHTTPServer's DON'T \u01c5ungla McDonald'S",
    "a/b//\n/c .py [x]\\y _id `z` +=\r\n\n\u20acuro 12345abc",
    "\u6f22\u5b57abc\u304b\u306a12\u30ab\u30fb\u30ca \u9fa5\u9fa6 e\u0301\u0301 \u0301x",
    f"{DEEPSEEK_START}Be brief.{DEEPSEEK_USER}Hi<think>\n",
    "[gMASK]<sop><|user|>Hi<|assistant|></think>",
    "<|start|>assistant<|channel|>final<|message|>Hi<|end|>",
]

# Our names for the formats, and the files in which the trl package has the models' own templates.
CHAT_TEMPLATES = {
    "qwen3.5": ["qwen3_5_think", "qwen3_6", "qwen3_6_v2"],
    "qwen3.5-nothink": ["qwen3_5_nothink"],
    "deepseek-r1": ["deepseekv3"],
    "deepseek-r1-0528": ["deepseekv3_v2"],
    "glm5": ["glm5", "glm4_7"],
    "glm5.1": ["glm5_1"],
    "harmony": ["gptoss"],
}

Conversation = list[dict[str, str]]


def conversation(*turns: tuple[str, str]) -> Conversation:
    return [{"role": role, "content": content} for role, content in turns]


FAMILY_CONVERSATIONS = [
    *CONVERSATIONS[1:],
    conversation(("system", ""), ("user", "Hi"), ("assistant", " Hello. ")),
    conversation(
        ("user", "Hi"), ("assistant", "<think>\n</think>A"), ("assistant", " b </think> C")
    ),
    conversation(("system", "One."), ("user", "Hi"), ("system", "Two."), ("user", "Well?")),
    conversation(("system", "Alone.")),
]


def train_vocabulary() -> dict:
    """On unsplit text, so that merges cross every place where a pattern may split it."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    trainer = trainers.BpeTrainer(
        vocab_size=900, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    tokenizer.train_from_iterator([t for t in FAMILY_TEXTS if UNMERGED_WORD not in t], trainer)
    model = json.loads(tokenizer.to_str())["model"]
    model["vocab"][UNMERGED_WORD] = len(model["vocab"])
    return model


def pipeline(model: dict, patterns: list[str], ignore_merges: bool) -> Tokenizer:
    merges = [tuple(pair) for pair in model["merges"]]
    tokenizer = Tokenizer(models.BPE(model["vocab"], merges, ignore_merges=ignore_merges))
    splits = [pre_tokenizers.Split(Regex(pattern), "isolated") for pattern in patterns]
    to_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*splits, to_bytes])
    tokenizer.post_processor = processors.ByteLevel(add_prefix_space=True, trim_offsets=False)
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def family_tokenizers(model: dict) -> dict[str, Tokenizer]:
    think_tags = [AddedToken(tag, normalized=False) for tag in ["<think>", "</think>"]]

    qwen = pipeline(model, [QWEN3_5_WORDS], ignore_merges=False)
    qwen.normalizer = normalizers.NFC()
    qwen.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    qwen.add_tokens(think_tags)

    patterns = [DIGITS, DEEPSEEK_HAN_AND_KANA, "|".join(DEEPSEEK_WORDS)]
    deepseek = pipeline(model, patterns, ignore_merges=False)
    deepseek.normalizer = normalizers.Sequence([])
    deepseek.add_special_tokens([DEEPSEEK_START])
    deepseek.add_tokens([AddedToken(tag, normalized=True) for tag in [DEEPSEEK_USER, "<think>"]])

    glm = pipeline(model, ["|".join(GLM_WORDS)], ignore_merges=True)
    glm.add_special_tokens(["[gMASK]", "<sop>", "<|user|>", "<|assistant|>"])
    glm.add_tokens(think_tags)

    gpt_oss = pipeline(model, ["|".join(GPT_OSS_WORDS)], ignore_merges=True)
    gpt_oss.add_special_tokens(["<|start|>", "<|channel|>", "<|message|>", "<|end|>"])
    return {"qwen3.5": qwen, "deepseek-r1": deepseek, "glm5": glm, "gpt-oss": gpt_oss}


def write_tokens() -> None:
    model = train_vocabulary()
    cases = []
    for name, tokenizer in family_tokenizers(model).items():
        settings = json.loads(tokenizer.to_str())
        del settings["model"]["vocab"], settings["model"]["merges"]
        ids = [tokenizer.encode(text).ids for text in FAMILY_TEXTS]
        decoded = tokenizer.decode_batch(ids, skip_special_tokens=False)
        cases.append({"name": name, "settings": settings, "ids": ids, "decoded": decoded})
    shared = {"vocab": model["vocab"], "merges": model["merges"], "texts": FAMILY_TEXTS}
    write_expected("family-tokens", "tokenizers", shared, cases)


def read_template(file: str) -> bytes:
    path = metadata.distribution("trl").locate_file(f"trl/chat_templates/{file}.jinja")
    return Path(str(path)).read_bytes()


def render(file: str, messages: Conversation, options: dict) -> str | None:
    """None where the template refuses the conversation."""
    try:
        rendered, _ = render_jinja_template(
            [messages],
            chat_template=read_template(file).decode(),
            bos_token=DEEPSEEK_START,
            **options,
        )
    except TemplateError:
        return None
    return re.sub(r"\d{4}-\d\d-\d\d", "TODAY", rendered[0])


def requests_for(name: str) -> list[tuple[int, dict]]:
    """Each is a conversation's index and the template's options."""
    choices: list[dict] = [{"enable_thinking": True}, {"enable_thinking": False}]
    if name == "harmony":
        choices = [{"reasoning_effort": "high"}]
    requests = []
    for index, messages in enumerate(FAMILY_CONVERSATIONS):
        ends_in_answer = messages[-1]["role"] == "assistant"
        requests.append((index, {"add_generation_prompt": True}))
        if ends_in_answer or index == 0:
            requests.append((index, {"add_generation_prompt": False}))
            requests += [(index, {"add_generation_prompt": True, **choice}) for choice in choices]
    return requests


def write_chat_formats() -> None:
    cases = []
    for name, files in CHAT_TEMPLATES.items():
        for index, options in requests_for(name):
            messages = FAMILY_CONVERSATIONS[index]
            texts = {render(file, messages, options) for file in files}
            if len(texts) != 1:
                raise ValueError(f"the templates of {name} disagree: {texts}")
            text = texts.pop()
            if name == "harmony" and any(turn["role"] == "system" for turn in messages[1:]):
                text = None  # The template loses that message, so we refuse it.
            cases.append({"format": name, "conversation": index, **options, "text": text})

    shared = {"conversations": FAMILY_CONVERSATIONS}
    write_expected("family-chat-formats", "transformers", shared, cases)


def write_family_text_expectations() -> None:
    write_tokens()
    write_chat_formats()
