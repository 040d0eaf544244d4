// Which jobs a site's launcher takes, and what it is given.

#include "../runners/rig.hpp"

namespace infersweep::testing::recipes_site_launcher_test {
namespace {

const std::string configs = R"(
defaults: {model: org/M, model-prefix: m, precision: fp8, image: i, runner: b200, multinode: false}
x-lengths: &lengths [{isl: 1024, osl: 512, search-space: [{tp: 4, conc-list: [8]}]}]
x-roles: &roles {conc-list: [8],
  prefill: {num-worker: 1, tp: 8, ep: 1, dp-attn: false, additional-settings: [CLIENT_IMAGE=c]},
  decode: {num-worker: 1, tp: 8, ep: 1, dp-attn: false}}
fixed: {framework: sglang, seq-len-configs: *lengths}
agentic: {framework: vllm, runner: "cluster:b200-west",
  scenarios: {agentic-coding: [{search-space: [{tp: 4, conc-list: [8]}]}]}}
roles: {framework: sglang-disagg, multinode: true, disagg: true, kv-p2p-transfer: nixl,
  seq-len-configs: [{isl: 1024, osl: 512, search-space: [*roles]}]}
agentic-roles: {framework: sglang-disagg, runner: "cluster:b200-west", multinode: true,
  disagg: true, kv-p2p-transfer: nixl, scenarios: {agentic-coding: [{search-space: [*roles]}]}}
unknown: {framework: other, seq-len-configs: *lengths}
ours: {framework: builtin, seq-len-configs: *lengths}
own: {framework: vllm, script: own.sh, seq-len-configs: *lengths}
served: {framework: vllm, url: "http://127.0.0.1:1", seq-len-configs: *lengths}
mock: {framework: dynamo-sglang, weights: mock, multinode: true, disagg: true,
  kv-p2p-transfer: nixl, seq-len-configs: [{isl: 1024, osl: 512, search-space: [{conc-list: [8],
  prefill: {num-worker: 1, tp: 1, ep: 1, dp-attn: false},
  decode: {num-worker: 1, tp: 1, ep: 1, dp-attn: false}}]}]}
)";

struct Team : Rig {
  Team() {
    folder.write("c.yaml", configs);
    folder.write("runners.yaml", R"(labels:
  b200: [b200-gone_0, b200-east_00, b200-west_3, b200-west_4]
  "cluster:b200-west": [b200-west_4]
hardware: {})");
    for (const char* name : {"own.sh", "all/launch_b200-east.sh", "all/launch_b200-west.sh",
                             "all/launch_b200-new.sh"}) {
      folder.write(name, "");
    }
  }

  /// `keys` are those of the site's entry for every label.
  Finished call(const std::string& keys, const Arguments& command) const {
    write_site(fmt::format(R"(runners: {{"*": {{{}}}}})", keys));
    return infersweep(joined(command, {"--runner-config", "runners.yaml", "--site", "site.yaml"}));
  }

  [[nodiscard]] JsonField plan(const std::string& keys, const std::string& config) const {
    const Finished run = call(keys, {"run", "--config-files", "c.yaml", "--config-keys", config,
                                     "--dry-run", "--format", "json"});
    INFO(run.errors);
    REQUIRE(run.code == 0);
    return JsonField::parse(run.output, "a dry run").at(0);
  }

  /// Returns the name of the script that the config's job runs, or "".
  [[nodiscard]] std::string launcher(const std::string& keys, const std::string& config) const {
    const JsonField job = plan(keys, config);
    if (job["plan"].string() != "script" || job["processes"].size() == 0) {
      return "";
    }
    return fs::path(job["processes"].at(0)["argv"].at(1).string()).filename();
  }

  [[nodiscard]] JsonField variables(const std::string& keys, const std::string& config) const {
    return plan(keys, config)["processes"].at(0)["environment"];
  }
};

const std::string west = "script: all/launch_b200-west.sh";
const std::string takes_all = ", script-takes: all";

TEST_CASE("a site's launcher takes every framework and scenario only if the site says so") {
  const Team team;
  for (const char* config : {"fixed", "agentic", "roles", "agentic-roles"}) {
    INFO(config);
    CHECK(team.launcher(west + takes_all, config) == "launch_b200-west.sh");
    CHECK(team.launcher(west, config).empty());
    CHECK(team.launcher(west + ", script-takes: rest", config).empty());
  }
  CHECK(team.launcher(west, "unknown") == "launch_b200-west.sh");
  CHECK(team.launcher(west + takes_all, "own") == "own.sh");
  CHECK(team.launcher(west + takes_all, "served").empty());
  for (const char* config : {"ours", "mock"}) {
    CHECK(team.plan(west + takes_all, config)["plan"].string() == "untuned");
  }
}

TEST_CASE("a launcher that is passed over is warned of once") {
  const Team team;
  const Arguments dry_run = {"run", "--config-files", "c.yaml", "--dry-run"};
  for (const Arguments& command : {dry_run, Arguments{"validate", "c.yaml"}}) {
    const std::string errors = team.call(west, command).errors;
    check_contains(errors, "fixed and 3 others: a recipe launches it");
    CHECK(errors.find("'script-takes: all'") == errors.rfind("'script-takes: all'"));
  }
  for (const std::string& keys : {west + takes_all, west + ", script-takes: rest", std::string()}) {
    CHECK_FALSE(contains(team.call(keys, dry_run).errors, "script-takes"));
  }
}

TEST_CASE("a rehearsal and the rerun of a recipe's launch do not go to a launcher") {
  const Rig rig;
  rig.folder.write("launch.sh", "touch launched");
  rig.sweep_to(0, {scripted()}, {"--name", "r", "--num-prompts", "2"});
  rig.write_site("runners: {cpu: {script: launch.sh, script-takes: all}}");
  rig.sweep_to(0, {scripted()}, {"--rehearse"});
  const Finished again = rig.infersweep({"rerun", "r", "--site", "site.yaml"});
  INFO(again.errors);
  CHECK(again.code == 0);
  CHECK_FALSE(is_file(rig.folder / "launched"));
}

TEST_CASE("a runner's name fits its launcher") {
  const Team team;
  const auto name_with = [&](const std::string& script, const char* config) {
    return team.variables("script: " + script + takes_all, config)["RUNNER_NAME"].string();
  };
  CHECK(name_with("all/launch_b200-west.sh", "fixed") == "b200-west_3");
  CHECK(name_with("all/launch_b200-new.sh", "fixed") == "b200-new_0");
  CHECK(name_with("own.sh", "fixed") == "b200-gone_0");
  CHECK(name_with("all", "fixed") == "b200-east_00");
  CHECK(name_with("all", "agentic") == "b200-west_4");
  CHECK(team.launcher("script: all" + takes_all, "fixed") == "launch_b200-east.sh");
  CHECK(team.launcher("script: all" + takes_all, "agentic") == "launch_b200-west.sh");
}

// The values are what the workflows' own expressions give for such rows.
TEST_CASE("each kind of row gets the variables of InferenceX's workflow for it") {
  const Team team;
  const std::string keys = west + takes_all + ", environment: {HF_HUB_CACHE: /cache}";
  const auto check = [&](const char* config, const std::string& expected) {
    const JsonField variables = team.variables(keys, config);
    const std::string all = expected +
                            " DURATION=3600 KV_OFFLOAD_BACKEND= KV_OFFLOAD_BACKEND_METADATA= "
                            "OFFLOADING=none AIPERF_EXPERIMENTAL_FAST=0 SWEBENCH_GEN_MODE= "
                            "SWEBENCH_USE_MODAL=true PYTHONDONTWRITEBYTECODE=1 "
                            "PYTHONPYCACHEPREFIX=/tmp/inferencex-pycache SALLOC_EXCLUDE HF_TOKEN";
    // A bare name must not be set.
    for (const std::string_view item : split(all, ' ')) {
      const std::string name(split(item, '=').front());
      CAPTURE(config);
      CHECK((variables[name].present() ? name + "=" + variables[name].string() : name) == item);
    }
  };
  const std::string one_node =
      " CONC=8 GITHUB_STEP_SUMMARY= AIPERF_FAILED_REQUEST_THRESHOLD=0.10 HF_HUB_CACHE=/cache "
      "RESULT_DIR=/workspace/results TOTAL_CPU_DRAM_GB=0 IS_MULTINODE";
  const std::string several =
      " IS_MULTINODE=true CONC_LIST=8 CLIENT_IMAGE=c AIPERF_FAILED_REQUEST_THRESHOLD RESULT_DIR TP";
  check("fixed", "KV_OFFLOADING= MAX_MODEL_LEN=1792" + one_node);
  check("agentic", "KV_OFFLOADING=none MAX_MODEL_LEN=0 ISL=0" + one_node);
  check("roles", "KV_OFFLOADING= CONC= TOTAL_CPU_DRAM_GB=600" + several);
  check("agentic-roles", "KV_OFFLOADING=none CONC=8 TOTAL_CPU_DRAM_GB=0" + several);
}

TEST_CASE("a launcher that hides its script's failure still gives the cause and the server's log") {
  const Rig rig;
  rig.folder.write("launch.sh", R"(echo 'out of weights' > server.log
echo 'Process died before it became ready.'
echo 'srun: error: n1: task 0: Exited with exit code 1'
set -x
exit $CODE)");
  const Entry entry{.framework = "script", .more = "script: launch.sh,"};
  const std::string code = GENERATE("0", "1");
  rig.write_site(fmt::format("environment: {{CODE: {}}}", code));
  rig.sweep_to(1, {entry}, {"--retries", "0"});
  check_contains(rig.column("reason"), ": Process died before it became ready.");
  CHECK(read_text(fs::path(rig.column("folder")) / "server.log") == "out of weights\n");
}

}  // namespace
}  // namespace infersweep::testing::recipes_site_launcher_test
