#include "json/json_files.hpp"
#include "workspace.hpp"

namespace infersweep::testing::cli_load_block_test {
namespace {

JsonField raw_of(const JsonField& row) {
  return JsonField::load(fs::path(row["folder"].string()) / "raw.json");
}

TEST_CASE("a load block shapes the load and the point's identity") {
  const Workspace workspace;
  workspace.folder.write("p.jsonl",
                         "{\"prompt\": \"Why?\"}\n{\"prompt\": \"" + std::string(900, '~') + "\"}");
  const Finished sweep = workspace.sweep(
      {{.key = "plain",
        .more = "load: {num-prompts: 3x, num-warmups: 1, goodput: ['ttft:60000']},"},
       {.key = "shaped",
        .more = "load: {backend: openai-chat, random-range-ratio: 1, random-prefix-len: 30, "
                "request-rate: 200, num-prompts: 5},"},
       {.key = "own",
        .more = "load: {dataset-name: custom, dataset-path: p.jsonl, num-prompts: 2},"}});
  INFO(sweep.errors);
  REQUIRE(sweep.code == 0);
  check_contains(sweep.output, "40/10 range_ratio=1.0 prefix_len=30 request_rate=200.0 route=chat");
  const auto rows = workspace.rows();
  CHECK(rows.at(0)["completed"].text() == "6");
  CHECK(rows.at(0)["request_goodput"].present());
  CHECK_FALSE(rows.at(0)["workload"].present());
  CHECK(raw_of(rows.at(0))["num_warmups"].text() == "1");
  CHECK(raw_of(rows.at(1))["input_lens"].text() == "[70,70,70,70,70]");
  CHECK(JsonRecords(fs::path(rows.at(1)["folder"].string()) / "requests.jsonl").size() == 5);
  CHECK(rows.at(2)["workload"]["dataset"].string() == "p.jsonl");
  check_contains(rows.at(2)["provenance"]["notes"].text(), "too long");
}

TEST_CASE("a flag of run goes before the load block and other workloads do not pair") {
  const Workspace workspace;
  const std::vector<Entry> entries = {{.more = "load: {num-prompts: 9},"}};
  REQUIRE(workspace.sweep(entries, {"--name", "a", "--num-prompts", "1x"}).code == 0);
  CHECK(workspace.rows().at(0)["completed"].text() == "2");
  REQUIRE(workspace.sweep(entries, {"--name", "b", "--random-range-ratio", "1"}).code == 0);
  const JsonField points =
      workspace.run({"infersweep", "compare", "a", "b", "--format", "json"}).json();
  CHECK(points.size() == 2);
}

TEST_CASE("a sweep stores its load's headers, except for credentials") {
  const Workspace workspace;
  const std::vector<Entry> entries = {
      {.more = "load: {header: ['Cookie: id=opensesame', x-pool=blue]},"}};
  const Finished planned = workspace.sweep(entries, {"--dry-run"});
  const Finished sweep = workspace.sweep(entries, {"--name", "a", "--out", "out"});
  REQUIRE(sweep.code == 0);
  std::string kept =
      planned.output + planned.errors + sweep.output + sweep.errors + workspace.rows().at(0).text();
  for (const fs::path& file : fs::recursive_directory_iterator(workspace.folder / "out")) {
    kept += is_file(file) ? read_text(file) : "";
  }
  check_contains(kept, "x-pool=blue");
  CHECK_FALSE(contains(kept, "opensesame"));
  const Finished again = workspace.run({"infersweep", "rerun", "a"});
  CHECK(again.code == 1);
  check_contains(again.errors, "Cookie held a secret");
}

TEST_CASE("mistakes in a load block are reported with their line") {
  const Workspace workspace;
  const auto errors_for = [&](const std::string& block) {
    const Finished sweep = workspace.sweep({{.more = "\n  load: {" + block + "},"}});
    CHECK(sweep.code == 1);
    check_contains(sweep.errors, "sweep.yaml:2: ");
    return sweep.errors;
  };
  check_contains(errors_for("num_prompts: 3"), "did you mean 'num-prompts'");
  check_contains(errors_for("num-prompts: lots"), "such as 4x");
  check_contains(errors_for("ignore-eos: maybe"), "true or false");
  check_contains(errors_for("request-rate: [1]"), "a list");
  check_contains(errors_for("max-concurrency: 512"), "follows from the entry's lengths and conc");
  check_contains(errors_for("dataset-name: sharegpt"), "'dataset-path' goes with");
  CHECK_FALSE(contains(errors_for("api-key: sk-0123"), "sk-0123"));
}

}  // namespace
}  // namespace infersweep::testing::cli_load_block_test
