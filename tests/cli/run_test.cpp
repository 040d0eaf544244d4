// Whole sweeps, through the real programs, on tiny models.

#include "platform/machine.hpp"
#include "workspace.hpp"

namespace infersweep::testing::cli_run_test {
namespace {

TEST_CASE("a sweep runs every job and stores what it measured") {
  const Workspace workspace;
  const Finished sweep =
      workspace.sweep({{.concurrencies = "1, 3"},
                       {.key = "llama", .model = fixture("tiny-llama"), .precision = "int8"}},
                      {"--name", "first"});
  INFO(sweep.errors);
  REQUIRE(sweep.code == 0);
  CHECK(split(trim(sweep.output), '\n').size() == 4);
  check_contains(sweep.output, "Tok/s/device");
  check_contains(sweep.errors, "[1/3] tiny 40_10 tp1 conc1: ok");
  check_contains(sweep.errors, " left)");
  check_contains(workspace.run({"infersweep", "results", "--format", "csv"}).output,
                 ",contention_loss,completed,failed,");

  const auto rows = workspace.rows();
  REQUIRE(rows.size() == 3);
  for (const JsonField& row : rows) {
    CHECK(row["status"].string() == "ok");
    CHECK(row["weights"].string() == "real");
    CHECK(row["provenance"]["engine"]["precision"].string() == row["precision"].string());

    const fs::path folder = row["folder"].string();
    CHECK(folder.parent_path() == workspace.folder / "sweeps/first");
    check_contains(read_text(folder / "server.log"), "serving");
    const JsonField raw = JsonField::load(folder / "raw.json");
    CHECK(raw["completed"].int32(0, 99) == 10 * row["conc"].int32(1, 3));
    const double tokens =
        raw["total_input_tokens"].number(1, 1e6) + raw["total_output_tokens"].number(1, 1e6);
    CHECK(row["tput_per_gpu"].number(0, 1e9) == Approx(tokens / raw["duration"].number(0, 1e3)));
  }
}

TEST_CASE("flags narrow a sweep to one point and size its load") {
  const Workspace workspace;
  const Finished sweep = workspace.sweep(
      {{.concurrencies = "1, 2, 4"}, {.key = "other"}},
      {"--config-keys", "ti*", "--conc", "4", "--seq-lens", "40_10", "--num-prompts", "5",
       "--num-warmups", "0", "--repeat", "2", "--out", "elsewhere"});
  REQUIRE(sweep.code == 0);
  const auto rows = workspace.rows();
  REQUIRE(rows.size() == 2);
  CHECK(rows[1]["conc"].text() == "4");
  CHECK(rows[1]["repetition"].text() == "2");
  CHECK(
      JsonField::load(workspace.folder / "elsewhere/002_tiny_40_10_tp1_conc4/raw.json")["completed"]
          .text() == "5");
}

TEST_CASE("a failed job is stored with its cause and the sweep goes on") {
  const Workspace workspace;
  const fs::path truncated = workspace.folder.copy_fixture("tiny-qwen3");
  fs::resize_file(truncated / "model.safetensors", 50'000);
  const Finished sweep =
      workspace.sweep({{.key = "truncated", .model = truncated},
                       {.key = "absent", .model = "/no/such/model"},
                       {.key = "precision", .precision = "fp3"},
                       {.key = "engine", .framework = "x", .more = "image: x,"},
                       {.key = "long", .isl = 600},
                       {.key = "allowed", .more = "allow-long-context: true,", .isl = 600}});
  CHECK(sweep.code == 1);
  check_contains(sweep.output, "is truncated");

  const auto rows = workspace.rows();
  REQUIRE(rows.size() == 6);
  const std::vector<std::pair<std::string, std::string>> failures = {
      {"start-up", "model.safetensors is truncated"},
      {"model", "neither a folder nor a hub id"},
      {"config", "cannot run 'precision: fp3'"},
      {"config", "no recipe for the framework 'x'"},
      {"start-up", "past the model's trained context of 512"}};
  for (std::size_t index = 0; index < failures.size(); ++index) {
    CHECK(rows[index]["status"].string() == "failed");
    CHECK(rows[index]["phase"].string() == failures[index].first);
    check_contains(rows[index]["reason"].string(), failures[index].second);
    CHECK_FALSE(rows[index]["tput_per_gpu"].present());
  }
  check_contains(rows[0]["log_tail"].string(), "is truncated");
  CHECK(rows[5]["status"].string() == "ok");
}

TEST_CASE("synthetic results carry their label everywhere") {
  const Workspace workspace;
  const Finished sweep = workspace.sweep({{.more = "weights: synthetic,"}});
  REQUIRE(sweep.code == 0);
  check_contains(sweep.output, "(synthetic)");
  check_contains(sweep.errors, "(synthetic)");
  const JsonField row = workspace.rows().at(0);
  CHECK(row["weights"].string() == "synthetic");
  CHECK(row["provenance"]["engine"]["weights"].string() == "synthetic");
  check_contains(read_text(fs::path(row["folder"].string()) / "raw.json"), "synthetic");
  check_contains(workspace.run({"infersweep", "results", "--format", "csv"}).output, "synthetic");
}

TEST_CASE("awkward names reach the engine as text") {
  const Workspace workspace;
  const fs::path model = workspace.folder / "a $(touch b) \"模型\" ${server.port}";
  fs::copy(fixture("tiny-qwen3"), model);
  REQUIRE(workspace.sweep({{.key = "../up", .model = model}}, {"--name", "../a b"}).code == 0);
  CHECK(workspace.rows().at(0)["model"].string() == model.string());
  CHECK(fs::path(workspace.rows().at(0)["folder"].string()).parent_path().parent_path() ==
        workspace.folder / "sweeps");
}

TEST_CASE("a dry run and a wrong config leave nothing behind") {
  const Workspace workspace;
  const Finished dry = workspace.sweep({{}}, {"--dry-run"});
  CHECK(dry.code == 0);
  for (const char* part : {"image:", "infersweep-engine serve --model", "environment:"}) {
    check_contains(dry.output, part);
  }
  const Finished wrong = workspace.sweep({{}, {.key = "wrong", .isl = 0}});
  CHECK(wrong.code == 1);
  check_contains(wrong.errors, "sweep.yaml:5: 'isl' must be");
  CHECK(wrong.output.empty());
  CHECK_FALSE(fs::exists(workspace.folder / "infersweep.db"));
  CHECK_FALSE(fs::exists(workspace.folder / "sweeps"));
}

TEST_CASE("wrong usage exits with 2") {
  const Workspace workspace;
  for (const Arguments& flags : std::vector<Arguments>{{"--conc", "0"},
                                                       {"--conc", "many"},
                                                       {"--seq-lens", "2k"},
                                                       {"--name", ""},
                                                       {"--stall-timeout", "nan"},
                                                       {"--no-such-flag"}}) {
    INFO(flags.front());
    CHECK(workspace.sweep({{}}, flags).code == 2);
  }
  CHECK(workspace.run({"infersweep"}).code == 2);
  CHECK(workspace.run({"infersweep", "run", "--help"}).code == 0);
}

TEST_CASE("a concurrency past the limit on open files is refused before launch") {
  const Workspace workspace;
  Arguments argv = workspace.sweep_command({{.concurrencies = "1024"}});
  argv.front() = program_folder() / "infersweep";
  argv.insert(argv.begin(), {"sh", "-c", R"(ulimit -n 256 && exec "$@")", "sh"});
  CHECK(workspace.run(argv).code == 1);
  check_contains(workspace.rows().at(0)["reason"].string(), "the limit is 256");
  CHECK(workspace.rows().at(0)["phase"].string() == "config");
}

TEST_CASE("the configs that come with the project are valid together") {
  Arguments argv = {"infersweep", "validate"};
  for (const auto& entry : fs::directory_iterator(source_path("configs"))) {
    if (entry.path().extension() == ".yaml") {
      argv.push_back(entry.path());
    }
  }
  const Finished validate = run_to_end(argv);
  CHECK(validate.code == 0);
  CHECK(validate.errors.empty());
  check_contains(validate.output, "valid: ");
}

}  // namespace
}  // namespace infersweep::testing::cli_run_test
