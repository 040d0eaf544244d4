"""Makes a report through the real program, from made-up rows and one real sweep."""

import json
import os
import subprocess
from pathlib import Path

TINY_MODEL = Path(__file__).resolve().parents[1] / "fixtures" / "tiny-qwen3"

# In lower case, as the report shows names.
MARKUP = "</script><img src=x onerror=window.injected=1>"
HOSTILE_LOG = "<!-- <script>window.injected=1</script>\n/*SCRIPT*/ /*DATA*/ $& \\u003c <b>bold</b>"


def labels(model, hardware, conc, **more):
    return {
        "hw": hardware,
        "conc": conc,
        "image": "img:1",
        "model": f"org/{model}",
        "infmax_model_prefix": model,
        "framework": "vllm",
        "precision": "fp8",
        "spec_decoding": "none",
        "disagg": False,
        "isl": 1024,
        "osl": 1024,
        "is_multinode": False,
        "tp": 8,
        "ep": 1,
        "dp_attention": "false",
    } | more


def measured(model, hardware, conc, throughput, interactivity, ttft=0.3, e2el=16.0, **more):
    return labels(model, hardware, conc, **more) | {
        "tput_per_gpu": throughput,
        "output_tput_per_gpu": throughput / 2,
        "median_intvty": interactivity,
        "median_ttft": ttft,
        "median_e2el": e2el,
    }


EARLIER_ROWS = [
    measured("alpha", "h200", 4, 80.0, 80.0),
    measured("alpha", "b200", 4, 625.0, 120.0, framework="trt", precision="fp4"),
]

LATER_ROWS = [
    # Each chart has another frontier. Concurrency 16 loses to 8 on interactivity, 32 loses to 64
    # end to end, and 8 loses to 32 on TTFT. Concurrency 128 only equals the throughput of 64.
    measured("alpha", "h200", 4, 100.0, 80.0, ttft=0.1, e2el=10.0),
    measured("alpha", "h200", 8, 200.0, 60.0, ttft=0.5, e2el=15.0),
    measured("alpha", "h200", 16, 150.0, 50.0, ttft=0.2, e2el=12.0),
    measured("alpha", "h200", 32, 300.0, 40.0, ttft=0.4, e2el=40.0, completed=317, failed=3),
    measured("alpha", "h200", 64, 400.0, 20.0, ttft=0.9, e2el=30.0),
    measured("alpha", "h200", 128, 400.0, 10.0, ttft=2.0, e2el=60.0),
    # This series beats all of the one above, which must keep its own frontier.
    *(
        measured("alpha", "b200", 4, throughput, speed, 0.05, 8.0, framework="trt", precision="fp4")
        for throughput, speed in [(400.0, 100.0), (500.0, 120.0), (560.0, 130.0)]
    ),
    measured("alpha", "b200", 8, 1000.0, 90.0, 0.08, 9.0, framework="trt", precision="fp4"),
    measured("alpha", "mi355x", 4, 250.0, 95.0, framework="sglang"),
    measured("alpha", "h200", 4, 777.0, 70.0, isl=8192),
    measured("alpha", "h200", 4, 888.0, 70.0, weights="synthetic"),
    measured("alpha", "h200", 4, 999.0, 70.0, weights="mock"),
    measured("__proto__", "constructor", 1, 10.0, 5.0, framework="__proto__"),
    measured("__proto__", MARKUP, 2, 20.0, 4.0, image=MARKUP),
    labels("doomed", "h100", 4, status="failed", reason=f"crashed {MARKUP}", log_tail=HOSTILE_LOG),
]

LONG_SERIES = [measured("long", "h200", conc, 10.0 * conc, 900.0 / conc) for conc in range(1, 31)]

REMARKED_AND_NOT = [
    measured("alpha", "h200", 4, 100.0, 30.0, status="ok", reason=f"no TPOT {MARKUP}"),
    measured("alpha", "h200", 8, 200.0, 20.0),
]

# Of a model and a chip that the program knows, so that they have a roofline.
POSSIBLE_AND_NOT = [measured("dsr1", "h200", 4, 100.0, 30.0), measured("dsr1", "h200", 8, 1e7, 1e6)]


def replayed(conc, throughput, tail_speed, median_speed):
    """An agentic aggregate, whose figures are nested."""
    row = labels("alpha", "h200", conc, scenario_type="agentic-coding", spec_decoding="mtp")
    latency = {
        "ttft": {"p50": 2.0},
        "e2el": {"p50": 9.0 + conc},
        "intvty": {"p50": median_speed},
        "e2e_norm_intvty": {"p90": tail_speed},
    }
    return {key: value for key, value in row.items() if key not in ("isl", "osl")} | {
        "request_metrics": {
            "latency": latency,
            "throughput": {"per_gpu": {"total_tput_tps": throughput}},
            "cache": {"theoretical_cache_hit_rate": 0.95},
        },
        "server_metrics": {"cache": {"overall_cache_hit_rate": 0.875}},
    }


# Concurrency 2 is on the frontier of the median, and loses to 4 in the tail.
AGENTIC_AND_NOT = [
    replayed(1, 1000.0, 40.0, 90.0),
    replayed(2, 1500.0, 10.0, 70.0),
    replayed(4, 2000.0, 20.0, 50.0),
    measured("alpha", "h200", 4, 100.0, 80.0),
]

EVALS = [
    {
        "model_prefix": "doomed",
        "model": "org/doomed",
        "hw": "H100",
        "framework": "vllm",
        "precision": "fp8",
        "tp": 8,
        "ep": 1,
        "conc": 4,
        "task": "gsm8k",
        "em_strict": 0.95,
        "em_strict_se": 0.01,
        "n_eff": 1319,
        "score": 0.95,
    }
]

RUN_STATS = {"gb300": {"n_success": 9, "total": 10}}

WEB_LINK = "https://example.invalid/pull/1"
SCRIPT_LINK = "javascript:window.injected=1//https://example.invalid"

CHANGELOG = {
    "base_ref": "main",
    "head_ref": "faster",
    "entries": [
        {"config-keys": ["alpha-h200"], "description": ["Update the image"], "pr-link": WEB_LINK},
        {"config-keys": ["alpha-b200"], "description": [MARKUP], "pr-link": SCRIPT_LINK},
    ],
}

# What a sweep leaves in its folder. It is ingested with a result for the first point alone.
UNFINISHED_RUN = {
    "infersweep_run": 1,
    "name": "only",
    "state": "interrupted",
    "started_at": "2026-01-02T03:04:05Z",
    "plan": [{"config_key": "", "point": labels(model, "h200", 1)} for model in ("long", "absent")],
}

SWEEP = {
    "tiny": {
        "model": str(TINY_MODEL),
        "model-prefix": "tiny",
        "precision": "bf16",
        "framework": "builtin",
        "runner": "cpu",
        "multinode": False,
        # A busy client could read a short reply all at once, which gives no point to draw.
        "seq-len-configs": [{"isl": 40, "osl": 200, "search-space": [{"tp": 1, "conc-list": [2]}]}],
    }
}


class Workspace:
    """A folder with one database."""

    def __init__(self, program: Path, folder: Path):
        self.program = program
        self.folder = folder
        folder.mkdir()

    def run(self, *arguments):
        finished = subprocess.run(
            [self.program, *arguments, "--db", "results.db"],
            cwd=self.folder,
            env=os.environ | {"HF_HUB_OFFLINE": "1"},
            capture_output=True,
            text=True,
            timeout=120,
        )
        if finished.returncode != 0:
            raise RuntimeError(f"{arguments} failed:\n{finished.stdout}{finished.stderr}")

    def write(self, name, content):
        (self.folder / name).write_text(json.dumps(content))
        return name

    def ingest(self, run, *contents):
        files = [self.write(f"{run}-{index}.json", part) for index, part in enumerate(contents)]
        self.run("ingest", *files, "--name", run, "--branch", "main", "--commit", "ab12" * 10)

    def report(self):
        self.run("report", "-o", "report.html")
        return self.folder / "report.html"


def make_mixed_report(program: Path, folder: Path) -> Path:
    workspace = Workspace(program, folder)
    workspace.ingest("earlier", EARLIER_ROWS)
    workspace.ingest("later", LATER_ROWS, EVALS, RUN_STATS, CHANGELOG)
    workspace.run("run", "--config-files", workspace.write("sweep.yaml", SWEEP), "--name", "real")
    return workspace.report()


def make_report_of(program: Path, folder: Path, *contents) -> Path:
    workspace = Workspace(program, folder)
    workspace.ingest("only", *contents)
    return workspace.report()
