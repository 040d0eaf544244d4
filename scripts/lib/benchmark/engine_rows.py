"""Prefill and batch-1 decode of each engine alone, with synthetic weights."""

import json
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from synthetic_gguf import write_gguf
from workbench import ROOT, THREADS, Json, Sample, Workbench, json_of

SHORT_PROMPT = 1024
LONG_PROMPT = 8192
DECODE_STEPS = 128

DENSE_MODELS = ["smollm2-135m", "qwen3-0.6b"]
EXPERT_MODEL = "qwen3-30b-a3b"
EXPERT_MODEL_CUTS = {"num_hidden_layers": 4, "vocab_size": 8192}

# The GGML types with each precision's width.
GGML_TYPES = {"bf16": ["BF16", "F16"], "int8": ["Q8_0"], "fp4": ["Q4_0", "MXFP4"]}


@dataclass(frozen=True)
class Peer:
    engine: str
    weights: str
    settings: str

    def __str__(self) -> str:
        return f"{self.engine} {self.weights} {self.settings}"


@dataclass(frozen=True)
class EngineRow:
    model: str
    precision: str
    phase: str
    prompt: int
    layers: int = 0  # All of them.

    def __str__(self) -> str:
        work = f"prefill {self.prompt}" if self.phase == "prefill" else "decode"
        return f"{self.model} {self.precision} {work}"

    @property
    def steps(self) -> int:
        return DECODE_STEPS if self.phase == "decode" else 1

    @property
    def warms_up(self) -> bool:
        """A decode has its prompt for that, and in a long prefill it would make no difference."""
        return self.phase == "prefill" and self.prompt <= SHORT_PROMPT

    def for_settings(self) -> "EngineRow":
        """A decode needs enough layers not to fit in cache."""
        is_small = self.phase == "decode" and self.model == DENSE_MODELS[0]
        return replace(self, layers=8 if is_small else 2 if self.prompt <= SHORT_PROMPT else 1)

    def for_finals(self) -> "EngineRow":
        return replace(self, layers=8 if self.prompt <= SHORT_PROMPT else 4)

    def config(self) -> Json:
        config: Json = json.loads(
            (ROOT / "configs/models" / self.model / "config.json").read_text()
        )
        config["max_position_embeddings"] = 2 * LONG_PROMPT
        if self.model == EXPERT_MODEL:
            config |= EXPERT_MODEL_CUTS
        if self.layers:  # The head keeps its share of the weights.
            share = self.layers / config["num_hidden_layers"]
            config["vocab_size"] = max(8192, int(config["vocab_size"] * share) // 256 * 256)
            config["num_hidden_layers"] = self.layers
        return config

    def model_folder(self, bench: Workbench) -> Path:
        folder = bench.folder / f"{self.model}-{self.config()['num_hidden_layers']}-layers"
        folder.mkdir(exist_ok=True)
        (folder / "config.json").write_text(json.dumps(self.config()))
        return folder

    def gguf(self, bench: Workbench, weights: str) -> Path:
        path = self.model_folder(bench) / f"{weights}.gguf"
        if not path.exists():
            write_gguf(path, self.config(), weights)
        return path


def engine_rows() -> list[EngineRow]:
    rows = []
    for model in [*DENSE_MODELS, EXPERT_MODEL]:
        is_dense = model in DENSE_MODELS
        for precision in ["bf16", "int8"] if is_dense else ["fp4"]:
            for prompt in [SHORT_PROMPT, LONG_PROMPT]:
                rows.append(EngineRow(model, precision, "prefill", prompt))
        for precision in GGML_TYPES if is_dense else ["fp4"]:
            rows.append(EngineRow(model, precision, "decode", SHORT_PROMPT))
    return rows


def peers_for(row: EngineRow) -> list[list[Peer]]:
    """The candidates of llama.cpp, and of OpenVINO where it can read the model."""
    llama_settings = ["-fa on", "-fa off"]
    if row.phase == "prefill":
        llama_settings += ["-fa on -ub 1024"]
    types = GGML_TYPES[row.precision]
    readable = [each for each in types if each in ("F16", "Q8_0", "Q4_0")]
    return [
        [Peer("llama.cpp", each, settings) for each in types for settings in llama_settings],
        [
            Peer("OpenVINO", each, attention)
            for each in readable
            for attention in ("PA", "SDPA")
            if row.model in DENSE_MODELS
        ],
    ]


def time_ours(bench: Workbench, row: EngineRow) -> Sample:
    result = json_of(
        *bench.engine("bench", row.model_folder(bench), row.precision),
        *["--load-format", "dummy", "--input-len", row.prompt, "--output-len", row.steps],
        *["--warmups", int(row.warms_up), "--repetitions", 1, "--format", "json"],
    )
    share = "prefill_matrix_share" if row.phase == "prefill" else "decode_bandwidth_share"
    return {"speed": result[f"{row.phase}_tok_s"], "share": result[share]}


def time_peer(bench: Workbench, row: EngineRow, peer: Peer) -> Sample:
    model = row.gguf(bench, peer.weights)
    if peer.engine == "OpenVINO":
        settings = json.dumps({"ATTENTION_BACKEND": peer.settings})
        limit = ["env", "ONEDNN_MAX_CPU_ISA=AVX2"] if bench.only_avx2 else []
        timer = [*limit, sys.executable, Path(__file__).with_name("time_openvino.py")]
        warmup = row.prompt if row.warms_up else 64
        speeds = json_of(*timer, model, settings, THREADS, row.prompt, row.steps, warmup)
        return {"speed": speeds[row.phase]}

    work: list[object] = ["-p", 0, "-n", row.steps, "-d", row.prompt]
    if row.phase == "prefill":
        work = ["-p", row.prompt, "-n", 0, *([] if row.warms_up else ["--no-warmup"])]
    (result,) = json_of(
        *["llama-bench", "-m", model, "-t", THREADS, "-r", 1, "-o", "json", "-lm", "none"],
        *work,
        *peer.settings.split(),
    )
    return {"speed": result["avg_ts"]}
