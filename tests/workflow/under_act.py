"""Usage: under_act.py PROGRAMS.tar.gz

Runs the real sweep workflow under act. GitHub's actions and its API have stand-ins, and the build
step only hands over the programs.
"""

import http.server
import json
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import ClassVar

from stand_ins import write_actions

ROOT = Path(__file__).resolve().parents[2]
REPOSITORY = {"full_name": "scratch/sweeps", "default_branch": "main"}

CONFIG = f"""small:
  model: {ROOT}/configs/models/smollm2-135m
  model-prefix: smollm2
  weights: synthetic
  precision: int8
  framework: builtin
  runner: cpu
  multinode: false
  load: {{num-prompts: 8, num-warmups: 1}}
  seq-len-configs: [{{isl: 32, osl: 16, search-space: [{{tp: 1, conc-list: [4]}}]}}]
"""
UNTOUCHED = CONFIG.replace("small:", "untouched:").replace("int8", "bf16")
SLOWER = "  overrides: {flags: {--max-num-seqs: 1}}\n"
ENTRY = """
- config-keys: [small]
  description: ["$(touch pwned) ${{ github.token }}"]
  pr-link: XXX
"""


class Api(http.server.BaseHTTPRequestHandler):
    comments: ClassVar[list] = []

    def reply(self, value):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))["body"]

    def do_GET(self):
        self.reply(self.comments)

    def do_POST(self):
        self.comments.append({"id": 1, "user": {"type": "Bot"}, "body": self.body()})
        self.reply({})

    def do_PATCH(self):
        self.comments[0]["body"] = self.body()
        self.reply({})

    def log_message(self, *_):
        pass


class Scratch:
    def __init__(self, folder, programs):
        self.folder = folder
        self.tree = folder / "tree"
        self.actions = write_actions(folder / "actions")
        self.api = http.server.HTTPServer(("127.0.0.1", 0), Api)
        threading.Thread(target=self.api.serve_forever, daemon=True).start()

        shutil.copytree(ROOT / ".github/workflows", self.tree / ".github/workflows")
        self.git("init", "--bare", folder / "origin.git")
        self.git("init", "--initial-branch", "main")
        self.git("remote", "add", "origin", folder / "origin.git")
        (self.tree / "scripts").mkdir()
        (self.tree / "scripts/ci-programs").touch(0o755)
        self.base = self.commit(
            {
                ".github/infersweep.yaml": "config-files: [sweep.yaml]\n",
                "perf-changelog.yaml": "# Entries follow.\n",
                "scripts/ci-programs": f"#!/bin/sh\nmkdir build && cp {programs} build/\n",
                "sweep.yaml": UNTOUCHED + CONFIG,
            }
        )

    def git(self, *arguments):
        argv = ["git", "-c", "user.name=test", "-c", "user.email=test@invalid", *arguments]
        done = subprocess.run(argv, cwd=self.tree, check=True, capture_output=True, text=True)
        return done.stdout.strip()

    def commit(self, additions):
        for name, text in additions.items():
            with (self.tree / name).open("a") as file:
                file.write(text)
        self.git("add", "--all")
        self.git("commit", "--message", "A change")
        self.git("push", "origin", "HEAD")
        return self.git("rev-parse", "HEAD")

    def act(self, event_name, event):
        """Returns whether the workflow succeeded, and its log."""
        shutil.rmtree(self.folder / "artifacts", ignore_errors=True)
        (self.folder / "artifacts").mkdir()
        (self.folder / "event.json").write_text(json.dumps({**event, "repository": REPOSITORY}))
        options = (
            "-W .github/workflows/run-sweep.yml -e ../event.json -P ubuntu-latest=-self-hosted "
            "--no-cache-server --action-offline-mode --no-skip-checkout --concurrent-jobs 1 "
            "--container-daemon-socket - --artifact-server-addr 127.0.0.1 "
            "--cache-server-addr 127.0.0.1 --secret GITHUB_TOKEN=stand-in "
            f"--env GITHUB_API_URL=http://127.0.0.1:{self.api.server_port} "
            f"--env GITHUB_REPOSITORY={REPOSITORY['full_name']} --env SCRATCH={self.folder}"
        )
        homes = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"], str(self.folder))
        done = subprocess.run(
            ["act", event_name, *options.split(), *self.actions],
            cwd=self.tree,
            env={**os.environ, **homes, "ACT_DISABLE_VERSION_CHECK": "1"},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        return done.returncode == 0, done.stdout

    def pull_request(self, branch, change, label):
        self.git("checkout", "-b", branch, self.base)
        head = self.commit({"sweep.yaml": change, "perf-changelog.yaml": ENTRY})
        request = {
            "number": 1,
            "labels": [{"name": label}],
            "base": {"ref": "main", "sha": self.base, "repo": REPOSITORY},
            "head": {"ref": branch, "sha": head, "repo": REPOSITORY},
        }
        return self.act("pull_request", {"action": "opened", "pull_request": request})

    def push(self):
        self.git("checkout", "main")
        head = self.commit({"perf-changelog.yaml": ENTRY})
        return self.act("push", {"ref": "refs/heads/main", "before": self.base, "after": head})


def expect(what, holds, log):
    if not holds:
        sys.exit(f"{log}\nFAILED: {what}")
    print(f"ok: {what}", flush=True)


def check(scratch):
    passed, log = scratch.pull_request("slower", SLOWER, "full-sweep-enabled")
    expect("the workflow comments", len(Api.comments) == 1, log)
    print(Api.comments[0]["body"])
    expect("a slower config regresses", "fails: 1 regressed" in Api.comments[0]["body"], log)
    expect("no other launch has changed", "untouched" not in Api.comments[0]["body"], log)
    expect("that fails the workflow", not passed, log)
    expect(
        "the report is attached", (scratch.folder / "artifacts/verdict/report.html").exists(), log
    )

    passed, log = scratch.pull_request("same", "", "sweep-enabled")
    print(Api.comments[0]["body"])
    expect("no change passes", passed and "regressed" not in Api.comments[0]["body"], log)
    expect("the comment is edited", len(Api.comments) == 1, log)

    passed, log = scratch.push()
    expect("a push passes", passed, log)
    program = ROOT / "build/bin/infersweep"
    subprocess.run([program, "ci", "baseline"], cwd=scratch.tree, check=True)
    rows = json.loads(
        subprocess.check_output([program, "results", "--format", "json"], cwd=scratch.tree)
    )
    expect("its result is on the data branch", [row["status"] for row in rows] == ["ok"], log)
    expect("no text ran as a command", not list(scratch.folder.rglob("pwned")), log)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        check(Scratch(Path(temporary), Path(sys.argv[1]).resolve()))
