"""What `transformers` makes of real chat templates, and of random ones."""

import hashlib
import json
import tempfile
import warnings
from collections.abc import Callable
from datetime import datetime
from importlib import metadata
from pathlib import Path
from unittest import mock

from expected import FIXTURES, write_expected
from random_templates import VARIABLES, random_templates
from samples import CONVERSATIONS
from transformers import AutoTokenizer, PreTrainedTokenizerFast
from transformers.utils import chat_template_utils

SPECIAL_TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}

WEATHER = {
    "type": "function",
    "function": {
        "name": "get_weather",
        "description": "Says what the weather's like <now> & in Zürich.",
        "parameters": {
            "type": "object",
            "properties": {
                "where": {"type": "string", "description": 'A "city".'},
                "unit": {"type": "string", "enum": ["°C", "°F"], "default": "°C"},
                "days": {"type": "array", "items": {"type": "integer"}, "description": "Offsets."},
                "area": {
                    "type": "object",
                    "description": "A circle.",
                    "properties": {"radius": {"type": ["number", "null"], "minimum": 0.5}},
                    "required": ["radius"],
                },
                "id": {"type": "integer", "description": "Any.", "maximum": 2**64 - 1},
            },
            "required": ["where"],
        },
    },
}
CLOCK = {
    "type": "function",
    "function": {
        "name": "get_time",
        "description": "Tells the time.",
        "parameters": {"type": "object", "properties": {}},
    },
}
TOOLS = [WEATHER, CLOCK]
ARGUMENTS = {"where": "Zürich\n'Nord'", "days": [0, 1], "area": {"radius": 1.0, "exact": True}}


def turn(role: str, content: object, **others: object) -> dict:
    return {"role": role, "content": content, **others}


def call(number: int, name: str, arguments: object) -> dict:
    function = {"name": name, "arguments": arguments}
    return {"id": f"call0000{number}", "type": "function", "function": function}


def result(number: int, name: str, content: object) -> dict:
    return turn("tool", content, tool_call_id=f"call0000{number}", name=name)


def parts(*texts: str) -> list[dict]:
    return [{"type": "text", "text": text} for text in texts]


SYSTEM = turn("system", "Be brief.")
QUESTION = turn("user", "Is it warm?")
ONE_CALL = [
    QUESTION,
    turn("assistant", "", tool_calls=[call(1, "get_weather", ARGUMENTS)]),
    result(1, "get_weather", '{"degrees": 21}'),
]
TWO_CALLS = [
    SYSTEM,
    QUESTION,
    turn(
        "assistant",
        "I will look.",
        reasoning_content="I need both.",
        tool_calls=[call(1, "get_weather", ARGUMENTS), call(2, "get_time", {})],
    ),
    result(2, "get_time", "noon"),
    result(1, "get_weather", "21"),
]
THOUGHTS = [
    QUESTION,
    turn("assistant", "Yes.", reasoning_content="\nIt is June.\n"),
    turn("user", "Why?"),
    turn("assistant", "The sun.", reasoning_content="Keep it short."),
]

# Each has the arguments of apply_chat_template. They ask for an answer unless they say otherwise.
REQUESTS: list[dict] = [
    *({"messages": messages} for messages in CONVERSATIONS),
    {"messages": CONVERSATIONS[4], "add_generation_prompt": False},
    {"messages": [QUESTION, SYSTEM, QUESTION, QUESTION]},
    {"messages": [turn("developer", "Be kind."), QUESTION]},
    {"messages": [turn("system", parts("A", "B")), turn("user", parts(" One. ", "Two."))]},
    {"messages": [QUESTION], "tools": TOOLS},
    {"messages": [SYSTEM, QUESTION], "tools": [CLOCK]},
    {"messages": ONE_CALL, "tools": TOOLS},
    {"messages": [*ONE_CALL, turn("assistant", "It is."), QUESTION], "tools": TOOLS},
    {"messages": TWO_CALLS, "tools": TOOLS, "enable_thinking": True},
    {"messages": [QUESTION, turn("assistant", None, tool_calls=[call(1, "get_time", "{}")])]},
    {"messages": [QUESTION], "enable_thinking": False, "thinking": False},
    {"messages": [QUESTION], "enable_thinking": True, "thinking": True, "reasoning_effort": "high"},
    {"messages": THOUGHTS, "add_generation_prompt": False},
    {"messages": THOUGHTS[:3], "preserve_thinking": True, "clear_thinking": False},
]


def real_templates() -> list[Path]:
    folder = metadata.distribution("trl").locate_file("trl/chat_templates")
    return sorted(Path(str(folder)).glob("*.jinja"))


def tiny_tokenizer() -> PreTrainedTokenizerFast:
    path = FIXTURES / "tiny-llama" / "tokenizer.json"
    return PreTrainedTokenizerFast(tokenizer_file=str(path), **SPECIAL_TOKENS)


def text_or_none(render: Callable[..., str], *arguments: object, **named: object) -> str | None:
    """Renders at a fixed time. A template can raise any of Python's exceptions."""
    with mock.patch.object(chat_template_utils, "datetime") as clock:
        clock.now.return_value = datetime(2026, 3, 4, 5, 6, 7)
        try:
            return render(*arguments, **named)
        except Exception:
            return None


def digest(text: str | None) -> str | None:
    """The prompts hold the templates' own words, so only their digests are kept."""
    return None if text is None else hashlib.sha256(text.encode()).hexdigest()[:8]


def write_real_templates() -> None:
    tokenizer = tiny_tokenizer()

    def render(source: str, messages: list[dict], **options: object) -> str:
        options = {"add_generation_prompt": True, **options}
        return tokenizer.apply_chat_template(
            messages, chat_template=source, tokenize=False, **options
        )

    cases = []
    for path in real_templates():
        source = path.read_bytes().decode()
        prompts = [digest(text_or_none(render, source, **request)) for request in REQUESTS]
        cases.append({"file": path.name, "source": digest(source), "prompts": prompts})
    shared = {"tokens": SPECIAL_TOKENS, "requests": REQUESTS}
    write_expected("real-templates", "transformers", shared, cases)


def render_random_templates(seed: int, count: int) -> list[dict]:
    def render(source: str) -> str:
        variables = json.loads(json.dumps(VARIABLES))
        with warnings.catch_warnings(action="ignore"):
            return chat_template_utils._compile_jinja_template(source).render(**variables)

    cases = [{"source": s, "text": text_or_none(render, s)} for s in random_templates(seed, count)]
    # An address differs from run to run.
    return [case for case in cases if " at 0x" not in (case["text"] or "").lower()]


def write_chat_tokens() -> None:
    """The class and the family decide whether `transformers` follows Llama 2's tokenizer.json."""
    pieces = json.loads((FIXTURES / "expected" / "sentencepiece-tokens.json").read_text())
    tokenizer = {**pieces["tokenizer"], **pieces["cases"][0]["changes"]}
    template = "a{% for m in messages %}{{ bos_token ~ m.content ~ eos_token }} a{% endfor %}"
    cases = []
    for family in ["llama", "mistral", "mixtral", "phi3"]:
        for options in [{}, {"legacy": True}, {"legacy": True, "add_prefix_space": False}]:
            settings = {"tokenizer_class": "LlamaTokenizer", "chat_template": template}
            files = {
                "config.json": {"model_type": family},
                "tokenizer_config.json": {**settings, **SPECIAL_TOKENS, **options},
            }
            with tempfile.TemporaryDirectory() as folder:
                for name, contents in {**files, "tokenizer.json": tokenizer}.items():
                    (Path(folder) / name).write_text(json.dumps(contents))
                loaded = AutoTokenizer.from_pretrained(folder)
            ids = loaded.apply_chat_template(THOUGHTS[:2], return_dict=False)
            cases.append({"files": files, "ids": ids})
    write_expected("chat-tokens", "transformers", {"messages": THOUGHTS[:2]}, cases)


def write_template_expectations() -> None:
    write_chat_tokens()
    write_real_templates()
    cases = render_random_templates(seed=1, count=1500)
    write_expected("random-templates", "jinja2", {"variables": VARIABLES}, cases)
