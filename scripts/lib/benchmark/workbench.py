"""What every measurement needs: the folders, the programs and their common settings."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[3]
ENGINE = "infersweep-engine"
THREADS = len(os.sched_getaffinity(0))

Json = dict[str, Any]
Sample = dict[str, float]


class ProgramFailed(Exception):
    pass


def output_of(*command: object, folder: Path | None = None) -> str:
    words = [str(word) for word in command]
    finished = subprocess.run(words, capture_output=True, text=True, check=False, cwd=folder)
    if finished.returncode != 0:
        raise ProgramFailed(f"{' '.join(words)} failed:\n{finished.stderr[-2000:]}")
    return finished.stdout


def json_of(*command: object, folder: Path | None = None) -> Any:
    return json.loads(output_of(*command, folder=folder))


def engine_digest() -> str:
    return hashlib.sha256(Path(shutil.which(ENGINE) or ENGINE).read_bytes()).hexdigest()[:12]


@dataclass(frozen=True)
class Workbench:
    folder: Path
    only_avx2: bool

    @property
    def cpu_kernels(self) -> str:
        return "avx2" if self.only_avx2 else "auto"

    def engine(self, command: str, model: Path, precision: str) -> list[object]:
        flags = ["--model", model, "--precision", precision, "--threads", THREADS]
        return [ENGINE, command, *flags, "--cpu-kernels", self.cpu_kernels]

    def real_model(self) -> Path:
        """SmolLM2-135M-Instruct from the hub, with bf16.gguf beside it."""
        model = self.folder / "smollm2"
        if not (model / "whole").exists():
            output_of(sys.executable, ROOT / "tests/references/smollm2_gguf.py", model)
            (model / "whole").touch()
        return model
