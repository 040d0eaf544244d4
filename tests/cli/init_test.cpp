#include "core/strings.hpp"
#include "platform/machine.hpp"
#include "workspace.hpp"

namespace infersweep::testing::cli_init_test {
namespace {

std::vector<JsonField> rows_of(const Workspace& workspace) {
  return workspace.run({"infersweep", "matrix", "full-sweep", "--config-files", "sweep.yaml"})
      .json()
      .items();
}

/// A copy of the orchestrator, beside an engine that reports these GPUs of AMD's.
fs::path orchestrator_with(const TempFolder& prefix, const std::string& gpus) {
  const std::string report =
      R"({"cpu": {"name": "Some CPU", "threads": 8}, "cuda": {"gpus": []}, "hip": {"gpus": [)" +
      gpus + "]}}";
  make_folder(prefix / "bin");
  const fs::path engine =
      prefix.write("bin/infersweep-engine", "#!/bin/sh\necho " + shell_quote(report) + "\n");
  fs::permissions(engine, fs::perms::owner_all);
  fs::copy_file(program_folder() / "infersweep", prefix / "bin/infersweep");
  return prefix / "bin/infersweep";
}

}  // namespace

TEST_CASE("init writes a sweep that runs") {
  const Workspace workspace;
  const fs::path model = workspace.folder / "my: \"model\" #1";
  fs::copy(fixture("tiny-qwen3"), model);
  REQUIRE(workspace.run({"infersweep", "init", "--model", model.filename()}).code == 0);

  const Finished sweep = workspace.run(
      {"infersweep", "run", "--config-files", "sweep.yaml", "--conc", "1", "--num-prompts", "2"});
  INFO(sweep.errors);
  REQUIRE(sweep.code == 0);
  CHECK(workspace.rows().at(0)["status"].string() == "ok");
  CHECK(rows_of(workspace).at(0)["model"].string() == fs::canonical(model).string());
}

TEST_CASE("init replaces a file only when told to") {
  const Workspace workspace;
  const fs::path file = workspace.folder.write("sweep.yaml", "mine");
  const Finished refused = workspace.run({"infersweep", "init"});
  CHECK(refused.code == 1);
  CHECK(contains(refused.errors, "sweep.yaml exists"));
  CHECK(read_text(file) == "mine");

  REQUIRE(workspace.run({"infersweep", "init", "--force"}).code == 0);
  CHECK(workspace.run({"infersweep", "validate", "sweep.yaml"}).code == 0);
}

TEST_CASE("init and validate name what the built-in engine cannot run") {
  const Workspace workspace;
  const fs::path model = workspace.folder / "model";
  fs::copy(fixture("glm-fp8-blocks"), model);
  REQUIRE(workspace.run({"infersweep", "init", "--model", "model"}).code == 0);
  const Finished accepted = workspace.run({"infersweep", "validate", "sweep.yaml"});
  CHECK(accepted.code == 0);
  CHECK_FALSE(contains(accepted.errors, "cannot"));

  const std::string sweep = read_text(workspace.folder / "sweep.yaml");
  workspace.folder.write("wider.yaml", replace_all(sweep, "[fp8]", "[bf16]"));
  check_contains(workspace.run({"infersweep", "validate", "wider.yaml"}).errors,
                 "the checkpoint is fp8, and cannot run as bf16");
  check_contains(workspace.run({"infersweep", "init", "absent.yaml", "--model", "./absent"}).errors,
                 "it is not known whether the built-in engine runs it");

  const std::string config = read_text(model / "config.json");
  for (const auto& [before, after] :
       {std::pair("glm_moe_dsa", "mamba"), {"default", "dynamic"}, {"fp8", "awq"}}) {
    write_file(model / "config.json", replace_all(config, before, after));
    const Finished refused =
        workspace.run({"infersweep", "init", "other.yaml", "--model", "model"});
    CHECK(refused.code == 1);
    CHECK_FALSE(is_file(workspace.folder / "other.yaml"));
    const Finished warned = workspace.run({"infersweep", "validate", "sweep.yaml"});
    CHECK(warned.code == 0);
    for (const std::string& errors : {refused.errors, warned.errors}) {
      check_contains(errors, "the built-in engine cannot run");
      check_contains(errors, after);
    }
  }
}

TEST_CASE("init sweeps the GPUs that are usable") {
  const std::string good = R"({"name": "Some GPU", "usable": true})";
  const std::string bad = R"({"name": "Some GPU", "usable": false})";
  const auto [gpus, runner, largest_tp] = GENERATE_COPY(table<std::string, std::string, int>(
      {{bad, "cpu", 1}, {bad + "," + good, "hip", 1}, {good + "," + good, "hip", 2}}));

  const Workspace workspace;
  const TempFolder prefix;
  REQUIRE(workspace.run({orchestrator_with(prefix, gpus), "init"}).code == 0);
  const JsonField last = rows_of(workspace).back();
  CHECK(last["runner"].string() == runner);
  CHECK(last["tp"].int32(1, 8) == largest_tp);
}

}  // namespace infersweep::testing::cli_init_test
