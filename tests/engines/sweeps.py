"""Runs sweeps into a new folder, and counts the expectations that their results miss."""

import json
import subprocess
import time


class Sweeps:
    def __init__(self, programs, config, site, folder):
        self.program = programs / "infersweep"
        self.config = config
        self.site = site
        self.folder = folder / time.strftime("%Y%m%d-%H%M%S")
        self.folder.mkdir(parents=True)
        self.database = self.folder / "results.db"
        self.prefix = []  # It goes before each command that launches something.
        self.failures = 0

    def expect(self, what, holds, seen=""):
        print(f"ok: {what}" if holds else f"FAILED: {what}; seen: {seen}", flush=True)
        self.failures += not holds

    def launching(self, name, *arguments):
        """Returns the command line of a `run` or a `rerun` that makes the run of that name."""
        command = [*self.prefix, self.program, *arguments]
        command += ["--site", self.site, "--db", self.database, "--name", name]
        return [*command, "--out", self.folder / name, "--startup-timeout", "900"]

    def sweep_command(self, name, *keys):
        command = self.launching(name, "run", "--config-files", self.config, "--config-keys", *keys)
        return [*command, "--report", self.folder / f"{name}.html"]

    def sweep(self, name, *keys):
        """Returns the run's rows."""
        subprocess.run(self.sweep_command(name, *keys), check=False)
        return self.rows(name)

    def ask(self, *arguments):
        """Returns what a command that reads the database prints."""
        command = [self.program, *arguments, "--db", self.database]
        return subprocess.check_output(command, text=True)

    def rows(self, name):
        rows = json.loads(self.ask("results", "--format", "json"))
        return [row for row in rows if row["run"] == name]

    def finish(self):
        """Returns the exit status."""
        print(f"{self.failures} checks failed. Logs and reports are in {self.folder}")
        return 1 if self.failures else 0
