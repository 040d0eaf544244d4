"""The manual's links lead somewhere, its commands and flags exist, and its tested blocks run.

Usage: commands_test.py FOLDER_OF_THE_PROGRAMS
"""

import os
import re
import signal
import socket
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PROGRAMS = Path(sys.argv.pop(1)).resolve()
FENCED = re.compile(r"^```([^\n]*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def blocks_of(page, *labels):
    return [text for label, text in FENCED.findall(page.read_text()) if label in labels]


def prose_of(page):
    return FENCED.sub("", page.read_text())


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def commands_of(page):
    """Each call of one of our programs, as words, from blocks and from code within sentences."""
    lines = "".join(blocks_of(page, "sh", "sh tested")).replace("\\\n", " ").splitlines()
    lines += re.findall(r"`([^`]+)`", prose_of(page).replace("\n", " "))
    for line in lines:
        for command in re.split(r"&&|;", line.partition(" #")[0]):
            words = re.sub(r"[\[\]]", "", command).removeprefix("build/bin/").split()
            if words[:1] in (["infersweep"], ["infersweep-engine"]):
                yield words


def offered_after(words, start):
    call = [PROGRAMS / words[0], "--complete", *words[1:], start]
    return subprocess.run(call, check=True, capture_output=True, text=True).stdout.split()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_script(script, folder):
    """Its exit status and output. Nothing that it started outlives it."""
    identity = {
        f"GIT_{role}_{key}": "tester"
        for role in ("AUTHOR", "COMMITTER")
        for key in ("NAME", "EMAIL")
    }
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("GITHUB_")}
    environment = inherited | identity | {"PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
    with tempfile.TemporaryFile("w+") as output:
        shell = subprocess.Popen(
            ["bash", "-ex", "-c", script],
            cwd=folder,
            env=environment,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        os.waitid(os.P_PID, shell.pid, os.WEXITED | os.WNOWAIT)
        os.killpg(shell.pid, signal.SIGKILL)
        output.seek(0)
        return shell.wait(), output.read()


class Manual(unittest.TestCase):
    def test_links_lead_somewhere(self):
        for page in PAGES:
            for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page)):
                with self.subTest(page=page.name, link=link):
                    name, _, anchor = link.partition("#")
                    target = page.parent / name if name else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors_of(target))

    def test_named_files_exist(self):
        folders = "configs|scripts|engines|kernels|packaging|src|tests"
        for page in PAGES:
            for path in re.findall(rf"[` ]((?:{folders})/[a-z0-9_./-]*\w)[` \n]", page.read_text()):
                with self.subTest(page=page.name, path=path):
                    self.assertTrue((ROOT / path).exists())

    def test_commands_and_flags_exist(self):
        for page in PAGES:
            for words in commands_of(page):
                with self.subTest(page=page.name, command=" ".join(words)):
                    command, rest = words[:1], words[1:]
                    while rest and re.fullmatch(r"[a-z][a-z-]*", rest[0]):
                        if not (subcommands := offered_after(command, "")):
                            break
                        self.assertIn(rest[0], subcommands)
                        command.append(rest.pop(0))
                    flags = {word for word in rest if word.startswith("--")}
                    self.assertLessEqual(flags, set(offered_after(command, "--")))

    def test_tested_blocks_run(self):
        scripts = {page.name: "".join(blocks_of(page, "sh tested")) for page in PAGES}
        self.assertTrue(scripts["tasks.md"])
        for name, script in scripts.items():
            with self.subTest(page=name), tempfile.TemporaryDirectory() as folder:
                (Path(folder) / "configs").symlink_to(ROOT / "configs")
                status, output = run_script(script.replace("8000", str(free_port())), folder)
                self.assertEqual(status, 0, output)


if __name__ == "__main__":
    unittest.main()
