"""Stands in for the actions that the workflow uses. Usage: stand_ins.py ACTION

Its inputs are the JSON in $INPUTS, and $SCRATCH holds the remote repository and the artifacts.
"""

import fnmatch
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

# The inputs that each action is given here.
ACTIONS = {
    "checkout": ["repository", "ref", "fetch-depth", "persist-credentials"],
    "cache": ["path", "key", "restore-keys"],
    "upload-artifact": ["name", "path", "overwrite"],
    "download-artifact": ["name", "pattern", "path", "merge-multiple"],
}


def write_actions(folder):
    """Returns the options that make act use them."""
    options = []
    for action, inputs in ACTIONS.items():
        step = {
            "shell": "bash",
            "run": f"python3 {Path(__file__).resolve()} {action}",
            "env": {"INPUTS": "${{ toJSON(inputs) }}"},
        }
        definition = {
            "name": action,
            "description": action,
            "inputs": {name: {"description": name} for name in inputs},
            "runs": {"using": "composite", "steps": [step]},
        }
        (folder / action).mkdir(parents=True)
        (folder / action / "action.yml").write_text(json.dumps(definition))
        options += ["--local-repository", f"actions/{action}@v4={folder / action}"]
    return options


def check_out(inputs, scratch):
    subprocess.run(["git", "clone", "--quiet", scratch / "origin.git", "."], check=True)
    commit = inputs["ref"] or os.environ["GITHUB_SHA"]
    subprocess.run(["git", "checkout", "--quiet", "--detach", commit], check=True)


def upload(inputs, artifacts):
    source, target = Path(inputs["path"]), artifacts / inputs["name"]
    shutil.rmtree(target, ignore_errors=True)
    if source.is_dir():
        # Like the real one, it leaves out hidden files and keeps no links or modes.
        hidden = shutil.ignore_patterns(".*")
        shutil.copytree(source, target, ignore=hidden, copy_function=shutil.copyfile)
    elif source.exists():
        target.mkdir(parents=True)
        shutil.copyfile(source, target / source.name)


def download(inputs, artifacts):
    names = [inputs["name"]] if inputs["name"] else []
    for pattern in inputs["pattern"].strip("{}").split(","):
        names += [each.name for each in artifacts.iterdir() if fnmatch.fnmatch(each.name, pattern)]
    for name in names:
        shutil.copytree(artifacts / name, inputs["path"], dirs_exist_ok=True)


def main():
    inputs = json.loads(os.environ["INPUTS"])
    scratch = Path(os.environ["SCRATCH"])
    if sys.argv[1] == "checkout":
        check_out(inputs, scratch)
    elif sys.argv[1] == "upload-artifact":
        upload(inputs, scratch / "artifacts")
    elif sys.argv[1] == "download-artifact":
        download(inputs, scratch / "artifacts")


if __name__ == "__main__":
    main()
