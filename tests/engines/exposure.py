"""Looks at a sweep's servers from outside, while it runs in our own network namespace."""

import json
import re
import subprocess
import threading
import urllib.error
import urllib.request

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
COMPLETION = {"model": MODEL, "prompt": "a", "max_tokens": 1}
ROUTES = {
    "/v1/completions": COMPLETION,
    "/invocations": COMPLETION,
    "/completion": {"prompt": "a", "n_predict": 1},
    "/generate": {"text": "a", "sampling_params": {"max_new_tokens": 1}},
    "/workers": None,
}


def status_of(port, route, body=None):
    """Returns 0 if there is no answer."""
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}{route}",
        body and json.dumps(body).encode(),
        {"Content-Type": "application/json"},
    )
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(request, timeout=10) as reply:
            return reply.status
    except urllib.error.HTTPError as error:
        return error.code
    except OSError:
        return 0


class Exposure:
    """Collects the listeners beyond loopback, with the routes that each serves without a key."""

    def __init__(self):
        self.open_routes = {}
        self.outward = set()
        self.is_over = threading.Event()
        self.thread = threading.Thread(target=self.watch)

    def __enter__(self):
        self.thread.start()
        return self

    def __exit__(self, *_):
        self.is_over.set()
        self.thread.join()

    def watch(self):
        while not self.is_over.wait(0.2):
            for line in subprocess.check_output(["ss", "-ltnH"], text=True).splitlines():
                host, port = line.split()[3].rsplit(":", 1)
                if not re.search(r"127\.0\.0\.1|\[::1\]", host):
                    self.outward.add(f"{host}:{port}")
                if host == "0.0.0.0" and int(port) not in self.open_routes:
                    self.try_routes(int(port))

    def try_routes(self, port):
        if status_of(port, "/health") == 200:
            self.open_routes[port] = {
                route for route, body in ROUTES.items() if status_of(port, route, body) == 200
            }
