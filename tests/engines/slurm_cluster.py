"""The two-node Slurm cluster of tests/slurm/cluster.sh, for as long as a `with` block lasts."""

import subprocess
import tempfile
import time
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[1] / "slurm/cluster.sh"
NODES = ("n1", "n2")


def wait_for(condition, seconds):
    """Returns the condition's first true value, or its last one."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(0.2)
    return value


class Cluster:
    def __enter__(self):
        self.state = tempfile.TemporaryDirectory(prefix="cluster-")
        self.daemons = subprocess.Popen(self.script("serve"), stdin=subprocess.PIPE)
        ready = Path(self.state.name) / "ready"
        wait_for(lambda: ready.exists() or self.daemons.poll() is not None, 60)
        if not ready.exists():
            self.__exit__()
            raise RuntimeError("the Slurm cluster did not start")
        self.on_login = self.script("on", "login")
        return self

    def __exit__(self, *_):
        self.daemons.communicate()
        self.state.cleanup()

    def script(self, action, *arguments):
        return [SCRIPT, action, self.state.name, *arguments]

    def queue(self):
        return subprocess.check_output([*self.on_login, "squeue", "--noheader"], text=True)

    def processes(self):
        """Returns the argv of each process on the nodes but their Slurm daemons, by its id."""
        found = {}
        for node in NODES:
            for number in subprocess.check_output(self.script("pids", node), text=True).split():
                try:
                    argv = Path(f"/proc/{number}/cmdline").read_text().split("\0")
                except OSError:
                    continue  # It has just ended.
                if Path(argv[0]).name != "slurmd":
                    found[int(number)] = argv
        return found
