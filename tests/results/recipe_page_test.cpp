#include "ledger.hpp"
#include "support/engine_server.hpp"

namespace infersweep::testing::results_recipe_page_test {
namespace {

constexpr const char* tuned_recipe = R"(processes:
  server:
    command: ["${bin}/infersweep-engine", serve]
    flags: {--model: "${model-path}", --served-model-name: "${model}", --port: "${server.port}", --threads: 1}
    environment: {LITERAL: "$${conc}", STORE_PASSWORD: password-of-the-recipe}
service: {process: server, health-path: /health, describe-path: /version}
)";

/// A sweep with a recipe and a model of its own.
struct TunedSweep : Ledger {
  TunedSweep() {
    folder.write("recipes/tuned.yaml", tuned_recipe);
    const Entry entry{.model = folder.copy_fixture("tiny-qwen3"),
                      .framework = "tuned",
                      .more = "image: none, load: {num-prompts: 3, seed: 5},",
                      .concurrencies = "1, 2"};
    const Finished sweep = run_to_end(
        sweep_command({entry}, {"--recipe-dir", "recipes", "--name", "tuned", "--repeat", "2"}),
        folder.path(), {{"OMP_NUM_THREADS", "3"}, {"VLLM_API_KEY", "key-of-the-shell"}});
    INFO(sweep.errors);
    REQUIRE(sweep.code == 0);
  }
};

JsonField raw_result_of(const JsonField& sample) {
  return JsonField::load(fs::path(sample["folder"].string()) / "raw.json");
}

TEST_CASE("a recipe page has the pins and a load command that sends the same load") {
  const TunedSweep ledger;
  const std::string page = ledger.output({"recipe", "--conc", "2"});
  for (const char* part :
       {"| Engine version | 0.", "| Image digest | none", "| Driver | none",
        "| OMP\\_NUM\\_THREADS | 3 |", "LITERAL='${conc}' STORE_PASSWORD='<secret>' ",
        "--threads 1\n", "| 40/10 | tp1 | 2 |"}) {
    check_contains(page, part);
  }
  CHECK_FALSE(contains(page, "concurrency 1"));
  check_contains(ledger.call({"recipe", "--conc", "7"}).errors, "the filters leave no point");

  const JsonField sample = ledger.rows().at(1);
  const std::string model = sample["model"].string();
  const EngineServer server(model);
  Arguments load;
  for (const JsonField& word : sample["provenance"]["load_command"].items()) {
    load.push_back(word.string().starts_with("http://") ? server.url() : word.string());
  }
  load.insert(load.end(), {"--served-model-name", "m", "--format", "json"});
  const JsonField repeated = ledger.run(load).json();
  for (const char* key :
       {"input_lens", "output_lens", "prompt_seed", "num_warmups", "max_concurrency"}) {
    CHECK(repeated[key].text() == raw_result_of(sample)[key].text());
  }
}

TEST_CASE("a rerun needs only the database and says what differs") {
  const TunedSweep ledger;
  const JsonField original = ledger.rows().at(1);
  const std::string seed = raw_result_of(original)["prompt_seed"].text();
  for (const char* name : {"recipes", "sweeps", "sweep.yaml"}) {
    fs::remove_all(ledger.folder / name);
  }
  const Arguments command = {"rerun", "--point", original["point"].string(), "--name", "again"};
  fs::rename(original["model"].string(), ledger.folder / "moved");
  check_contains(ledger.call(command).errors, "--model-path names another");

  Arguments moved = command;
  moved.insert(moved.end(), {"--model-path", "moved"});
  const Finished rerun = ledger.call(moved);
  INFO(rerun.errors);
  REQUIRE(rerun.code == 0);
  check_contains(rerun.errors, "environment.OMP_NUM_THREADS differs: 3 -> ");
  check_contains(rerun.errors, "STORE_PASSWORD held a secret");
  check_contains(rerun.output, "Against the stored samples");

  const JsonField again = ledger.json({"results", "--name", "again"});
  CHECK(listed(again, {"conc", "repetition"}) == "2 1;2 2;");
  CHECK(again.at(0)["point"].string() == original["point"].string());
  CHECK(again.at(0)["provenance"]["engine"]["threads"].text() == "1");
  CHECK(again.at(0)["provenance"]["processes"].at(0)["environment"]["LITERAL"].string() ==
        "${conc}");
  CHECK(raw_result_of(again.at(0))["prompt_seed"].text() == seed);

  ledger.ingest("imported", {row(1, 1, disaggregated(1, 1))});
  check_contains(ledger.call({"rerun", "imported"}).errors,
                 "does not say how its workers were launched");
}

TEST_CASE("no secret reaches the database or a page") {
  const TunedSweep ledger;
  ledger.folder.write("recipes/leaky.yaml", R"(processes:
  server:
    command: [sh, -c, 'echo "login $SITE_TOKEN with $2"; exit 3', sh, --api-key, key-of-a-flag]
service: {process: server, health-path: /health}
)");
  run_to_end(ledger.sweep_command({{.framework = "leaky", .more = "image: none,"}},
                                  {"--recipe-dir", "recipes", "--name", "leaky"}),
             ledger.folder.path(), {{"SITE_TOKEN", "token-of-the-shell"}});
  check_contains(ledger.rows().back()["reason"].string(), "login <secret> with <secret>");
  check_contains(ledger.call({"rerun", "leaky"}).errors, "use --current-recipe");
  ledger.ingest("imported", {row(1, 1,
                                 {{"hf_token", R"("token-of-a-row")"},
                                  {"image", R"("https://me:password-of-a-url@host/i")"}})});
  ledger.output({"report"});
  for (const fs::path& file : {ledger.folder / "infersweep.db", ledger.folder / "report.html",
                               fs::path(ledger.rows().at(4)["folder"].string()) / "result.json"}) {
    const std::string bytes = read_text(file);
    for (const char* secret : {"key-of-", "token-of-", "password-of-"}) {
      INFO(file << " " << secret);
      CHECK_FALSE(contains(bytes, secret));
    }
  }
}

TEST_CASE("a report and a recipe show the reason of a valid point beside it") {
  const Ledger ledger;
  ledger.ingest("plain", {row(1, 100)});
  CHECK_FALSE(contains(ledger.output({"report", "--format", "markdown"}), "Remark"));

  ledger.ingest("remarked", {row(1, 1, {{"status", R"("failed")"}, {"reason", R"("it crashed")"}}),
                             row(1, 100, {{"status", R"("ok")"}, {"reason", R"("no TPOT")"}})});
  for (const Arguments& command :
       {Arguments{"report", "--format", "markdown"}, Arguments{"recipe"}}) {
    check_contains(ledger.output(command), " | no TPOT |");
  }
}

TEST_CASE("names and logs stay text in a report and a recipe") {
  const Ledger ledger;
  const std::string hostile = R"("=cmd|</script><b>/*SCRIPT*/")";
  ledger.ingest(
      "'; DROP TABLE runs; --",
      {row(1, 100, {{"hw", hostile}, {"image", hostile}}),
       row(2, 1, {{"status", R"("failed")"}, {"reason", hostile}, {"log_tail", hostile}})});
  CHECK_FALSE(contains(ledger.output({"report", "-o", "-"}), "</script><b>"));
  CHECK_FALSE(contains(ledger.output({"recipe"}), "<b>"));
  ledger.output({"report", "-o", "out/report.md"});
  check_contains(read_text(ledger.folder / "out/report.md"),
                 R"(| failed |  | =cmd\|\</script\>\<b\>)");
  ledger.output({"report", "-o", "report.csv"});
  const std::string csv = read_text(ledger.folder / "report.csv");
  CHECK(split(trim(csv), '\n').size() == 3);
  check_contains(csv, ",failed,'=cmd");
  CHECK_FALSE(contains(csv, ",=cmd"));
  check_contains(ledger.call({"report", "-o", "infersweep.db"}).errors, "is the database");
}

}  // namespace
}  // namespace infersweep::testing::results_recipe_page_test
