"""Runs clang-tidy on every unit of a build, skipping those that passed and have not changed.

A unit counts as unchanged if its command, the checks, and every file that it includes are. All of a
user's clones share the record of what passed.
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

# From 22 on it does not search system headers, which makes it four times as fast.
CLANG_TIDY = "clang-tidy-22"
ROOT = Path(__file__).resolve().parents[2]
INCLUDE = re.compile(r'#include [<"](.*)[>"]')
IGNORED_WARNINGS = (
    # The commands are GCC's.
    "unknown-warning-option",
    "unused-command-line-argument",
    # These arise within Catch2 and libstdc++ 12.
    "c2y-extensions",
    "deprecated-declarations",
)


def output_of(argv: list[str], folder: str | None = None) -> str:
    return subprocess.run(argv, cwd=folder, capture_output=True, text=True, check=False).stdout


@cache
def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def compiler_argv(entry: dict[str, str]) -> list[str]:
    """Leaves out the files, and the precompiled header, which Clang cannot read."""
    return shlex.split(re.sub(r" -(o|c|include) (\"[^\"]*\"|\S+)", "", entry["command"]))


def sources_of(unit: Path) -> list[Path]:
    if unit.parent.name != "Unity":
        return [unit]
    return [Path(name) for name in INCLUDE.findall(unit.read_text())]


def join_sources(sources: list[Path]) -> tuple[str, list[str]]:
    """Returns their text as one file, and the origin of each of its lines.

    Some checks skip included files, so they would see nothing of a unit as CMake writes it.
    """
    lines: list[str] = []
    origins: list[str] = []
    included_earlier: set[str] = set()
    for source in sources:
        included_here: set[str] = set()
        for number, line in enumerate(source.read_text().split("\n"), start=1):
            text = line
            if match := INCLUDE.match(line):
                name = match[1]
                if '"' in match[0] and (source.parent / name).exists():
                    name = str(source.parent / name)
                    text = line.replace(match[1], name)
                included_here.add(name)
                if name in included_earlier:
                    text = ""
            lines.append(text)
            origins.append(f"{source}:{number}")
        included_earlier |= included_here
    return "\n".join(lines), origins


def check(entry: dict[str, str], options: list[str], passed_folder: Path) -> bool:
    sources = sources_of(Path(entry["file"]))
    text, origins = join_sources(sources)
    argv = compiler_argv(entry)
    settings = output_of([CLANG_TIDY, *options, "--dump-config", str(sources[0]), "--"])
    with tempfile.TemporaryDirectory() as folder:
        joined = Path(folder, "unit.cpp")
        joined.write_text(text)
        rule = output_of([*argv, "-M", str(joined)], entry["directory"])
        headers = shlex.split(rule.replace("\\\n", " "))[2:]
        facts = [output_of([CLANG_TIDY, "--version"]), *argv, settings, text]
        facts += (digest_of(Path(entry["directory"], name)) for name in headers)
        key = "\n".join(facts).replace(str(ROOT), "")
        marker = passed_folder / hashlib.sha256(key.encode()).hexdigest()
        if rule and marker.exists():
            return True

        tidy = [CLANG_TIDY, "--quiet", f"--config={settings}", str(joined), "--", *argv[1:]]
        tidy += (f"-Wno-{warning}" for warning in IGNORED_WARNINGS)
        result = subprocess.run(
            tidy, cwd=entry["directory"], capture_output=True, text=True, check=False
        )
    if result.returncode != 0:
        report = re.sub(
            rf"{re.escape(str(joined))}:(\d+)",
            lambda match: origins[int(match[1]) - 1],
            result.stdout or result.stderr,
        )
        print(report, file=sys.stderr, flush=True)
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
    entries = [entry for entry in entries if "/precompiled.dir/" not in entry["file"]]
    passed_folder = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache", "infersweep-tidy")
    passed_folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(arguments.jobs) as pool:
        results = list(pool.map(lambda e: check(e, arguments.options, passed_folder), entries))
    print(f"{sum(results)} of {len(results)} units pass clang-tidy", file=sys.stderr)
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
