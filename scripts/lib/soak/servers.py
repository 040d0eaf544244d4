"""The engine's processes, with a tiny model, and what can be seen of them from outside."""

import http.client
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

MODEL = Path(__file__).resolve().parents[3] / "tests/fixtures/tiny-qwen3"
PATIENCE_SECONDS = 120


class Fault(Exception):
    pass


def wait_until(what: str, condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise Fault(f"it never came about that {what}")
        time.sleep(0.1)


class Server:
    def __init__(self, engine: str, *arguments: object) -> None:
        self.log = tempfile.TemporaryFile("a+")  # noqa: SIM115 (it lasts as long as the process)
        environment = os.environ | {
            "INFERSWEEP_JOB_TOKEN": "a secret for the soak alone",
            "TSAN_OPTIONS": "halt_on_error=1",
        }
        command = [engine, *map(str, arguments), "--port", "0"]
        self.process = subprocess.Popen(command, stderr=self.log, env=environment)
        self.port = 0

    def await_port(self) -> None:
        def announced() -> list[str]:
            self.check_alive()
            return re.findall(r"serving .* at http://127.0.0.1:(\d+)\n", self.said())

        wait_until("the server listens", lambda: bool(announced()))
        self.port = int(announced()[0])

    def said(self) -> str:
        self.log.seek(0)
        return self.log.read()

    def check_alive(self) -> None:
        if self.process.poll() is not None:
            raise Fault(f"a server ended with {self.process.returncode}:\n{self.said()}")

    def metrics(self) -> dict[str, float]:
        """Empty while it has no room for another connection."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_SECONDS)
        connection.request("GET", "/metrics")
        page = connection.getresponse().read().decode()
        connection.close()
        found = re.findall(r"^infersweep_(\w+) (\S+)$", page, re.MULTILINE)
        return {name: float(value) for name, value in found}

    def is_idle(self) -> bool:
        self.check_alive()
        metrics = self.metrics()
        gauges = ("requests_running", "requests_waiting", "kv_cache_used_pages")
        return all(metrics.get(name) == 0 for name in gauges)

    def open_files(self) -> int:
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))

    def megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(r"VmRSS:\s*(\d+)", status)[0]) * 1024 / 1e6

    def end_cleanly(self) -> None:
        """Leaks are reported only now."""
        self.check_alive()
        self.process.terminate()
        if self.process.wait(PATIENCE_SECONDS) != 0 or "Sanitizer" in self.said():
            raise Fault(f"a server ended with {self.process.returncode}:\n{self.said()}")
