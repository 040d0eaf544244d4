"""The prompts that vLLM makes of chat requests. Run this with the Python that has vLLM."""

import copy
import json
from unittest import mock

from expected import write_expected
from template_fixtures import (
    CLOCK,
    ONE_CALL,
    QUESTION,
    SYSTEM,
    THOUGHTS,
    TOOLS,
    TWO_CALLS,
    call,
    digest,
    parts,
    real_templates,
    result,
    text_or_none,
    tiny_tokenizer,
    turn,
)
from vllm.entrypoints.chat_utils import parse_chat_messages
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.renderers import hf
from vllm.tokenizers.deepseek_v4 import get_deepseek_v4_tokenizer
from vllm.tokenizers.deepseek_v32 import get_deepseek_v32_tokenizer

DEVELOPER = turn("developer", "Be kind.")
ANSWER = turn("assistant", "It is.", reasoning="So it says.")
BARE_TOOL = {"function": {"strict": True, "name": "wait"}, "type": "function"}

CONVERSATIONS = [
    {"messages": [SYSTEM, QUESTION, QUESTION]},
    {"messages": [DEVELOPER, QUESTION, ANSWER, DEVELOPER, QUESTION]},
    {"messages": [turn("user", parts("One.", "", "Two."), name="Ann")], "tools": [BARE_TOOL]},
    {"messages": THOUGHTS},
    {"messages": [*ONE_CALL, ANSWER, QUESTION], "tools": TOOLS},
    {"messages": TWO_CALLS, "tools": TOOLS},
    {
        "messages": [
            QUESTION,
            turn("assistant", None, tool_calls=[call(1, "get_time", {})]),
            result(1, "get_time", parts("12", "00")),
            QUESTION,
        ]
    },
    {"messages": [QUESTION, result(1, "get_time", "noon")], "tools": [CLOCK]},
    {"messages": [QUESTION, ANSWER, DEVELOPER]},
]
OPTIONS = [
    {},
    {"chat_template_kwargs": {"thinking": True}},
    {"reasoning_effort": "xhigh", "chat_template_kwargs": {"drop_thinking": False}},
    {"reasoning_effort": "none"},
]


def as_sent(body: dict) -> dict:
    """A client sends a call's arguments as text."""
    body = copy.deepcopy(body)
    for message in body["messages"]:
        for each in message.get("tool_calls", []):
            each["function"]["arguments"] = json.dumps(each["function"]["arguments"])
    return body


def render(tokenizer: object, source: str | None, body: dict) -> str:
    """Without a source the tokenizer is one of DeepSeek's, with its encoder."""
    request = ChatCompletionRequest(**copy.deepcopy(body))
    model = mock.MagicMock(
        enable_prompt_embeds=False, multimodal_config=None, allowed_local_media_path=""
    )
    tools = request.tools and [tool.model_dump() for tool in request.tools]
    options = request.build_chat_params(None, "auto").chat_template_kwargs
    form = hf._detect_content_format(source, default="string") if source else "string"
    conversation, _, _ = parse_chat_messages(request.messages, model, form)
    if source is None:
        return tokenizer.apply_chat_template(conversation, tools, tokenize=False, **options)
    return hf.safe_apply_chat_template(
        model, tokenizer, conversation, tools=tools, chat_template=source, tokenize=False, **options
    )


def main() -> None:
    tokenizer = tiny_tokenizer()
    bodies = [as_sent({**body, **options}) for options in OPTIONS for body in CONVERSATIONS]
    encoders = {
        "deepseek-v4": get_deepseek_v4_tokenizer(tokenizer),
        "deepseek-v3.2": get_deepseek_v32_tokenizer(tokenizer),
    }
    cases = [
        {"format": name, "prompts": [digest(text_or_none(render, each, None, b)) for b in bodies]}
        for name, each in encoders.items()
    ]
    for path in real_templates():
        source = path.read_text()
        # The server's prompts have today's date, and the variants for training add nothing here.
        if "strftime_now" not in source and "_training" not in path.name:
            first = bodies[: len(CONVERSATIONS)]
            prompts = [digest(text_or_none(render, tokenizer, source, body)) for body in first]
            cases.append({"file": path.name, "prompts": prompts})
    if not all(any(case["prompts"]) for case in cases[: len(encoders)]):
        raise ValueError("vLLM has refused every request, so its interfaces must have changed")
    shared = {"conversations": [as_sent(body) for body in CONVERSATIONS], "options": OPTIONS}
    write_expected("vllm-chat-prompts", "vllm", shared, cases)


if __name__ == "__main__":
    main()
