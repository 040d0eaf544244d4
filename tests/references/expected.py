"""Writes the files of tests/fixtures/expected."""

import json
import shutil
from importlib import metadata
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"


def empty_fixture(name: str) -> Path:
    folder = FIXTURES / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def write_expected(name: str, library: str, fields: dict, cases: list[dict]) -> None:
    """One case a line, so that a change shows as a small diff."""
    head = json.dumps({"made_with": f"{library} {metadata.version(library)}", **fields})
    lines = ",\n".join(json.dumps(case) for case in cases)
    (FIXTURES / "expected" / f"{name}.json").write_text(f'{head[:-1]}, "cases": [\n{lines}\n]}}\n')
