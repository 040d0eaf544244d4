#include "../runners/rig.hpp"

namespace infersweep::testing::cli_dry_run_test {
namespace {

/// In the order of its rows: two tuned points on one server, and then one of each other kind.
constexpr const char* configs = R"(
defaults: {model: m, model-prefix: m, precision: fp8, runner: cpu, image: i, multinode: false,
  framework: vllm,
  scenarios: {fixed-seq-len: [{isl: 40, osl: 10, search-space: [{tp: 1, conc-list: [1]}]}]}}
tuned:
  overrides: {environment: {HF_TOKEN: hf_abcdefghijklmnopqrstuvwxyz0123456789, MODE: fast}}
  scenarios: {fixed-seq-len: [{isl: 40, osl: 10, search-space: [{tp: 1, conc-list: [1, 2]}]}]}
agentic:
  runner: "cluster:b200"
  scenarios: {agentic-coding: [{search-space: [{tp: 1, kv-offloading: none, conc-list: [8]}]}]}
untuned: {framework: trt}
scripted: {script: launch.sh}
impossible: {framework: llama.cpp, weights: synthetic}
held: {overrides: {cannot-run: not yet}}
)";

Finished dry_run(const Rig& rig, const Arguments& flags) {
  rig.folder.write("launch.sh", "");
  return rig.infersweep(joined({"run", "--config-files", rig.folder.write("c.yaml", configs),
                                "--site", "site.yaml", "--dry-run"},
                               flags));
}

std::string column_of(const JsonField& points, const char* key) {
  std::vector<std::string> values;
  for (const JsonField& point : points.items()) {
    values.push_back(point[key].is_string() ? point[key].string() : point[key].text());
  }
  return join(values, " ");
}

TEST_CASE("a dry run as JSON has every point, the agentic and the refused ones too") {
  const Rig rig;
  const Finished run = dry_run(rig, {"--format", "json"});
  INFO(run.errors);
  REQUIRE(run.code == 0);
  const JsonField points = run.json();
  CHECK(column_of(points, "config_key") == "tuned tuned agentic untuned scripted impossible held");
  CHECK(column_of(points, "plan") == "tuned tuned untuned untuned script refused refused");
  CHECK(column_of(points, "row") == "0 1 2 3 4 5 6");
  CHECK(column_of(points, "conc") == "1 2 8 1 1 1 1");
  CHECK(column_of(points, "isl") == "40 40 null 40 40 40 40");
  CHECK(column_of(points, "launch") == "1 1 2 3 4 null null");
  CHECK(points.at(2)["scenario_type"].string() == "agentic-coding");
  CHECK(points.at(6)["reason"].string() == "not yet");
  CHECK(points.at(0)["estimated_seconds"].text() == "null");

  const JsonField vllm = points.at(0)["processes"].at(0);
  CHECK(vllm["argv"].at(0).string() == "vllm");
  CHECK(vllm["environment"]["MODE"].string() == "fast");
  CHECK_FALSE(contains(run.output, "hf_abcdef"));
  check_contains(points.at(3)["processes"].at(0)["files"]["server.options.yaml"].string(),
                 "enable_block_reuse");
  CHECK(points.at(4)["processes"].at(0)["environment"]["HF_HUB_CACHE"].string() ==
        rig.folder / "hub/hub");
  CHECK_FALSE(fs::exists(rig.folder / "sweeps"));

  CHECK(column_of(dry_run(rig, {"--format", "json", "--fresh-server"}).json(), "launch") ==
        "1 2 3 4 5 null null");
  CHECK(dry_run(rig, {"--format", "json", "--config-keys", "agentic"}).json().size() == 1);
}

TEST_CASE("a dry run as text ends with the count of each kind of point") {
  const Rig rig;
  const Finished run = dry_run(rig, {});
  CHECK(run.code == 1);
  CHECK(last_line(run.output) == "2 tuned, 2 untuned, 1 script, 2 refused");
  CHECK_FALSE(contains(run.output, "hf_abcdef"));
  check_contains(run.output, "<secret>");
  CHECK(rig.infersweep({"run", "--config-files", "c.yaml", "--format", "json"}).code == 2);
}

}  // namespace
}  // namespace infersweep::testing::cli_dry_run_test
