#include <random>

#include "ledger.hpp"
#include "store/sqlite.hpp"

namespace infersweep::testing::results_ingest_test {
namespace {

constexpr const char* eval_row =
    R"({"model_prefix": "m", "model": "org/M", "hw": "H200", "framework": "vllm", "precision": "fp8",)"
    R"( "tp": 8, "ep": 1, "conc": 4, "task": "gsm8k", "em_strict": 0.95, "em_strict_se": 0.01,)"
    R"( "em_flexible": 0.96, "n_eff": 1319, "score": 0.95, "source": "a/results.json"})";

std::int64_t count_of_rows(const Ledger& ledger, const std::string& table,
                           const std::string& database = "infersweep.db") {
  const std::string sql = "SELECT count(*) FROM " + table;
  return *results::sqlite::Database(ledger.folder / database, false).query_integer(sql.c_str());
}

TEST_CASE("a workflow's artifacts are stored once however often and in whatever form they come") {
  const Ledger ledger;
  const TempFolder& folder = ledger.folder;
  folder.write("artifacts/bmk_a/agg_a.json", row(4, 100));
  folder.write("artifacts/bmk_a/a.json", R"({"total_token_throughput": 800})");
  folder.write("artifacts/bmk_b/agg_b.json", row(4, 101));
  folder.write(
      "artifacts/results_bmk/agg_bmk.json",
      array_of({row(4, 100, {{"pp", "1"}, {"power_valid", "0"}, {"median_intvty", "50.0"}}),
                row(4, 101)}));
  folder.write("artifacts/eval_results_all/agg_eval_all.json", array_of({eval_row}));
  folder.write(
      "artifacts/eval_a/meta_env.json",
      R"({"infmax_model_prefix": "m", "hw": "h200", "framework": "vllm", "precision": "fp8", "tp": 8, "conc": 4})");
  for (const auto& [time, score] : {std::pair("01", "0.1"), std::pair("02", "0.95")}) {
    folder.write(
        fmt::format("artifacts/eval_a/results_{}.json", time),
        fmt::format(
            R"({{"lm_eval_version": "0.4", "n-samples": {{"gsm8k": {{"effective": 1319}}}},)"
            R"( "results": {{"gsm8k": {{"exact_match,strict-match": {}, "exact_match,flexible-extract": 0.96}}}}}})",
            score));
  }
  folder.write(
      "artifacts/run-stats/run_stats.json",
      R"({"h200-dgxc": {"n_success": 3, "total": 4}, "b200": {"n_success": 0, "total": 0}})");
  folder.write(
      "artifacts/changelog-metadata/changelog_metadata.json",
      R"({"base_ref": "a", "head_ref": "b", "entries": [{"config-keys": ["k"], "description": ["Newer image"]},)"
      R"( {"config-keys": ["k"], "description": "Second"}]})");
  ledger.output({"collect", "artifacts", "all"});

  const Finished first = ledger.call({"ingest", "artifacts", "--name", "run"});
  check_contains(first.errors, "added 2 samples, 1 eval and 4 other records");
  const std::string before = ledger.output({"results", "--format", "json"});
  check_contains(
      ledger.call({"ingest", "agg_all.json", "artifacts/eval_a", "artifacts", "--name", "run"})
          .errors,
      "added 0 samples, 0 evals and 0 other records");
  CHECK(ledger.output({"results", "--format", "json"}) == before);

  const std::string report = ledger.output({"report", "--format", "markdown"});
  for (const char* part : {"100.5 (100.0 to 101.0)", "| gsm8k | 0.9500", "| h200 | 3 | 4 | 75.0% |",
                           "Newer image", "Second"}) {
    check_contains(report, part);
  }
  ledger.output({"ingest", "infersweep.db", "--db", "copy.db"});
  CHECK(ledger.output({"report", "--format", "markdown", "--db", "copy.db"}) == report);

  ledger.output({"ingest", "artifacts"});
  ledger.output({"ingest", "artifacts"});
  CHECK(count_of_rows(ledger, "runs") == 2);
}

TEST_CASE("records that only look alike are all kept and the richer form of one wins") {
  const Ledger ledger;
  const auto eval_with = [](const std::string& member) {
    return replace_all(eval_row, R"("ep": 1)", member);
  };
  const auto failure = [](const char* reason) {
    return row(1, 1, {{"tput_per_gpu", ""}, {"error", reason}});
  };
  ledger.ingest("run",
                {eval_with(R"("isl": 1024)"), eval_with(R"("isl": 8192)"), failure(R"("a")"),
                 failure(R"("b")"), row(2, 5),
                 row(2, 5, {{"power_valid", "1"}, {"joules_per_total_token", "7"}}), row(2, 5)});
  CHECK(count_of_rows(ledger, "evals") == 2);
  CHECK(listed(ledger.json({"results"}), {"reason", "joules_per_total_token"}) ==
        "a null;b null; 7;");
}

TEST_CASE("the last good attempt counts in whatever order they come") {
  const auto attempt = [](int number, double throughput, const char* status) {
    return row(4, throughput,
               {{"job_id", "77"}, {"attempt", std::to_string(number)}, {"status", status}});
  };
  Rows rows = {attempt(1, 10, R"("ok")"), attempt(2, 20, R"("ok")"), attempt(3, 30, R"("failed")"),
               row(4, 40, {{"job_id", "78"}}), row(8, 50, {{"job_id", "77"}})};
  std::mt19937 random(27);
  for (int trial = 0; trial < 6; ++trial) {
    const Ledger ledger;
    for (int pass = 0; pass < 2; ++pass) {
      std::ranges::shuffle(rows, random);
      ledger.ingest("run", {rows.begin(), rows.begin() + 2});
      ledger.ingest("run", {rows.begin() + 2, rows.end()});
    }
    ledger.output({"ingest", "infersweep.db", "--db", "copy.db"});
    for (const char* database : {"infersweep.db", "copy.db"}) {
      CHECK(count_of_rows(ledger, "attempts", database) == 5);
      CHECK(count_of_rows(ledger, "samples", database) == 3);
      CHECK(count_of_rows(ledger, "samples WHERE tput_per_gpu IN (20, 40, 50)", database) == 3);
    }
  }
}

TEST_CASE("a bad file is named with its cause and changes nothing") {
  const Ledger ledger;
  ledger.folder.write("good.json", row(1, 1));
  const std::string good = row(2, 1);
  const std::map<std::string, std::string> causes = {
      {"", "bad.json:1: the file is empty"},
      {"<html>", "bad.json:1: expected a JSON object, not '<'"},
      {"PK\x03\x04", "unpack it first"},
      {"[" + good + ",\n" + good.substr(0, 50), "bad.json:2: the JSON breaks off"},
      {"[" + good + "\n", "bad.json:2: the JSON breaks off"},
      {row(2, 1, {{"image", "\"a\tb\""}}), "an unescaped control character"},
      {"[" + good + good + "]", "expected ',' or ']'"},
      {row(2, 1, {{"tp", "1 2"}}), "not a valid JSON object"},
      {array_of({good, row(2, 1, {{"hw", ""}})}), "bad.json:3: 'hw' is missing"},
      {array_of({good, R"({"other": 1})"}), "bad.json:3: this object is no result"},
      {row(0, 1), "'conc' must be a whole number from 1, not 0"},
      {row(2, -1), "'tput_per_gpu' must be a number that is not negative"},
      {row(2, 1, {{"tput_per_gpu", "NaN"}}), "'tput_per_gpu' is missing"},
      {row(2, 1, {{"p99_ttft", R"("slow")"}}), "'p99_ttft' must be a number"},
      {row(2, 1, {{"disagg", R"("maybe")"}}), "'disagg' must be true or false"},
      {row(2, 1, {{"x", std::string(99, '[') + std::string(99, ']')}}), "nests more than"},
      {replace_all(eval_row, "0.95", "95"), "'score' must be a number from 0 to 1"},
      {R"({"h200": {"n_success": 5, "total": 4}})", "'total' must be a whole number from 5"},
      {R"({"total_token_throughput": 5})", "`infersweep process` first"},
      {std::string("SQLite format 3\0 and no more", 28), "bad.json: file is not a database"}};
  for (const auto& [text, cause] : causes) {
    ledger.folder.write("bad.json", text);
    const Finished refused = ledger.call({"ingest", "good.json", "bad.json", "--name", "run"});
    CHECK(refused.code == 1);
    check_contains(refused.errors, cause);
    CHECK_FALSE(fs::exists(ledger.folder / "infersweep.db"));
  }

  ledger.folder.write("folder/agg_bad.json", R"({"other": 1})");
  ledger.folder.write("folder/half.json", array_of({good, row(0, 1)}));
  const Finished rest = ledger.call(
      {"ingest", "folder", "absent.json", "good.json", "--name", "run", "--keep-going"});
  CHECK(rest.code == 1);
  for (const char* name : {"agg_bad.json", "half.json", "absent.json"}) {
    check_contains(rest.errors, name);
  }
  CHECK(listed(ledger.json({"results"}), {"conc"}) == "1;");
}

TEST_CASE("a file works as people save it") {
  const Ledger ledger;
  const std::string text =
      array_of({row(1, 1, {{"std_intvty", "Infinity"}, {"image", R"("a \" NaN}")"}})});
  std::string utf16 = "\xFF\xFE";
  for (const char letter : text) {
    utf16.append({letter, '\0'});
  }
  for (const std::string& saved :
       {text, "\xEF\xBB\xBF" + replace_all(text, "\n", "\r\n"), utf16, text + text}) {
    ledger.output({"ingest", ledger.folder.write("a b.JSON", saved), "--name", "run"});
  }
  CHECK(listed(ledger.json({"results"}), {"image", "std_intvty"}) == "a \" NaN} null;");
}

TEST_CASE("a run keeps its commit") {
  const Ledger ledger;
  ledger.ingest("run", {row(1, 1)}, {"--commit", "abcd", "--date", "2026-04-24T20:00:00+02:00"});
  ledger.folder.write("more.json", row(2, 1));
  check_contains(ledger.call({"ingest", "more.json", "--name", "run", "--commit", "ef01"}).errors,
                 "the run 'run' is of the commit abcd, not ef01");
  CHECK(count_of_rows(ledger, "samples") == 1);
  CHECK(count_of_rows(ledger, "runs WHERE started_at = '2026-04-24T18:00:00Z'") == 1);
}

TEST_CASE("a sweep's folder and its database import as the same run") {
  const Ledger ledger;
  const std::vector<Entry> entries = {{.concurrencies = "1, 2"},
                                      {.key = "refused", .precision = "fp6"}};
  ledger.sweep(entries,
               {"--name", "first", "--repeat", "2", "--branch", "main", "--commit", "abcd"});
  const std::string original = ledger.output({"results", "--format", "json"});
  CHECK(listed(ledger.json({"results"}), {"conc", "repetition"}) == "1 1;2 1;2 1;1 2;2 2;2 2;");

  for (const char* source : {"sweeps", "infersweep.db", "sweeps/first"}) {
    ledger.output({"ingest", source, "--db", "copy.db"});
    CHECK(ledger.output({"results", "--format", "json", "--db", "copy.db"}) == original);
  }
  CHECK(count_of_rows(ledger, "requests", "copy.db") == 60);
  CHECK(count_of_rows(ledger, "runs WHERE branch = 'main' AND commit_id = 'abcd'", "copy.db") == 1);
  CHECK(ledger.json({"compare", "first", "first"}).at(0)["head"]["valid_samples"].text() == "2");

  for (const char* source :
       {"sweeps/first/001_tiny_40_10_tp1_conc1", "sweeps", "infersweep.db", "sweeps"}) {
    ledger.output({"ingest", source, "--db", "dated.db", "--date", "2020-01-01"});
  }
  CHECK(count_of_rows(ledger, "attempts", "dated.db") == 6);

  fs::remove_all(ledger.folder / "sweeps/first/001_tiny_40_10_tp1_conc1");
  fs::remove_all(ledger.folder / "sweeps/first/004_tiny_40_10_tp1_conc1");
  ledger.output({"ingest", "sweeps", "--db", "part.db", "--name", "shards"});
  check_contains(ledger.output({"report", "--db", "part.db", "--format", "markdown"}),
                 "**Incomplete:** there is no result for 1 planned point");
  check_contains(ledger.output({"compare", "shards", "shards", "--db", "part.db"}),
                 "is incomplete");

  results::sqlite::Database(ledger.folder / "copy.db", false)
      .execute("UPDATE runs SET started_at = '2020'");
  ledger.output({"ingest", "copy.db"});
  ledger.output({"ingest", "copy.db"});
  CHECK(count_of_rows(ledger, "runs WHERE name IN ('first', 'first-2')") == 2);
  CHECK(count_of_rows(ledger, "samples") == 12);
}

TEST_CASE("InferenceX's own aggregates come back with every field") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  const Ledger ledger;
  int files = 0;
  for (const auto& entry : fs::recursive_directory_iterator(*data / "results")) {
    if (entry.path().filename().string().starts_with("agg-")) {
      const std::string name = std::to_string(++files);
      ledger.output({"ingest", entry.path(), "--name", name});
      const JsonField stored = ledger.json({"results", "--name", name}).at(0);
      const JsonField original = JsonField::load(entry.path());
      for (const std::string& key : original.keys()) {
        CHECK(stored[key].text() == original[key].text());
      }
    }
  }
  CHECK(files == 11);
}

}  // namespace
}  // namespace infersweep::testing::results_ingest_test
