"""Drives a running server with the official client: openai_client.py URL MODEL KEY."""

import sys

import openai

MESSAGES = [{"role": "user", "content": "Count from 1 to 10."}]


def check_completions(client, model):
    settings = {"model": model, "prompt": "The first step", "max_tokens": 20, "temperature": 0}
    settings["extra_body"] = {"ignore_eos": True}
    whole = client.completions.create(**settings, logprobs=3)
    choice = whole.choices[0]
    assert choice.finish_reason == "length"
    assert whole.usage.completion_tokens == len(choice.logprobs.token_logprobs) == 20

    # The client's type for these chunks forbids the null finish reason that every server streams.
    lenient = openai.OpenAI(base_url=client.base_url, api_key=client.api_key, max_retries=0)
    chunks = list(
        lenient.completions.create(**settings, stream=True, stream_options={"include_usage": True})
    )
    assert "".join(chunk.choices[0].text for chunk in chunks[:-1]) == choice.text
    assert chunks[-1].usage == whole.usage


def check_chat(client, model):
    settings = {"model": model, "messages": MESSAGES, "max_completion_tokens": 20, "seed": 7}
    whole = client.chat.completions.create(**settings, logprobs=True, top_logprobs=2)
    choice = whole.choices[0]
    assert choice.message.role == "assistant"
    assert choice.message.content
    assert all(len(entry.top_logprobs) == 2 for entry in choice.logprobs.content)

    chunks = list(
        client.chat.completions.create(
            **settings, stream=True, stream_options={"include_usage": True}
        )
    )
    text = "".join(chunk.choices[0].delta.content for chunk in chunks[:-1])
    assert text == choice.message.content
    assert chunks[-2].choices[0].finish_reason == choice.finish_reason
    assert chunks[-1].usage == whole.usage


def check_refusal(client, error_type, cause, **settings):
    try:
        client.completions.create(prompt="a", **settings)
    except error_type as error:
        assert cause in error.message, error.message
    else:
        raise AssertionError(f"no {error_type.__name__}")


def main(url, model, key):
    # The strict mode checks every reply against the client's own types.
    client = openai.OpenAI(
        base_url=f"{url}/v1", api_key=key, max_retries=0, _strict_response_validation=True
    )
    assert [entry.id for entry in client.models.list()] == [model]
    check_completions(client, model)
    check_chat(client, model)
    check_refusal(client, openai.NotFoundError, "does not exist", model="other")
    check_refusal(client, openai.BadRequestError, "context length", model=model, max_tokens=10**6)
    stranger = client.with_options(api_key="wrong")
    check_refusal(stranger, openai.AuthenticationError, "API key", model=model)


if __name__ == "__main__":
    main(*sys.argv[1:])
