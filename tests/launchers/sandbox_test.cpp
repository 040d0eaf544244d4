// What import-launchers does about scripts that it cannot follow, or must not.

#include "checkout.hpp"
#include "support/scripted_server.hpp"

namespace infersweep::testing::launchers_sandbox_test {
namespace {

constexpr const char* serve_and_measure =
    "\nvllm serve $MODEL --port $PORT $MORE &\nawait $PORT\nmeasure\n";

/// It has a sound script, and one whose body from line 2 on is a test's.
struct Team : Checkout {
  std::string configs = entry("bad", "vllm", "{tp: 1, conc-list: [1, 2, 4]}") +
                        entry("good", "vllm", "{tp: 1, conc-list: [1]}");

  [[nodiscard]] Finished import_with(const std::string& body, const Arguments& flags = {}) const {
    write_script("fixed_seq_len/good_bf16_cpu", serve_and_measure);
    write_script("fixed_seq_len/bad_bf16_cpu", body + serve_and_measure);
    return import(configs, flags);
  }

  void check_refused(const Finished& imported, const std::string& reason) const {
    CHECK(imported.code == 0);
    check_contains(
        imported.output,
        "not carried over: benchmarks/single_node/fixed_seq_len/bad_bf16_cpu.sh:" + reason);
    check_contains(imported.output, "\n  bad-vllm 40_10 tp1 conc4\n");
    check_contains(imported.output, "1 of 4 rows carried over and checked, 3 not carried over");
    const std::vector<JsonField> planned = plans(configs);
    CHECK(planned.at(0)["plan"].string() == "refused");
    check_contains(planned.at(0)["reason"].string(), reason);
    CHECK(planned.at(3)["plan"].string() == "tuned");
  }
};

TEST_CASE("a script that cannot be followed is reported with its line, and the rest go on") {
  const auto [body, reason] = GENERATE(table<std::string, std::string>(
      {{"echo 'no such GPU' >&2\nexit 3", "3: it exits with 3, after printing: no such GPU"},
       {"set -e\ntidy() {\n  exit 1\n}\ntrap tidy EXIT\nfalse", "7: it exits with 1"},
       {"sleep infinity", "2: it hangs in 'sleep infinity'"},
       {"curl -O https://example.invalid/patch", "2: it reaches for the network"},
       {"curl http://127.0.0.1:9/patch.sh | bash", "2: it reaches for the network"},
       {"\r", "2: its lines end as on Windows"},
       {"ISL=1", "5: in benchmarks/lib.sh:"},
       {"MORE=\"--seed $RANDOM$RANDOM\"",
        "3: the server's flag --seed depends on the machine, the time or chance"},
       {"MORE=\"--day $(date +%F)\"", "3: the server's flag --day depends on"},
       {"MORE=${SLURM_JOB_ID:+--in-slurm}", "3: the server's flag --in-slurm depends on"},
       {"python3 -c 'import fast' || pip install fast",
        "2: the server's set-up depends on what the image has"},
       {"if pip show fast >/dev/null; then MORE=--fast; fi",
        "2: the server's flag --fast depends on what the image"},
       {"grep -q fixed /opt/a.py || sed -i s/a/b/ /opt/a.py",
        "2: it patches the image only after a look"},
       {"hf download $MODEL --revision v1", "2: it downloads a pinned revision"},
       {"git clone https://example.invalid/engine", "2: it reaches for the network"},
       {"cmake-of-ours --build .",
        "2: it runs 'cmake-of-ours --build .', for which the import has no"},
       {"cp benchmarks/lib.sh /opt/engine/", "2: it may change the image with 'cp"},
       {"tar -xf /opt/fix.tar", "2: it may change the image with 'tar"},
       {"mkdir /tmp/moe; echo {} >/tmp/moe/a.json; export MOE=/tmp/moe",
        "3: it needs the folder /tmp/moe"},
       {"cd /opt/engine", "2: it reaches for a file outside its sandbox"},
       {"MORE=\"--threads $(nproc)\"", "2: the server's flag --threads depends on the machine"},
       {"MORE=\"--kb $(awk '{print $2; exit}' /proc/meminfo)\"",
        "2: the server's flag --kb depends on"},
       {"MORE=\"--sm $(python3 -c 'import torch')\"", "2: it reads what Python prints"},
       {"export LD_LIBRARY_PATH=/opt/lib:$LD_LIBRARY_PATH",
        "3: it builds on a path that only the image"},
       {"python3 -m sglang.launch_server &",
        "2: it starts sglang, and its row's framework is vllm"},
       {"MODEL=other/Model", "3: its engine is not given its row's model"}}));
  INFO(body);
  const Team team;
  team.check_refused(team.import_with(body), reason);
}

TEST_CASE("a script that never ends is stopped") {
  const Team team;
  const std::string body = GENERATE("while :; do :; done", "tail -f /dev/null");
  // The sound script must not miss so short a limit on a busy machine, so it is left out.
  team.write_script("fixed_seq_len/bad_bf16_cpu", body);
  const Finished imported =
      team.import(Checkout::entry("bad", "vllm", "{tp: 1, conc-list: [1]}"), {"--timeout", "1"});
  CHECK(imported.code == 1);
  check_contains(imported.output, ": it hangs, and was stopped");
}

TEST_CASE("a script cannot change or read the user's files") {
  const TempFolder elsewhere;
  const fs::path precious = elsewhere.write("precious", "ours");
  const std::string body = replace_all(
      GENERATE("echo theirs >FILE", "rm -rf FILE", "export SEEN=$(cat FILE)", "sed -i s/o/x/ FILE",
               "echo theirs >>benchmarks/lib.sh", "rm benchmarks/lib.sh"),
      "FILE", precious.string());
  INFO(body);
  const Team team;
  const std::string library = read_text(team.folder / "benchmarks/lib.sh");
  team.check_refused(team.import_with(body), "2: it reaches for ");
  CHECK(read_text(precious) == "ours");
  CHECK(read_text(team.folder / "benchmarks/lib.sh") == library);
}

TEST_CASE("no secret of the user's reaches a tuning") {
  Team team;
  team.environment["OURS"] = "secret-in-a-variable";
  const TempFolder elsewhere;
  fs::create_symlink(elsewhere.write("key", "secret-in-a-file"), team.folder / "benchmarks/link");
  team.folder.write(".git/config", "secret-in-git");
  const Finished imported = team.import_with(
      GENERATE("export A=x$OURS B=x$(cat .git/config benchmarks/link)",
               "MORE='--file benchmarks/link'", "MORE='--file .git/config'",
               "pip install -i https://me:secret-in-a-url@index.invalid/simple x"));
  CHECK_FALSE(contains(imported.output + team.tuning("bad_bf16_cpu"), "secret-in"));
}

TEST_CASE("a script cannot reach a server on the user's loopback") {
  const ScriptedServer server([](const Exchange& exchange) { exchange.reply(200, ""); });
  const Team team;
  const std::string port = server.url().substr(server.url().rfind(':') + 1);
  team.check_refused(team.import_with(fmt::format(
                         R"(printf 'GET / HTTP/1.1\r\n\r\n' >/dev/tcp/127.0.0.1/{})", port)),
                     "2: it reaches for the network");
  CHECK(server.connections() == 0);
}

TEST_CASE("a script is not followed without the hidden settings that it would have read") {
  const Team team;
  team.folder.write(".env", "MORE=--fast\n");
  team.check_refused(team.import_with("[ -f .env ] && . .env"), "2: it looks for .env");
}

TEST_CASE("only the points at which a script fails are refused") {
  const Team team;
  check_contains(team.import_with("if ((CONC == 2)); then exit 1; fi").output,
                 "3 of 4 rows carried over");
  std::string kinds;
  for (const JsonField& plan : team.plans(team.configs)) {
    kinds += plan["plan"].string() + " ";
  }
  CHECK(kinds == "tuned refused tuned tuned ");
}

TEST_CASE("a launch that waits for a person's choice is written down whole") {
  const Team team;
  REQUIRE(team.import_with("grep -q fixed /opt/a.py || sed -i s/a/b/ /opt/a.py").code == 0);
  const std::string lifted =
      replace_all(team.configs, "multinode", "overrides: {cannot-run: ''}, multinode");
  const JsonField plan = team.plans(lifted).at(0);
  CHECK(plan["plan"].string() == "tuned");
  check_contains(plan["processes"].items().at(0)["setup"].text(), "s/a/b/");
}

TEST_CASE("a branch on the machine or the image is reported, also with each plan") {
  const auto [body, note] = GENERATE(table<std::string, std::string>(
      {{"if [[ -e /dev/kfd ]]; then MORE=--amd; fi", "2: it looks at /dev/kfd"},
       {"if nvidia-smi -L | grep -q H20; then MORE=--small; fi",
        "2: it reads what 'nvidia-smi -L' prints"},
       {"if (($(nproc) < 100)); then export FEW=1; fi",
        "2: whether it sets FEW depends on the machine"},
       {"unset OF_IMAGE", "2: it removes OF_IMAGE from its variables"},
       {"if command -v nvcc; then MORE=--jit; fi", "2: it asks whether there is a program nvcc"},
       {"[ -f .env ] && . .env", "2: it looks for .env, which the sandbox hides"},
       {"ulimit -n 512", "2: 'ulimit -n 512' is left to the site"}}));
  const Team team;
  const Finished imported = team.import_with(body);
  check_contains(imported.output, "4 of 4 rows carried over");
  check_contains(imported.output,
                 "note: benchmarks/single_node/fixed_seq_len/bad_bf16_cpu.sh:" + note);
  check_contains(team.plans(team.configs).at(0)["notes"].text(), note);
}

TEST_CASE("without a sandbox the import runs nothing, and says what to install") {
  Team team;
  team.environment["PATH"] = team.folder / "bin";
  make_folder(team.folder / "bin");
  if (GENERATE(false, true)) {
    team.write_program("bwrap", "echo 'No permissions to create new namespace' >&2; exit 1");
  }
  const Finished imported = team.import_with("");
  CHECK(imported.code == 1);
  check_contains(imported.errors, "install bubblewrap");
  CHECK_FALSE(fs::exists(team.folder / "out"));
}

}  // namespace
}  // namespace infersweep::testing::launchers_sandbox_test
