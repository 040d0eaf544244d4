"""Usage: soak.py storm|memory ENGINE. scripts/soak builds the engine, and explains the parts."""

import asyncio
import random
import resource
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count

from clients import ALL_MANNERS, BUSY, PROMPTS, QUICK_MANNERS, Manner, asks, visit_once
from servers import MODEL, Fault, Server, wait_until

CLIENTS = 1000
STORM_SECONDS = 60
CHECKPOINTS = (10_000, 50_000, 100_000)
MAX_GROWTH_MEGABYTES = 2

# The cache is small enough for preemption, and the limits for each kind of refusal.
SERVE = ["serve", "--model", MODEL, "--max-model-len", 512, "--allow-long-context"]
SERVE += ["--max-num-seqs", 32, "--kv-cache-memory-bytes", "192KiB", "--enable-prefix-caching"]
LIMITS = ["--max-connections", 900, "--max-open-sequences", 200, "--request-read-timeout", 5]


@contextmanager
def deployment(engine: str, has_router: bool) -> Iterator[list[Server]]:
    """The front comes first."""
    servers: list[Server] = []

    def start(*arguments: object) -> str:
        servers.insert(0, Server(engine, *arguments))
        servers[0].await_port()
        return f"http://127.0.0.1:{servers[0].port}"

    try:
        if has_router:
            prefill, decode = (
                start(*SERVE, "--threads", 1, "--role", role) for role in ("prefill", "decode")
            )
            start("route", "--prefill", prefill, "--decode", decode, *LIMITS)
        else:
            start(*SERVE, "--threads", 2, *LIMITS)
        try:
            yield servers
        finally:
            for server in servers:  # Its last words say more than what its clients saw.
                server.check_alive()
        for server in servers:
            server.end_cleanly()
    finally:
        for server in servers:
            server.process.kill()


class Crowd:
    def __init__(self, port: int) -> None:
        self.port = port
        self.seeds = count()
        self.right_texts: dict[int, str] = {}
        self.statuses: Counter[int] = Counter()
        # Learnt while the server is quiet.
        self.swarm(1, [asks], lambda: len(self.right_texts) < PROMPTS)

    def swarm(self, clients: int, manners: list[Manner], goes_on: Callable[[], bool]) -> None:
        async def client(dice: random.Random) -> None:
            while goes_on():
                status = await visit_once(self.port, dice.choice(manners), dice, self.right_texts)
                self.statuses[status] += 1
                if status == BUSY:
                    await asyncio.sleep(dice.uniform(0, 1))

        async def everyone() -> None:
            await asyncio.gather(*(client(random.Random(next(self.seeds))) for _ in range(clients)))

        asyncio.run(everyone())

    def summary(self) -> str:
        counts = ", ".join(f"{n} {status or 'left'}" for status, n in sorted(self.statuses.items()))
        return f"{self.statuses.total()} connections: {counts}"


def settle(servers: list[Server], open_files: int) -> None:
    wait_until("every page is free", lambda: all(server.is_idle() for server in servers))
    wait_until("every socket is closed", lambda: servers[0].open_files() <= open_files)


def storm(engine: str, has_router: bool) -> None:
    with deployment(engine, has_router) as servers:
        open_files = servers[0].open_files()
        crowd = Crowd(servers[0].port)
        end = time.monotonic() + STORM_SECONDS
        crowd.swarm(CLIENTS, ALL_MANNERS, lambda: time.monotonic() < end)
        settle(servers, open_files)
        print("Router:" if has_router else "Server:", crowd.summary())
        totals = Counter[str]()
        for server in servers[-2:]:
            totals.update({name: int(value) for name, value in server.metrics().items()})
        events = ("requests_finished", "requests_aborted", "preemptions", "reused_tokens")
        print("  " + ", ".join(f"{totals[name + '_total']} {name}" for name in events))
        if not all(totals[name + "_total"] for name in events):
            raise Fault("the storm was too mild to bring all of those about")

        # A place that was never given back would show as a refusal of one of these.
        crowd.statuses.clear()
        crowd.swarm(200, [asks], lambda: not crowd.statuses)
        if set(crowd.statuses) != {200}:
            raise Fault(f"the quiet server refused some of {crowd.summary()}")
    print("  no sanitizer's report, wrong answer, lost page or open socket")


def watch_memory(engine: str) -> None:
    with deployment(engine, has_router=False) as servers:
        open_files = servers[0].open_files()
        crowd = Crowd(servers[0].port)

        def megabytes_after(requests: int) -> float:
            crowd.swarm(64, QUICK_MANNERS, lambda: crowd.statuses.total() < requests)
            settle(servers, open_files)
            return servers[0].megabytes()

        sizes = [megabytes_after(requests) for requests in CHECKPOINTS]
    print(crowd.summary())
    print(f"After {CHECKPOINTS} of them:", ", ".join(f"{size:.1f}" for size in sizes), "MB")
    if sizes[-1] - sizes[0] > MAX_GROWTH_MEGABYTES:
        raise Fault(f"memory grew by more than {MAX_GROWTH_MEGABYTES} MB")


def main(part: str, engine: str) -> None:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        if part == "memory":
            watch_memory(engine)
        else:
            storm(engine, has_router=False)
            storm(engine, has_router=True)
    except Fault as fault:
        sys.exit(f"error: {fault}")


if __name__ == "__main__":
    main(*sys.argv[1:])
