"""Shows that the parity tests notice each mistake of traps.py. Run it through scripts/check-traps.

All the mistakes are compiled into one program, each behind an environment variable of its own.
"""

import argparse
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from trap_edits import Edit
from traps import TRAPS

PROGRAM = "reference-parity-tests"

FAILED_COMPARISON = re.compile(r"with expansion:\s+([\d.]+)f? <= [\d.]+\s+with messages?:\s+(\S+)")
REFUSAL = re.compile(r"due to unexpected exception with messages?:\s+(.*?)\n\n", re.DOTALL)


def variable_of(number: int) -> str:
    return f"INFERSWEEP_TRAP_{number}"


def insertions(edit: Edit, number: int, source: str) -> list[tuple[int, str]]:
    """As offsets and texts. Nothing is removed, so several edits may share a place."""
    pattern = r"\s*".join(re.escape(word) for word in edit.place.split())
    matches = list(re.finditer(pattern, source))
    if len(matches) != 1:
        sys.exit(f"error: {edit.file} has {len(matches)} places like: {edit.place}")
    start, end = matches[0].span()
    is_on = f'std::getenv("{variable_of(number)}")'
    if edit.replaces:
        return [(start, f"({is_on} ? ({edit.code}) : ("), (end, "))")]
    return [(start, f"if ({is_on}) {{ {edit.code} }} ")]


def mutated_sources() -> dict[str, bytes]:
    by_file: dict[str, list[tuple[int, str]]] = defaultdict(list)
    for number, edits in enumerate(TRAPS.values()):
        for edit in edits:
            by_file[edit.file] += insertions(edit, number, Path(edit.file).read_text())
    sources = {}
    for file, additions in by_file.items():
        text = Path(file).read_text()
        for offset, addition in sorted(additions, reverse=True):
            text = text[:offset] + addition + text[offset:]
        sources[file] = f"#include <cstdlib>\n{text}".encode()
    return sources


def write_copy(scratch: Path) -> None:
    """Leaves unchanged files alone, so that a second run compiles little."""
    mutated = mutated_sources()
    listing = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    for file in subprocess.check_output(listing, text=True).splitlines():
        if not Path(file).is_file():
            continue
        content = mutated.get(file) or Path(file).read_bytes()
        copy = scratch / file
        if not copy.is_file() or copy.read_bytes() != content:
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)


def build(scratch: Path, jobs: int) -> Path:
    options = ["-DINFERSWEEP_TESTS=ON", "-DINFERSWEEP_GPU_TARGETS=local", "--log-level=WARNING"]
    for command in [
        ["cmake", "--preset", "release", *options],
        ["cmake", "--build", "--preset", "release", "--target", PROGRAM, "--parallel", str(jobs)],
    ]:
        subprocess.run(command, cwd=scratch, stdout=sys.stderr, check=True)
    return next(path for path in (scratch / "build").rglob(PROGRAM) if path.is_file())


def run_tests(program: Path, variables: dict[str, str]) -> subprocess.CompletedProcess[str]:
    return subprocess.run([program], env=os.environ | variables, capture_output=True, text=True)


def how_caught(run: subprocess.CompletedProcess[str]) -> str | None:
    """A crash says that the edit is wrong, and nothing about the tests."""
    if run.returncode != 1:
        return None
    if errors := FAILED_COMPARISON.findall(run.stdout):
        error, fixture = max((float(error), fixture) for error, fixture in errors)
        return f"off by {error:.2f} on {fixture}"
    if refusal := REFUSAL.search(run.stdout):
        return "refused: " + " ".join(refusal[1].split()).rpartition("config.json")[2].strip(": ")
    return "a check fails"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scratch", type=Path, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    options = parser.parse_args()

    write_copy(options.scratch)
    program = build(options.scratch, options.jobs)
    control = run_tests(program, {})
    if control.returncode != 0:
        sys.exit(f"{control.stdout}error: the tests fail with no mistake put back")

    missed = 0
    for number, name in enumerate(TRAPS):
        run = run_tests(program, {variable_of(number): "1"})
        verdict = how_caught(run)
        missed += verdict is None
        print(f"{name}: {verdict or f'MISSED, with exit code {run.returncode}'}", flush=True)
    print(f"{len(TRAPS) - missed} of {len(TRAPS)} mistakes were caught")
    sys.exit(missed > 0)


if __name__ == "__main__":
    main()
