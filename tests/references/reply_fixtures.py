"""Writes what vLLM's own parsers make of invented replies. Run it with a Python that has vLLM."""

import json
from importlib import metadata

import transformers
from expected import FIXTURES
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.reasoning import ReasoningParserManager
from vllm.tool_parsers import ToolParserManager

PROPERTIES = {
    "city": {"type": "string"},
    "days": {"type": "integer"},
    "margin": {"type": "number"},
    "metric": {"type": "boolean"},
    "hours": {"type": "array"},
    "filter": {"type": "object"},
    "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
    "level": {"enum": [1, 2, 3]},
}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"properties": properties}}}
    for name, properties in [("weather", PROPERTIES), ("clock", {})]
]
CALLS = [
    ("weather", {"city": "Oslo"}),
    ("clock", {}),
    ("weather", {"city": "42", "days": -3, "margin": 0.5, "metric": True, "level": 2}),
    ("weather", {"hours": [1, "a<b"], "filter": {"z": {"y": None}, "a": "}"}, "note": None}),
    ("weather", {"city": '杭州 "old" \\ town\nand <b>port</b>', "note": "true"}),
    ("unlisted", {"city": "Lima"}),
]
MARKERS = ["<tool_call>", "</tool_call>", "｜DSML｜", "<｜tool▁sep｜>"] + [
    f"<｜tool▁{what}▁{edge}｜>" for what in ("call", "calls") for edge in ("begin", "end")
]
THOUGHTS = [
    "<think>\nTwo and two.\n</think>\n\nFour.",
    "Is 1 < 2? Yes.</think>It is.",
    "<think>Never done",
    "Never done",
    "<think>a</think>b <think> c",
    "</think>Nothing to think of.",
]


def dumps(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def bare(value: object) -> str:
    return value if isinstance(value, str) else dumps(value)


def write_call(parser: str, name: str, arguments: dict) -> str:
    if parser == "hermes":
        return f"<tool_call>\n{dumps({'name': name, 'arguments': arguments})}\n</tool_call>"
    if parser == "qwen3_xml":
        lines = [f"<parameter={k}>\n{bare(v)}\n</parameter>\n" for k, v in arguments.items()]
        return f"<tool_call>\n<function={name}>\n{''.join(lines)}</function>\n</tool_call>"
    if parser == "deepseek_v3":
        body = f"function<｜tool▁sep｜>{name}\n```json\n{dumps(arguments)}\n```"
        return f"<｜tool▁call▁begin｜>{body}<｜tool▁call▁end｜>"
    if parser == "deepseek_v31":
        return f"<｜tool▁call▁begin｜>{name}<｜tool▁sep｜>{dumps(arguments)}<｜tool▁call▁end｜>"
    lines = [
        f'<｜DSML｜parameter name="{key}" string="{dumps(isinstance(value, str))}">'
        f"{bare(value)}</｜DSML｜parameter>\n"
        for key, value in arguments.items()
    ]
    return f'<｜DSML｜invoke name="{name}">\n{"".join(lines)}</｜DSML｜invoke>'


def write_calls(parser: str, calls: list[tuple[str, dict]]) -> str:
    text = "\n".join(write_call(parser, *call) for call in calls)
    if parser in ("deepseek_v3", "deepseek_v31"):
        return f"<｜tool▁calls▁begin｜>{text}<｜tool▁calls▁end｜>"
    if tag := {"deepseek_v32": "function_calls", "deepseek_v4": "tool_calls"}.get(parser):
        return f"<｜DSML｜{tag}>\n{text}\n</｜DSML｜{tag}>"
    return text


def main() -> None:
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_file=str(FIXTURES / "tiny-qwen3/tokenizer.json")
    )
    tokenizer.add_tokens(MARKERS)
    request = ChatCompletionRequest(model="m", messages=[], tools=TOOLS, tool_choice="auto")
    cases = []
    for name in ["hermes", "qwen3_xml"] + [f"deepseek_v{number}" for number in (3, 31, 32, 4)]:
        texts = [write_calls(name, [call]) for call in CALLS]
        texts += ["If 1 < 2, I look.\n\n" + write_calls(name, CALLS[:3]), "No <tool> is needed."]
        for text in texts:
            parser = ToolParserManager.get_tool_parser(name)(tokenizer, request.tools)
            found = parser.extract_tool_calls(text, request)
            calls = [[call.function.name, call.function.arguments] for call in found.tool_calls]
            cases.append({"tools": name, "text": text, "content": found.content, "calls": calls})
    for name in ["qwen3", "deepseek_r1"]:
        for text in THOUGHTS:
            parser = ReasoningParserManager.get_reasoning_parser(name)(tokenizer)
            thought, content = parser.extract_reasoning(text, request)
            cases.append({"thinks": name, "text": text, "reasoning": thought, "content": content})
    head = dumps({"made_with": f"vllm {metadata.version('vllm')}", "tools": TOOLS})
    lines = ",\n".join(dumps(case) for case in cases)
    (FIXTURES / "vllm-replies.json").write_text(f'{head[:-1]}, "cases": [\n{lines}\n]}}\n')


if __name__ == "__main__":
    main()
