"""Runs clang-tidy on every file of a build, skipping those that passed and have not changed.

A file counts as unchanged if its command, the checks, and every file that it includes are.
"""

import argparse
import hashlib
import json
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

# From 22 on it does not search system headers, which makes it four times as fast.
CLANG_TIDY = "clang-tidy-22"


def output_of(argv: list[str], folder: str | None = None) -> str:
    return subprocess.run(argv, cwd=folder, capture_output=True, text=True, check=False).stdout


@cache
def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def included_files(entry: dict[str, str]) -> list[Path]:
    """Empty if the file does not preprocess."""
    argv = shlex.split(entry["command"])
    at = argv.index("-o")
    rule = output_of([*argv[:at], *argv[at + 2 :], "-M"], entry["directory"])
    names = shlex.split(rule.replace("\\\n", " "))[1:]
    return [Path(entry["directory"], name) for name in names]


def check(entry: dict[str, str], tidy: list[str], passed_folder: Path) -> bool:
    inputs = included_files(entry)
    settings = output_of([*tidy, "--dump-config", entry["file"]])
    facts = [output_of([CLANG_TIDY, "--version"]), entry["command"], settings]
    facts += map(digest_of, inputs)
    marker = passed_folder / hashlib.sha256("\n".join(facts).encode()).hexdigest()
    if inputs and marker.exists():
        return True

    result = subprocess.run([*tidy, entry["file"]], capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout or result.stderr, file=sys.stderr, flush=True)
        return False
    marker.touch()
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--jobs", type=int, required=True)
    parser.add_argument("options", nargs="*", help="passed on to clang-tidy")
    arguments = parser.parse_args()

    entries = json.loads((arguments.build / "compile_commands.json").read_text())
    passed_folder = arguments.build / "tidy-passed"
    passed_folder.mkdir(exist_ok=True)
    tidy = [CLANG_TIDY, "-p", str(arguments.build), "--quiet", *arguments.options]
    for warning in ("unknown-warning-option", "unused-command-line-argument"):
        tidy.append(f"--extra-arg=-Wno-{warning}")  # The commands are GCC's.
    for warning in ("c2y-extensions", "deprecated-declarations"):
        tidy.append(f"--extra-arg=-Wno-{warning}")  # Within Catch2 and libstdc++ 12.
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda entry: check(entry, tidy, passed_folder), entries))
    print(f"{sum(results)} of {len(results)} files pass clang-tidy", file=sys.stderr)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
