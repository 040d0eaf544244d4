"""What has been measured so far, kept in a file so that an interrupted benchmark loses nothing."""

import json
import sys
from collections.abc import Callable
from pathlib import Path

from workbench import Sample


class Journal:
    """Samples by a name, such as a row and an engine."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.samples: dict[str, list[Sample]] = (
            json.loads(path.read_text()) if path.exists() else {}
        )

    def of(self, name: str) -> list[Sample]:
        return self.samples.get(name, [])

    def fill(self, name: str, count: int, measure: Callable[[], Sample]) -> None:
        while len(self.of(name)) < count:
            sample = measure()
            figures = ", ".join(f"{key} {value:.4g}" for key, value in sample.items())
            print(f"{name}: {figures}", file=sys.stderr, flush=True)
            self.samples.setdefault(name, []).append(sample)
            part = self.path.with_suffix(".part")
            part.write_text(json.dumps(self.samples, indent=1))
            part.replace(self.path)
