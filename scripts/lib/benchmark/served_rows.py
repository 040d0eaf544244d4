"""Our server and llama.cpp's under the load of `infersweep run`, with SmolLM2's real weights."""

import json
import tempfile
from dataclasses import dataclass
from pathlib import Path

from engine_rows import DENSE_MODELS, GGML_TYPES, EngineRow, Peer
from synthetic_gguf import head_size
from workbench import THREADS, Json, ProgramFailed, Sample, Workbench, json_of, output_of

OUTPUT_TOKENS = 1024


@dataclass(frozen=True)
class ServedRow:
    precision: str
    prompt: int
    concurrency: int

    def __str__(self) -> str:
        return f"served {self.precision} {self.prompt // 1024}k1k at {self.concurrency}"


def served_rows() -> list[ServedRow]:
    loads = [(1024, 16), (8192, 4)]
    return [ServedRow(precision, *load) for precision in ("bf16", "int8") for load in loads]


def sweep(bench: Workbench, row: ServedRow, framework: str, flags: Json) -> Json:
    """The raw result of the one point."""
    space = [{"tp": 1, "conc-list": [row.concurrency]}]
    entry = {
        "model": str(bench.real_model()),
        "model-prefix": "smollm2",
        "precision": row.precision,
        "framework": framework,
        "runner": "cpu",
        "multinode": False,
        "allow-long-context": True,
        "overrides": [{"flags": flags | {"--threads": THREADS}}],
        "load": {"num-prompts": "2x", "num-warmups": 1},
        "seq-len-configs": [{"isl": row.prompt, "osl": OUTPUT_TOKENS, "search-space": space}],
    }
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "config.yaml").write_text(json.dumps({"served": entry}))
        output_of("infersweep", "run", "--config-files", "config.yaml", folder=folder)
        (point,) = json_of("infersweep", "results", "--format", "json", folder=folder)
        if point["status"] != "ok":
            raise ProgramFailed(f"{row} on {framework} is {point['status']}: {point['reason']}")
        raw: Json = json.loads((folder / point["folder"] / "raw.json").read_text())
    return raw


def figures_of(raw: Json) -> Sample:
    return {"speed": raw["output_throughput"], "ttft": raw["p99_ttft_ms"] / 1000}


def roofline(config: Json, row: ServedRow, raw: Json, rates: Json) -> float:
    """Output tokens a second if prefills ran at the matrix rate, and full batches of decodes at the
    nearer of that and the bandwidth."""
    prompt = raw["total_input_tokens"] / raw["completed"]
    outputs = raw["total_output_tokens"] / raw["completed"]
    hidden, layers = config["hidden_size"], config["num_hidden_layers"]
    queries = layers * config["num_attention_heads"] * head_size(config)
    keys = layers * config["num_key_value_heads"] * head_size(config)
    body = hidden * (2 * queries + 2 * keys + 3 * layers * config["intermediate_size"])
    weights = body + hidden * config["vocab_size"]

    bf16_rate, int8_rate = rates["measured_bf16_gflop_s"], rates["measured_int8_gop_s"]

    def multiplying(weight_count: float, context: float) -> float:
        linear = 2 * weight_count / (bf16_rate if row.precision == "bf16" else int8_rate)
        return float(linear + 4 * queries * context / bf16_rate) / 1e9

    context = prompt + outputs / 2
    weight_bytes = weights * (2 if row.precision == "bf16" else 1)
    reading = (weight_bytes / row.concurrency + 4 * keys * context) / rates["measured_read_gb_s"]
    decode = max(multiplying(weights, context), reading / 1e9)
    return float(outputs / (prompt * multiplying(body, prompt / 2) + outputs * decode))


def serve_ours(bench: Workbench, row: ServedRow) -> Sample:
    model = bench.real_model()
    raw = sweep(bench, row, "builtin", {"--cpu-kernels": bench.cpu_kernels})
    brief = ["--input-len", 1, "--output-len", 1, "--repetitions", 3, "--format", "json"]
    rates = json_of(*bench.engine("bench", model, row.precision), *brief)
    limit = roofline(json.loads((model / "config.json").read_text()), row, raw, rates)
    return figures_of(raw) | {"share": raw["output_throughput"] / limit}


def servers_for(row: ServedRow) -> list[Peer]:
    types = GGML_TYPES[row.precision]
    return [Peer("llama.cpp", each, f"-fa {flash}") for each in types for flash in ("on", "off")]


def try_server(bench: Workbench, row: ServedRow, peer: Peer) -> Sample:
    """From the prefills and a few decode steps of a full batch, on two layers."""
    steps = 16
    model = EngineRow(DENSE_MODELS[0], row.precision, "decode", row.prompt, layers=2)
    result = json_of(
        *["llama-batched-bench", "-m", model.gguf(bench, peer.weights), "-t", THREADS],
        *["-c", row.concurrency * (row.prompt + 256), "-npp", row.prompt, "-ntg", steps],
        *["-npl", row.concurrency, "--output-format", "jsonl", *peer.settings.split()],
    )
    seconds = result["t_pp"] + result["t_tg"] * OUTPUT_TOKENS / steps
    return {"speed": row.concurrency * OUTPUT_TOKENS / seconds}


def serve_peer(bench: Workbench, row: ServedRow, peer: Peer) -> Sample:
    model = bench.real_model()
    weights = model / f"as-{peer.weights}.gguf"
    output_of("llama-quantize", model / "bf16.gguf", weights, peer.weights)
    flags = {"--model": str(weights), "--flash-attn": peer.settings.split()[-1]}
    return figures_of(sweep(bench, row, "llama.cpp", flags))
