// Agentic jobs from their config to their results, on the built-in engine.

#include "../ci/repository.hpp"
#include "workspace.hpp"

namespace infersweep::testing::cli_replay_sweep_test {
namespace {

/// `more` has further fields, and `scenarios` further blocks, each followed by a comma.
std::string agentic_entry(const std::string& traces, const std::string& more = "",
                          const std::string& scenarios = "") {
  return fmt::format(
      "tiny: {{ model: '{}', model-prefix: tiny, precision: bf16, framework: builtin, runner: "
      "cpu,\n"
      "  multinode: false, weights: synthetic, {}\n"
      "  load: {{ dataset-name: weka, dataset-path: '{}', duration: 0.3, speed-factor: 100,\n"
      "    num-warmups: 1x, max-send-lag: 60, max-client-busy: 1 }},\n"
      "  scenarios: {{ {} agentic-coding: [{{ search-space: [{{ tp: 1, conc-list: [2] }}] }}] }} "
      "}}\n",
      source_path("tests/fixtures/tiny-qwen3").string(), more, traces, scenarios);
}

const std::string long_context =
    "allow-long-context: true, overrides: {flags: {--max-model-len: 4096}},";
const fs::path invented_traces = source_path("configs/traces/invented.jsonl");

Finished sweep(const Workspace& workspace, const std::string& yaml, const Arguments& flags = {}) {
  return workspace.run(joined(
      {"infersweep", "run", "--config-files", workspace.folder.write("sweep.yaml", yaml)}, flags));
}

TEST_CASE("an agentic job is measured beside a fixed-length one, and runs again from its sample") {
  const Workspace workspace;
  const Finished run =
      sweep(workspace,
            agentic_entry(
                invented_traces, long_context,
                "fixed-seq-len: [{isl: 40, osl: 4, search-space: [{tp: 1, conc-list: [1]}]}],"));
  INFO(run.errors);
  REQUIRE(run.code == 0);
  std::vector<JsonField> rows = workspace.rows();
  REQUIRE(rows.size() == 2);
  CHECK_FALSE(rows[0]["workload"].present());
  const JsonField& row = rows[1];
  CHECK(row["workload"].text() ==
        R"({"dataset":"invented.jsonl","duration":0.3,"speed_factor":100})");
  const double ideal = row["theoretical_cache_hit_rate"].number(0.5, 1);
  CHECK(row["cache_hit_rate"].number(0, 1) > ideal - 0.25);
  CHECK(row["server_metrics"]["cache"]["gpu_cache_hit_rate"].number(0, 1) ==
        Approx(row["cache_hit_rate"].number(0, 1)).margin(1e-4));
  CHECK(row["request_accounting"]["records_warmup_dropped"].int32(0, 100) >= 4);
  CHECK(row["request_metrics"]["tokens"]["output_expected"].text() ==
        row["request_metrics"]["tokens"]["output_actual"].text());

  const std::string point = row["point"].string();
  check_contains(workspace.run({"infersweep", "recipe", "--point", point}).output,
                 "--dataset-name weka");
  const Finished again = workspace.run({"infersweep", "rerun", "--point", point});
  INFO(again.errors);
  CHECK(again.code == 0);
  CHECK(workspace.rows().back()["point"].string() == point);
}

TEST_CASE("jobs that share a server and a seed do not share their prompts") {
  const Workspace workspace;
  const std::string entry = replace_all(agentic_entry(invented_traces, long_context),
                                        "conc-list: [2]", "conc-list: [1, 2]");
  REQUIRE(sweep(workspace, entry, {"--prompt-seed", "7"}).code == 0);
  std::vector<std::string> seeds;
  for (const JsonField& row : workspace.rows()) {
    seeds.push_back(
        JsonField::load(fs::path(row["folder"].string()) / "raw.json")["prompt_seed"].text());
  }
  REQUIRE(seeds.size() == 2);
  CHECK(seeds[0] != seeds[1]);
}

TEST_CASE("a valid sample tells of the requests that overflowed") {
  const Workspace workspace;
  const Finished run =
      sweep(workspace, agentic_entry(invented_traces, replace_all(long_context, "4096", "1100")),
            {"--max-overflow-rate", "1"});
  CHECK(run.code == 0);
  const JsonField row = workspace.rows().at(0);
  check_contains(row["reason"].string(), fmt::format("context overflows: {} of",
                                                     row["context_overflows"].int32(1, 1 << 20)));
}

TEST_CASE("an override cannot offload KV behind the back of a point's labels") {
  const std::string flags = replace_all(long_context, "4096", "4096, --kv-offloading-size: 0.01");
  check_contains(sweep(Workspace(), agentic_entry(invented_traces, flags)).errors,
                 "'kv-offloading' is none, and the server has dram");
}

TEST_CASE("traces that cannot be replayed stop a job before its server starts") {
  const Workspace workspace;
  workspace.folder.write(
      "bad.jsonl", replace_all(read_text(invented_traces), R"("id":"invented-2")", R"("id":2)"));
  for (const Arguments& flags : {Arguments{}, Arguments{"--dry-run"}, Arguments{"--rehearse"}}) {
    const Finished run = sweep(workspace, agentic_entry("bad.jsonl"), flags);
    CHECK(run.code == 1);
    check_contains(run.errors, "bad.jsonl:2: id must be text");
  }
  workspace.folder.write("late.jsonl", R"({"prompt":"a","timestamp":-1})");
  check_contains(
      sweep(workspace, replace_all(agentic_entry("late.jsonl"), "name: weka", "name: custom"))
          .errors,
      "late.jsonl:1: timestamp must be");
  CHECK_FALSE(is_folder(workspace.folder / "sweeps"));

  CHECK(sweep(workspace, agentic_entry("nobody/nothing")).code == 1);
  const JsonField row = workspace.rows().at(0);
  check_contains(row["reason"].string(), "the dataset 'nobody/nothing'");
  CHECK(row["provenance"]["processes"].size() == 0);

  check_contains(
      sweep(workspace,
            replace_all(agentic_entry("x"), "dataset-name: weka, dataset-path: 'x',", ""),
            {"--dataset-name", "mooncake"})
          .errors,
      "failed in config: 'dataset-path' goes with");

  const Entry fixed{.more = fmt::format("load: {{dataset-name: weka, dataset-path: '{}'}},",
                                        invented_traces.string())};
  check_contains(workspace.sweep({fixed}).errors, "without an 'agentic-coding' block");
}

TEST_CASE("an agentic job is rehearsed without its traces from the hub") {
  const Workspace workspace;
  const Finished run = sweep(
      workspace, R"(big: {model: deepseek-ai/DeepSeek-R1-0528, model-prefix: dsr1, precision: fp8,
  framework: sglang, image: 'sglang:1', runner: 'cluster:b200-x', multinode: false,
  scenarios: {agentic-coding: [{search-space: [{tp: 8, conc-list: [64]}]}]}})",
      {"--rehearse"});
  INFO(run.errors);
  CHECK(run.code == 0);
  CHECK(workspace.rows().at(0)["cache_hit_rate"].number(0, 1) > 0);
  check_contains(run.errors, "its traces, lanes and duration");
}

TEST_CASE("a pull request's agentic point is measured on both sides") {
  const Repository repository;
  repository.folder.write(".github/infersweep.yaml",
                          "config-files: [sweep.yaml]\nsuspicious-change: 1\n");
  repository.folder.write("traces.jsonl", read_text(invented_traces));
  repository.commit();
  const auto write = [&](const std::string& flags) {
    repository.folder.write(
        "sweep.yaml",
        agentic_entry("traces.jsonl", replace_all(long_context, "4096", "4096" + flags)));
  };
  write("");
  repository.commit();
  repository.git({"checkout", "--quiet", "-b", "topic"});
  write(", --max-num-batched-tokens: 300");
  repository.add_entry("tiny", "  scenario-type: [agentic-coding]\n");
  repository.commit();
  repository.ci({"plan", "--base-ref", "main"});
  repository.ci({"shard"});
  repository.ci({"collect"});
  repository.ci({"collect", "--evals"});
  const std::string verdict = repository.infersweep({"ci", "compare"}).output;
  check_contains(verdict, "agentic dataset=traces.jsonl");
  check_contains(verdict, " 0 points went unmeasured");
  check_contains(verdict, "--max-num-batched-tokens differs");
}

}  // namespace
}  // namespace infersweep::testing::cli_replay_sweep_test
