"""Has the official client call tools on a server of tiny-caller: openai_tools.py URL MODEL."""

import json
import sys

import openai

CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]


def ask_whole(client, **settings):
    return client.chat.completions.create(**settings).choices[0]


def ask_streamed(client, **settings):
    """The client itself puts the pieces together."""
    with client.chat.completions.stream(**settings) as stream:
        return stream.until_done().current_completion_snapshot.choices[0]


def cities_in(choice):
    calls = choice.message.tool_calls or []
    assert all(call.type == "function" and call.function.name == "weather" for call in calls)
    assert len({call.id for call in calls}) == len(calls)
    return [json.loads(call.function.arguments)["city"] for call in calls]


def check_tools(ask):
    for city, sky in [("Oslo", "snow"), ("Lima", "sun")]:
        messages = [{"role": "user", "content": f"Weather in {city}?"}]
        choice = ask(messages=messages, tools=TOOLS)
        assert choice.finish_reason == "tool_calls"
        assert cities_in(choice) == [city]
        assert choice.message.reasoning_content == "I need the tool."
        assert not choice.message.content

        result = {"role": "tool", "tool_call_id": choice.message.tool_calls[0].id, "content": sky}
        choice = ask(messages=[*messages, choice.message, result], tools=TOOLS)
        assert (choice.finish_reason, choice.message.content) == ("stop", f"{city} has {sky}.")

    messages = [{"role": "user", "content": "Weather in Oslo and Pune?"}]
    assert cities_in(ask(messages=messages, tools=TOOLS, tool_choice="auto")) == ["Oslo", "Pune"]
    assert cities_in(ask(messages=messages, tools=TOOLS, parallel_tool_calls=False)) == ["Oslo"]
    choice = ask(messages=messages, tools=TOOLS, tool_choice="none")
    assert (choice.finish_reason, cities_in(choice)) == ("stop", [])
    assert ask(messages=messages).message.content == "I cannot tell."


def main(url, model):
    # The strict mode checks every reply against the client's own types.
    client = openai.OpenAI(
        base_url=f"{url}/v1", api_key="none", max_retries=0, _strict_response_validation=True
    )
    for way in (ask_whole, ask_streamed):
        check_tools(lambda way=way, **settings: way(client, model=model, temperature=0, **settings))


if __name__ == "__main__":
    main(*sys.argv[1:])
