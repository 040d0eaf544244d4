"""Usage: lm_eval_choices.py INFERSWEEP_ENGINE

Runs an invented multiple-choice task on SmolLM2 through lm-eval, against the engine's server and on
transformers in fp32. The scores must be equal. The engine rounds to bf16, so its log-likelihoods
must be nearer to the exact ones than those of transformers in bf16 are.
"""

import json
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"

# The first choice of each question is right.
QUESTIONS = {
    "What is the capital of France?": ["Paris", "Rome", "New York City", "Oslo"],
    "What do bees make?": ["honey", "milk", "wool and leather", "glass"],
    "How many legs does a spider have?": ["eight", "six", "four", "a hundred"],
    "What is 17 times 3?": ["51", "41", "54", "20"],
    "Which planet is nearest to the Sun?": ["Mercury", "Venus", "Mars", "Neptune"],
    "What does ice become when it melts?": ["liquid water", "dry sand", "a rock", "wood"],
    "In which city was Schrödinger born?": ["Vienna", "Zürich", "東京", "Lima"],
    "Which animal barks?": ["a dog", "a cat", "a goldfish", "an owl"],
    "What is the opposite of early?": ["late", "soon", "first", "before"],
    "Which of these is a prime number?": ["13", "15", "21", "100"],
}


def write_task(folder: Path) -> Path:
    rows = [{"question": question, "choices": choices} for question, choices in QUESTIONS.items()]
    (folder / "test.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    task = {
        "task": "choices",
        "dataset_path": "json",
        "dataset_kwargs": {"data_files": {"test": str(folder / "test.jsonl")}},
        "output_type": "multiple_choice",
        "test_split": "test",
        "doc_to_text": "Question: {{question}}\nAnswer:",
        "doc_to_choice": "choices",
        "doc_to_target": 0,
        "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}],
    }
    (folder / "task.yaml").write_text(json.dumps(task))
    return folder / "task.yaml"


@contextmanager
def serving(engine: str) -> Iterator[str]:
    argv = [engine, "serve", "--model", MODEL, "--port", "0", "--enable-prefix-caching"]
    argv += ["--max-model-len", "512", "--max-num-seqs", "8"]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as server:
        try:
            lines = []
            for line in server.stderr:
                if found := re.search(r"serving .* at (http\S+)", line):
                    yield found[1]
                    return
                lines.append(line)
            sys.exit("".join(lines))
        finally:
            server.terminate()


def evaluate(task: Path, backend: str, arguments: str) -> tuple[list, list[float]]:
    """Returns each choice's log-likelihood with whether it is the greedy output, and the scores."""
    output = Path(tempfile.mkdtemp(dir=task.parent))
    argv = [sys.executable, "-m", "lm_eval", "--model", backend, "--model_args", arguments]
    argv += ["--tasks", task, "--device", "cpu", "--batch_size", "4"]
    argv += ["--log_samples", "--output_path", output]
    run = subprocess.run(argv, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        sys.exit(run.stderr)
    scores = json.loads(next(output.rglob("results_*.json")).read_text())["results"]["choices"]
    lines = next(output.rglob("samples_*.jsonl")).read_text().splitlines()
    choices = [choice for line in lines for choice in json.loads(line)["filtered_resps"]]
    return choices, [scores["acc,none"], scores["acc_norm,none"]]


def largest_error(choices: list, exact: list) -> float:
    pairs = zip(choices, exact, strict=True)
    return max(abs(float(left[0]) - float(right[0])) for left, right in pairs)


def main() -> int:
    with tempfile.TemporaryDirectory() as name, serving(sys.argv[1]) as url:
        task = write_task(Path(name))
        ours = evaluate(task, "local-completions", f"model={MODEL},base_url={url}/v1/completions")
        theirs = evaluate(task, "hf", f"pretrained={MODEL},dtype=float32")
        rounded = evaluate(task, "hf", f"pretrained={MODEL},dtype=bfloat16")
    error, tolerance = (largest_error(run[0], theirs[0]) for run in (ours, rounded))
    greedy_alike = [choice[1] for choice in ours[0]] == [choice[1] for choice in theirs[0]]
    print(f"{len(ours[0])} log-likelihoods are off by up to {error:.3f}; in bf16, {tolerance:.3f}")
    print(f"the same choices are greedy: {greedy_alike}")
    print(f"acc and acc_norm: ours {ours[1]}, transformers' {theirs[1]}")
    return 0 if error < tolerance and greedy_alike and ours[1] == theirs[1] else 1


if __name__ == "__main__":
    sys.exit(main())
