#include "workspace.hpp"

namespace infersweep::testing::cli_results_test {
namespace {

TEST_CASE("two runs are listed and compared") {
  const Workspace workspace;
  REQUIRE(workspace.sweep({{.concurrencies = "1, 2"}}, {"--name", "base"}).code == 0);
  REQUIRE(
      workspace.sweep({{.concurrencies = "2, 4"}}, {"--name", "head", "--num-prompts", "7"}).code ==
      0);

  const auto rows = workspace.rows();
  REQUIRE(rows.size() == 4);
  const JsonField points =
      workspace.run({"infersweep", "compare", "base", "head", "--format", "json"}).json();
  REQUIRE(points.size() == 3);
  CHECK(points.at(0)["conc"].text() == "2");
  CHECK(points.at(0)["metrics"]["median_ttft"]["delta"].number(-1e3, 1e3) ==
        rows[2]["median_ttft"].number(0, 1e3) - rows[1]["median_ttft"].number(0, 1e3));
  CHECK(points.at(1)["verdict"].string() == "new");
  CHECK(points.at(2)["verdict"].string() == "missing");
  check_contains(workspace.run({"infersweep", "compare", "base", "head"}).output,
                 "load.num_prompts differs: 20 -> 7");

  const std::string csv =
      workspace.run({"infersweep", "results", "--name", "head", "--format", "csv"}).output;
  const auto lines = split(trim(csv), '\n');
  REQUIRE(lines.size() == 3);
  CHECK(lines[0].starts_with("hw,conc,image,model,"));
  CHECK(lines[2].starts_with("cpu,4,,"));
  CHECK(split(lines[2], ',').size() == split(lines[0], ',').size());

  const Finished unknown = workspace.run({"infersweep", "compare", "base", "haed"});
  CHECK(unknown.code == 1);
  check_contains(unknown.errors, "no run named 'haed'; its runs, newest first: head, base");
}

TEST_CASE("a second run overwrites nothing of the first") {
  const Workspace workspace;
  REQUIRE(workspace.sweep({{}}, {"--name", "a", "--out", "out"}).code == 0);
  const Finished same_name = workspace.sweep({{}}, {"--name", "a"});
  CHECK(same_name.code == 1);
  check_contains(same_name.errors, "already has a run named 'a'");

  REQUIRE(workspace.sweep({{}}, {"--out", "out"}).code == 0);
  REQUIRE(workspace.sweep({{}}, {"--out", "out"}).code == 0);
  const auto rows = workspace.rows();
  REQUIRE(rows.size() == 3);
  for (const JsonField& row : rows) {
    CHECK(JsonField::load(fs::path(row["folder"].string()) / "result.json").at(0).text() ==
          row.text());
  }
}

}  // namespace
}  // namespace infersweep::testing::cli_results_test
