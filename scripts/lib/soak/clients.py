"""Ways to treat a server. Each makes one connection, and returns the status that it got, or 0."""

import asyncio
import json
import random
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from servers import PATIENCE_SECONDS, Fault

PROMPTS = 16
BUSY = 503
TOO_SLOW = 408


def request_of(body: bytes, headers: str = "Connection: close\r\n") -> bytes:
    head = f"POST /v1/completions HTTP/1.1\r\n{headers}Content-Length: {len(body)}\r\n\r\n"
    return head.encode() + body


def body_of(prompt: int, **fields: object) -> bytes:
    """Prompts share their start, so that cached pages have several holders."""
    tokens = [1 + index % 300 for index in range(10 * prompt)] + [prompt]
    usual = {"prompt": tokens, "max_tokens": 12, "temperature": 0, "ignore_eos": True}
    return json.dumps(usual | fields).encode()


def status_of(reply: bytes) -> int:
    return int(reply[9:12]) if reply.startswith(b"HTTP/1.1 ") else 0


def text_of(reply: bytes) -> str:
    lines = reply.replace(b"data: ", b"").splitlines()
    return "".join(json.loads(line)["choices"][0]["text"] for line in lines if line[:1] == b"{")


@dataclass
class Visit:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    dice: random.Random
    right_texts: dict[int, str] = field(default_factory=dict)

    async def answer(self, *allowed: int) -> bytes:
        """All that comes until the server closes."""
        reply = await self.reader.read()
        if status_of(reply) not in (*allowed, BUSY, TOO_SLOW):
            raise Fault(f"expected one of {allowed}, and got {reply[:300]!r}")
        if status_of(reply) >= 400 and b'{"error":{"message":' not in reply:
            raise Fault(f"a refusal names no cause: {reply[:300]!r}")
        return reply

    async def checked_answer(self, prompt: int) -> int:
        reply = await self.answer(200)
        if status_of(reply) == 200:
            text = text_of(reply)
            if text != self.right_texts.setdefault(prompt, text):
                raise Fault(f"prompt {prompt} got {text!r}, not {self.right_texts[prompt]!r}")
        return status_of(reply)

    def any_request(self, **fields: object) -> tuple[int, bytes]:
        prompt = self.dice.randrange(PROMPTS)
        return prompt, request_of(body_of(prompt, stream=self.dice.random() < 0.5, **fields))


async def asks(visit: Visit) -> int:
    prompt, request = visit.any_request()
    visit.writer.write(request)
    return await visit.checked_answer(prompt)


async def writes_slowly(visit: Visit) -> int:
    prompt, request = visit.any_request()
    answer = asyncio.ensure_future(visit.checked_answer(prompt))
    while request and not answer.done():
        count = visit.dice.randint(1, 80)
        visit.writer.write(request[:count])
        request = request[count:]
        await asyncio.sleep(visit.dice.uniform(0, 0.3))
    return await answer


async def reads_slowly(visit: Visit) -> int:
    visit.writer.write(request_of(body_of(0, stream=True, logprobs=20, n=4, max_tokens=60)))
    start = await visit.reader.read(100)
    await asyncio.sleep(visit.dice.uniform(0, 5))
    reply = start + await visit.reader.read()
    if status_of(reply) == 200 and reply.count(b"data: ") != 4 * 60 + 1:
        raise Fault(f"a stream lost events: it ends with {reply[-300:]!r}")
    return status_of(reply)


async def stalls(visit: Visit) -> int:
    _, request = visit.any_request()
    visit.writer.write(request[: visit.dice.randrange(1, len(request))])
    return status_of(await visit.answer())


async def hangs_up(visit: Visit) -> int:
    _, request = visit.any_request(n=visit.dice.randint(1, 3), max_tokens=100, stop="e")
    is_whole = visit.dice.random() < 0.8
    visit.writer.write(request if is_whole else request[: visit.dice.randrange(len(request))])
    with suppress(asyncio.TimeoutError):
        wanted = visit.reader.readuntil(b"data: " if visit.dice.random() < 0.5 else b"\n")
        with suppress(asyncio.IncompleteReadError):
            await asyncio.wait_for(wanted, visit.dice.choice([0.001, 0.05, 1]))
    if visit.dice.random() < 0.5:
        resets = struct.pack("ii", 1, 0)
        visit.writer.get_extra_info("socket").setsockopt(
            socket.SOL_SOCKET, socket.SO_LINGER, resets
        )
    return 0


async def pipelines(visit: Visit) -> int:
    visit.writer.write(request_of(body_of(1), "") + request_of(b"{", "") + request_of(body_of(2)))
    return status_of(await visit.answer(200))


async def sends_rubbish(visit: Visit) -> int:
    noise = visit.dice.randbytes(visit.dice.randrange(1, 2000))
    visit.writer.write(visit.dice.choice([b"\0" + noise + b"\r\n\r\n", request_of(b"}" + noise)]))
    return status_of(await visit.answer(400))


async def garbles(visit: Visit) -> int:
    request = bytearray(visit.any_request()[1])
    for _ in range(visit.dice.randint(1, 4)):
        request[visit.dice.randrange(len(request))] = visit.dice.randrange(256)
    visit.writer.write(request)
    visit.writer.write_eof()
    return status_of(await visit.answer(0, 200, 400, 404, 405))


async def sends_too_much(visit: Visit) -> int:
    long_header = request_of(b"{}", f"Padding: {'a' * 20_000}\r\n")
    long_body = b"POST /v1/completions HTTP/1.1\r\nContent-Length: 999999999\r\n\r\n{"
    visit.writer.write(visit.dice.choice([long_header, long_body]))
    return status_of(await visit.answer(413, 431))


Manner = Callable[[Visit], Awaitable[int]]
QUICK_MANNERS: list[Manner] = [asks, asks, hangs_up, sends_rubbish, garbles, sends_too_much]
ALL_MANNERS: list[Manner] = [*QUICK_MANNERS, writes_slowly, reads_slowly, stalls, pipelines]


async def visit_once(port: int, manner: Manner, dice: random.Random, texts: dict[int, str]) -> int:
    """`texts` has the right answer to each prompt, or else takes this one for it."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    try:
        return await asyncio.wait_for(manner(Visit(reader, writer, dice, texts)), PATIENCE_SECONDS)
    except asyncio.TimeoutError:
        raise Fault(f"a client that {manner.__name__} was left waiting") from None
    except OSError:
        # The server waits only briefly for a client that it has refused to stop writing.
        if manner is asks:
            raise
        return 0
    finally:
        writer.transport.abort()
