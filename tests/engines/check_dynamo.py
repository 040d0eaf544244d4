"""Usage: check_dynamo.py BIN FOLDER. Sweeps dynamo/sweep.yaml through the real Dynamo, as root.

scripts/check-engines installs the programs, and writes FOLDER/dynamo-site.yaml.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from exposure import MODEL, Exposure
from slurm_cluster import NODES, Cluster, wait_for
from sweeps import Sweeps

INPUTS = Path(__file__).resolve().with_name("dynamo")
SERVICES = {"etcd", "nats", "frontend"}
PROCESSES = {
    "cluster-aggregated": SERVICES | {"server-0", "server-1"},
    "cluster-disaggregated": SERVICES | {"prefill-0", "decode-0"},
    "cluster-recipe": SERVICES | {"prefill-0", "prefill-1", "decode-0", "nginx"},
    "cluster-replay": SERVICES | {"server-0", "server-1"},
    "local-recipe": SERVICES | {"prefill-0", "prefill-1", "decode-0", "nginx"},
    "local-twin": SERVICES | {"server-0", "server-1"},
    "real-dynamo-sglang": SERVICES | {"server-0", "server-1"},
    "real-dynamo-vllm": SERVICES | {"server"},
    "real-recipe-dynamo-sglang": SERVICES | {"server"},
    "real-recipe-dynamo-vllm": SERVICES | {"server"},
    "real-recipe-sglang": {"frontend", "server"},
    "real-recipe-vllm": {"server"},
}
VERSIONS = {"real-recipe-sglang": "0.5.16", "real-recipe-vllm": "0.25.1"}  # Others give Dynamo's.
WITHOUT_END = ["--num-prompts", "10000", "--retries", "0"]


def processes_of(row):
    return {process["name"]: process for process in row["provenance"]["processes"]}


def front_ends_port():
    """Returns the port of the one front end that listens in our network namespace."""
    listeners = subprocess.check_output(["ss", "-ltnpH"], text=True)
    numbers = set(re.findall(r"pid=(\d+)", listeners))
    commands = "".join(Path(f"/proc/{number}/cmdline").read_text() for number in numbers)
    return int(re.search(r"--http-port=(\d+)", commands)[1])


class DynamoChecker(Sweeps):
    def __init__(self, programs, folder, scratch):
        super().__init__(programs, INPUTS / "sweep.yaml", folder / "dynamo-site.yaml", folder)
        self.scratch = scratch

    def sweep_command(self, name, *keys):
        return [*super().sweep_command(name, *keys), "--recipe-dir", INPUTS / "recipes"]

    def check_points(self, rows, pattern):
        """The rows must be those of all the entries whose keys begin with the pattern."""
        keys = {row["config_key"] for row in rows}
        wanted = {key for key in PROCESSES if key.startswith(pattern)}
        self.expect(f"each of {pattern}* has its points", keys == wanted, keys)
        for row in rows:
            key = row["config_key"]
            title = f"{key} at concurrency {row['conc']}"
            self.expect(f"{title} is valid", row["status"] == "ok", row.get("reason"))
            if row["status"] != "ok":
                continue
            names = set(processes_of(row))
            self.expect(f"{title} had its processes", names == PROCESSES[key], names)
            weights = "real" if key.startswith("real-") else "mock"
            self.expect(f"{title} is {weights}", row["weights"] == weights, row["weights"])
            version, wanted = (
                row["provenance"]["engine"].get("version", ""),
                VERSIONS.get(key, "1.4.2"),
            )
            self.expect(f"{title} ran {wanted}", wanted in version, version)
            running = row.get("engine_running", 0)
            self.expect(f"{title} shows running requests", running > 0, running)
            front = processes_of(row)[
                next(n for n in ("nginx", "frontend", "server") if n in names)
            ]
            command = " ".join(row["provenance"]["load_command"])
            self.expect(f"{title} loaded its {front['name']}", f":{front['port']} " in command)

    def scratch_folders(self):
        return list(self.scratch.glob("infersweep-*"))

    def check_clean(self, cluster, when):
        def left():
            return cluster.queue(), cluster.processes(), self.scratch_folders()

        is_clean = wait_for(lambda: not any(left()), 30)
        self.expect(f"{when}, no job, process or scratch folder is left", is_clean, left())

    def start_endless(self, name, key):
        """Returns the sweep's process once its front end has served a load for a while."""
        sweep = subprocess.Popen([*self.sweep_command(name, key), *WITHOUT_END])

        def is_under_load():
            logs = (self.folder / name).rglob("frontend.log")
            return sum(log.read_text().count("request completed") for log in logs) > 10

        wait_for(lambda: is_under_load() or sweep.poll() is not None, 300)
        self.expect(f"the load of {name} has begun", is_under_load())
        return sweep

    def check_cluster(self, cluster):
        rows = self.sweep("cluster", "cluster-*")
        self.check_points(rows, "cluster-")
        for row in rows:
            hosts = {process["host"] for process in processes_of(row).values()}
            self.expect(f"{row['config_key']} spanned both nodes", len(hosts) == len(NODES), hosts)
        self.check_clean(cluster, "after the sweep")

        page = self.ask("recipe", "cluster")
        for text in ("(mock) measures nothing", "dynamo.mocker", "etcd", "nginx", "two-nodes.yaml"):
            self.expect(f"the recipe page has '{text}'", text in page)

        # It gets no folder of recipes, so each launch must come from the database.
        subprocess.run(self.launching("again", "rerun", "cluster"), check=False)
        self.check_points(self.rows("again"), "cluster-")
        verdicts = self.verdicts("cluster", "again")
        is_paired = len(verdicts) == len(rows) and not {"new", "missing"} & set(verdicts)
        self.expect("each point pairs with its rerun", is_paired, verdicts)
        notes = self.ask("compare", "cluster", "again")
        self.expect("the rerun had the same launches", "launch." not in notes, notes)
        self.check_clean(cluster, "after the rerun")

    def check_death(self, cluster, victim, is_victim, words_in_log):
        name = f"without-{victim}"
        sweep = self.start_endless(name, "cluster-disaggregated")
        self.expect("a running launch has scratch folders", bool(self.scratch_folders()))
        found = [number for number, argv in cluster.processes().items() if is_victim(argv)]
        self.expect(f"one process is {victim}", len(found) == 1, found)
        if len(found) == 1:
            os.kill(found[0], signal.SIGKILL)
        if not wait_for(lambda: sweep.poll() is not None, 120):
            sweep.terminate()
        self.expect(f"the sweep fails without {victim}", sweep.wait() == 1, sweep.returncode)
        [row] = self.rows(name)
        reason, log = row.get("reason", ""), row.get("log_tail", "")
        self.expect("its failure is stored", row["status"] == "failed", row["status"])
        self.expect(f"the reason names {victim}", f"the {victim} process" in reason, reason)
        self.expect(f"the log is that of {victim}", words_in_log in log, log[-500:])
        self.check_clean(cluster, f"after the death of {victim}")

    def check_deaths(self, cluster):
        self.check_death(cluster, "etcd", lambda argv: Path(argv[0]).name == "etcd", "etcdserver")
        self.check_death(
            cluster,
            "decode-0",
            lambda argv: argv[1:3] == ["-m", "dynamo.mocker"] and "decode" in argv,
            "backend",
        )

    def verdicts(self, base, head):
        points = json.loads(self.ask("compare", base, head, "--format", "json"))
        return sorted(point["verdict"] for point in points)

    def check_one_machine(self):
        with Exposure() as exposure:
            self.check_points(self.sweep("local", "local-*"), "local-")
            self.check_points(self.sweep("real", "real-*"), "real-")
        self.expect("nothing listened beyond loopback", not exposure.outward, exposure.outward)
        self.expect("no scratch folder is left", not self.scratch_folders(), self.scratch_folders())
        verdicts = set(self.verdicts("real", "local"))
        self.expect("no mock point pairs with a real one", verdicts == {"new", "missing"}, verdicts)
        notes = self.ask("compare", "real", "local")
        self.expect("the twins are named as not paired", "not paired, since" in notes, notes)

    def check_unlabelled(self):
        """An entry that claims real weights is pointed at a front end with mock workers."""
        sweep = self.start_endless("behind-url", "local-twin")
        try:
            port = front_ends_port()
            curve = {"isl": 128, "osl": 32, "search-space": [{"tp": 1, "conc-list": [1]}]}
            entry = {"model": MODEL, "model-prefix": "smollm2", "precision": "bf16"}
            entry |= {"framework": "external", "url": f"http://127.0.0.1:{port}", "runner": "cpu"}
            entry |= {"multinode": False, "scenarios": {"fixed-seq-len": [curve]}}
            config = self.folder / "unlabelled.yaml"
            config.write_text(json.dumps({"unlabelled": entry}))
            subprocess.run(
                self.launching("unlabelled", "run", "--config-files", config), check=False
            )
        finally:
            sweep.terminate()
            sweep.wait()
        reason = self.rows("unlabelled")[0].get("reason", "")
        self.expect("mock workers at a url do not pass for real", "mock workers" in reason, reason)


def main():
    # Every launch makes its scratch folders here, on either node and on this machine.
    with tempfile.TemporaryDirectory(prefix="scratch-") as scratch:
        checker = DynamoChecker(Path(sys.argv[1]).resolve(), Path(sys.argv[2]), Path(scratch))
        os.environ["TMPDIR"] = scratch
        with Cluster() as cluster:
            checker.prefix = cluster.on_login
            checker.check_cluster(cluster)
            checker.check_deaths(cluster)
        checker.prefix = []
        checker.check_one_machine()
        checker.check_unlabelled()
    return checker.finish()


if __name__ == "__main__":
    sys.exit(main())
