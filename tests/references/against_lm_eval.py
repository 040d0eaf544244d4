"""Usage: against_lm_eval.py INFERSWEEP GSM8K_FOLDER

Gives lm-eval and `infersweep eval` the same scripted replies to all of GSM8K, and compares their
prompts, their marks for each problem and their scores.
"""

import json
import math
import random
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from gsm8k_fixtures import ENDINGS, IGNORED, PATTERNS, PIECES

INSTRUCTION = "End your response with the answer on the last line, formatted as: #### [number]"
FILTERS = {"strict-match": PATTERNS["strict"], "flexible-extract": PATTERNS["flexible"]}


def task_for(folder):
    """lm-eval's gsm8k, with InferenceX's instruction and last matches."""
    files = {"test": str(folder / "test.jsonl"), "train": str(min(folder.glob("train*.jsonl")))}
    steps = {
        name: [{"function": "regex", "regex_pattern": pattern, "group_select": -1}]
        for name, pattern in FILTERS.items()
    }
    return {
        "task": "gsm8k",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": files},
        "output_type": "generate_until",
        "fewshot_split": "train",
        "test_split": "test",
        "num_fewshot": 5,
        "doc_to_text": f"Question: {{{{question}}}}\n{INSTRUCTION}\nAnswer:",
        "doc_to_target": "{{answer}}",
        "generation_kwargs": {"until": ["</s>", "<|im_end|>"]},
        "metric_list": [
            {"metric": "exact_match", "ignore_case": True, "regexes_to_ignore": IGNORED}
        ],
        "filter_list": [
            {"name": name, "filter": [*each, {"function": "take_first"}]}
            for name, each in steps.items()
        ],
    }


def scripted_replies(folder):
    generator = random.Random(1)
    replies = {}
    for line in (folder / "test.jsonl").read_text().splitlines():
        problem = json.loads(line)
        work, number = problem["answer"].split("#### ")
        noise = "".join(generator.choices(PIECES, k=generator.choice([0, 0, 3])))
        replies[problem["question"]] = work + generator.choice(ENDINGS).format(number) + noise
    return replies


def serve(replies, conversations):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            conversations.append(json.dumps(request["messages"], sort_keys=True))
            asked = request["messages"][-1]["content"].removeprefix("Question: ")
            message = {"content": replies[asked.split(f"\n{INSTRUCTION}")[0]]}
            choice = {"index": 0, "finish_reason": "stop"}
            body = json.dumps({"choices": [{**choice, "message": message}]})
            if request.get("stream"):
                body = f"data: {json.dumps({'choices': [{**choice, 'delta': message}]})}\n\n"
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def outcome_of(argv, folder, conversations):
    conversations.clear()
    run = subprocess.run(argv, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        sys.exit(run.stderr)
    scores = json.loads(next(folder.rglob("results_*.json")).read_text())["results"]["gsm8k"]
    lines = next(folder.rglob("samples_*.jsonl")).read_text().rstrip().split("\n")
    keys = ["doc_id", "filter", "filtered_resps", "exact_match"]
    marks = sorted([json.loads(line)[key] for key in keys] for line in lines)
    return sorted(conversations), marks, scores


def main():
    program, data = sys.argv[1], Path(sys.argv[2])
    conversations = []
    url = serve(scripted_replies(data), conversations)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "task.yaml").write_text(json.dumps(task_for(data)))
        argv = [sys.executable, "-m", "lm_eval", "--model", "local-chat-completions"]
        argv += ["--model_args", f"model=m,base_url={url}/v1/chat/completions"]
        argv += ["--tasks", str(folder / "task.yaml"), "--apply_chat_template", "--log_samples"]
        theirs = outcome_of([*argv, "--output_path", folder / "a"], folder / "a", conversations)
        argv = [program, "eval", "--base-url", url, "--model", "m", "--data", data]
        argv += ["--threshold", "0", "--concurrency", "4", "--out", folder / "b"]
        ours = outcome_of(argv, folder / "b", conversations)

    verdicts = [ours[0] == theirs[0], ours[1] == theirs[1]]
    print(f"{len(ours[0])} prompts equal: {verdicts[0]}; {len(ours[1])} marks equal: {verdicts[1]}")
    for key in sorted(key for key in theirs[2] if key.startswith("exact_match")):
        print(f"{key}: ours {ours[2][key]}, lm-eval's {theirs[2][key]}")
        verdicts.append(math.isclose(ours[2][key], theirs[2][key]))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
