"""Usage: check.py BIN FOLDER. Sweeps sweep.yaml on the real engines, and checks what was stored.

scripts/check-engines installs the engines, and writes FOLDER/site.yaml.
"""

import sys
from pathlib import Path

from exposure import Exposure
from sweeps import Sweeps

CONFIG = Path(__file__).with_name("sweep.yaml")
VERSIONS = {
    "direct-llama.cpp": "3c585b3",  # The commit of b9222.
    "direct-vllm": "0.25.1",
    "direct-sglang": "0.5.16",
    "routed-vllm": "0.25.1",
    "routed-sglang": "0.5.16",
    "newer-sglang": "1.0.1",
}
OPEN_ROUTES = {
    "llama.cpp": {"server": set()},
    "sglang": {"server": set(), "router": set()},
    "vllm": {"server": {"/invocations"}, "router": {"/invocations", "/workers"}},
}


class Checker(Sweeps):
    def __init__(self, programs, folder):
        super().__init__(programs, CONFIG, folder / "site.yaml", folder)

    def check_point(self, row):
        key, provenance = row["config_key"], row["provenance"]
        title = f"{key} at concurrency {row['conc']}"
        self.expect(f"{title} is valid", row["status"] == "ok", row.get("reason"))
        if row["status"] != "ok" or key not in VERSIONS:
            return
        version = provenance["engine"].get("version", "")
        self.expect(f"{title} ran {VERSIONS[key]}", VERSIONS[key] in version, version)
        unchecked = [note for note in provenance["notes"] if "not checked" in note]
        self.expect(f"{title} had its flags checked", not unchecked, unchecked)
        running = row.get("engine_running", 0)
        self.expect(f"{title} shows running requests", 0 < running <= row["conc"], running)
        if row["framework"] != "llama.cpp":
            preemptions = row.get("engine_preemptions")
            self.expect(f"{title} shows no preemption", preemptions == 0, preemptions)
        log = (Path(row["folder"]) / "server.log").read_text()
        if row["framework"] == "vllm":
            log = self.check_vllm_shutdown(title, log)
        signs = [sign for sign in ("Traceback", "crashed") if sign in log[-4000:]]
        self.expect(f"{title} has a log that ends quietly", not signs, signs)

    def check_vllm_shutdown(self, title, log):
        """Returns the log without one error that is vLLM's own doing.

        It closes its engine's client before it cancels the task that reads from it. So that task
        sometimes logs a traceback, even when the API server alone was signalled.
        """
        first = next((line for line in log.splitlines() if "[shutdown]" in line), "")
        self.expect(
            f"{title} was signalled first", "API server: shutdown triggered" in first, first
        )
        before, closed, after = log.partition("[shutdown] MPClient: complete")
        kept = [line for line in after.splitlines() if "[async_llm.py:" not in line]
        return before + closed + "\n".join(kept)

    def check_direct(self):
        rows = self.sweep("direct", "direct-*")
        for row in rows:
            self.check_point(row)
        engines = sorted(row["framework"] for row in rows)
        wanted = sorted(2 * ["builtin", "llama.cpp", "sglang", "vllm"])
        self.expect("one run has two points of each engine", engines == wanted, engines)

    def check_others(self):
        rows = self.sweep("others", "routed-*", "newer-*")
        self.expect("the routers and the newer SGLang have two points each", len(rows) == 6)
        for row in rows:
            self.check_point(row)
            processes = {process["name"]: process for process in row["provenance"]["processes"]}
            if row["config_key"] == "newer-sglang":
                changes = processes["server"].get("flag_changes", {})
                self.expect("two flags were renamed for 1.0.1", len(changes) == 2, changes)
            else:
                command = " ".join(row["provenance"].get("load_command", []))
                address = f":{processes['router']['port']} "
                self.expect("the load went to the router", address in command, command)

    def check_batched(self):
        rows = self.sweep("batched", "batched-*")
        self.expect("the stream interval has two points", len(rows) == 2)
        for row in rows:
            self.check_point(row)
            ratio = row.get("median_itl", 0) / row.get("median_tpot", float("inf"))
            self.expect("an event of four tokens takes about four TPOTs", 2.5 < ratio < 5.5, ratio)

    def check_replayed(self):
        rows = self.sweep("replayed", "replayed-*")
        self.expect("three engines replayed two points each", len(rows) == 6)
        for row in rows:
            self.check_point(row)
            # These prompts are so short that the template and the last page cost several points.
            rates = row.get("cache_hit_rate", 0), row.get("theoretical_cache_hit_rate", 1)
            self.expect(
                "the hit rate is near the ideal one", abs(rates[0] - rates[1]) < 0.12, rates
            )
            counted = row.get("server_metrics", {}).get("cache", {}).get("overall_cache_hit_rate")
            agrees = abs((counted or 0) - rates[0]) < 0.01
            self.expect("the server's metrics agree with its replies", agrees, counted)

    def check_keys(self):
        with Exposure() as exposure:
            rows = self.sweep("exposed", "exposed-*")
        self.expect("three engines were exposed", len(rows) == len(OPEN_ROUTES))
        for row in rows:
            self.check_point(row)
            for process in row["provenance"]["processes"]:
                wanted = OPEN_ROUTES[row["framework"]][process["name"]]
                seen = exposure.open_routes.get(process["port"])
                title = f"{row['config_key']}'s {process['name']}"
                self.expect(
                    f"without the key, {title} serves {sorted(wanted)}", seen == wanted, seen
                )

    def check_refusal(self):
        row = self.sweep("misspelt", "misspelt-*")[0]
        self.expect("a router's unknown flag is named", "--polciy" in row["reason"], row["reason"])
        log = (Path(row["folder"]) / "server.log").read_text()
        self.expect("its engine never started", not log.strip(), log[-200:])


def main():
    checker = Checker(Path(sys.argv[1]), Path(sys.argv[2]))
    with Exposure() as exposure:
        checker.check_direct()
        checker.check_others()
        checker.check_batched()
        checker.check_replayed()
    checker.expect("nothing listened beyond loopback", not exposure.outward, exposure.outward)
    checker.check_keys()
    checker.check_refusal()
    return checker.finish()


if __name__ == "__main__":
    sys.exit(main())
