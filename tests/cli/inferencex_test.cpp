// Against what InferenceX's own programs wrote, to the byte.

#include "support/catch.hpp"
#include "support/program.hpp"

namespace infersweep::testing::cli_inferencex_test {
namespace {

TEST_CASE("InferenceX's configs give its own matrices") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  const std::vector<JsonField> cases = JsonField::load(*data / "cases.json").items();
  REQUIRE_FALSE(cases.empty());
  for (const JsonField& each : cases) {
    Arguments argv = {"infersweep", "matrix"};
    for (const JsonField& argument : each["args"].items()) {
      argv.push_back(argument.string());
    }
    const Finished ours = run_to_end(argv, *data / each["dir"].string());
    const Finished theirs = run_to_end({"gzip", "-dc", *data / each["expected"].string()});
    INFO(each["name"].string() << ": " << ours.errors);
    CHECK(ours.code == 0);
    CHECK((ours.output == theirs.output));  // The brackets keep megabytes out of the report.
  }
}

TEST_CASE("InferenceX's raw results give its own aggregates") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  const fs::path results = *data / "results";
  const std::vector<JsonField> cases = JsonField::load(results / "cases.json").items();
  REQUIRE_FALSE(cases.empty());
  for (const JsonField& each : cases) {
    const JsonField variables = JsonField::load(results / each["env"].string());
    Environment environment;
    for (const std::string& name : variables.keys()) {
      environment[name] = variables[name].string();
    }
    const std::string file = environment.at("RESULT_FILENAME") + ".json";
    const TempFolder folder;
    folder.write(file, read_text(results / each["raw"].string()));
    const bool has_power = each["gpu_metrics"].present();
    if (has_power) {
      folder.write("gpu_metrics.csv", read_text(results / each["gpu_metrics"].string()));
    }

    const Finished ours = run_to_end({"infersweep", "process"}, folder.path(), environment);
    INFO(each["name"].string() << ": " << ours.errors);
    REQUIRE(ours.code == 0);
    const fs::path expected_file = results / each["expected"]["2026-08"].string();
    CHECK(read_text(folder / ("agg_" + file)) == read_text(expected_file));
    CHECK(ours.output == read_text(expected_file) + "\n");
    if (has_power) {
      CHECK(read_text(folder / ("power_validation_" + file)) ==
            read_text(expected_file.parent_path() / "power_validation.json"));
    }
  }
}

}  // namespace
}  // namespace infersweep::testing::cli_inferencex_test
