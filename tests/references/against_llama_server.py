"""Usage: against_llama_server.py INFERSWEEP

Measures SmolLM2 on llama-server, and compares our token counts with those in its /metrics.
"""

import json
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import suppress

from smollm2_gguf import MODEL, write_gguf

LOAD = (
    "--ignore-eos --format json --max-concurrency 2 --num-prompts 6 --random-input-len 200 "
    "--random-output-len 24 --random-range-ratio 0.8"
)
FORMS = [
    f"--model {MODEL}",
    f"--model {MODEL} --prompt-form text",
    f"--model {MODEL} --use-chat-template",
    f"--model {MODEL} --backend openai-chat",
    f"--model {MODEL} --random-prefix-len 64",
    "--model no-tokenizer --prompt-form text",
    "--model no-tokenizer --use-chat-template",
    "--model no-tokenizer --backend openai-chat",
]


def counts_of(url):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"{url}/metrics") as reply:
        lines = dict(line.split() for line in reply.read().decode().splitlines() if line[0] != "#")
    return [int(lines[f"llamacpp:{name}_total"]) for name in ["prompt_tokens", "tokens_predicted"]]


def wait_for(url):
    for _ in range(600):
        with suppress(OSError):
            return counts_of(url)
        time.sleep(0.1)
    sys.exit("llama-server did not start")


def agrees(program, url, form):
    before = counts_of(url)
    argv = [program, "bench", "--base-url", url, *LOAD.split(), *form.split()]
    raw = json.loads(subprocess.run(argv, capture_output=True, check=False).stdout)
    theirs = [after - earlier for after, earlier in zip(counts_of(url), before, strict=True)]
    # The server counts only the prompt tokens that it computed.
    ours = [raw["requested_input_tokens"] - raw["cached_input_tokens"], raw["total_output_tokens"]]
    print(f"{form}: ours {ours}, the server's {theirs}, {raw['invalid_reasons'] or 'valid'}")
    return ours == theirs and raw["valid"]


def main():
    with tempfile.TemporaryDirectory() as folder, socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        port = spare.getsockname()[1]
        spare.close()
        url = f"http://127.0.0.1:{port}"
        write_gguf(f"{folder}/model.gguf")
        argv = ["llama-server", "-m", f"{folder}/model.gguf", "--port", str(port), "--metrics"]
        with subprocess.Popen([*argv, "-np", "2", "-c", "2048", "--log-disable"]) as server:
            try:
                wait_for(url)
                verdicts = [agrees(sys.argv[1], url, form) for form in FORMS]
            finally:
                server.kill()
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
