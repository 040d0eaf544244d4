#include "eval/scoring.hpp"

#include "eval/gsm8k_data.hpp"
#include "eval/python_random.hpp"
#include "eval/thresholds.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing::eval_scoring_test {
namespace {

TEST_CASE("replies are marked as lm-eval marks them") {
  for (const JsonField& sample : expected("gsm8k-marks")["cases"].items()) {
    INFO(sample.text());
    for (const auto& [name, mark_of] :
         {std::pair("strict", &eval::mark_strictly), std::pair("flexible", &eval::mark_flexibly)}) {
      const eval::Mark mark = mark_of(sample["reply"].string(), sample["solution"].string());
      CHECK(mark.extracted == sample[name].at(0).string());
      CHECK(mark.correct == sample[name].at(1).boolean());
    }
  }
}

TEST_CASE("examples are drawn as lm-eval draws them") {
  for (const JsonField& draws : expected("gsm8k-marks")["draws"].items()) {
    eval::PythonRandom random(1234);
    for (const JsonField& sample : draws["samples"].items()) {
      const auto drawn = random.sample(draws["population"].int32(1, 9999), sample.size());
      CHECK(std::vector<int>(drawn.begin(), drawn.end()) == sample.integers(0, 9999));
    }
  }
}

TEST_CASE("every solution of GSM8K earns its own marks") {
  const auto reference = reference_data();
  if (!reference) {
    return;
  }
  const eval::Gsm8kData data = eval::load_gsm8k(*reference / "../gsm8k", {});
  CHECK(data.test.size() == 1319);
  CHECK_FALSE(data.examples.empty());
  for (const eval::Problem& problem : data.test) {
    REQUIRE(eval::mark_strictly(problem.solution, problem.solution).correct);
    REQUIRE(eval::mark_flexibly(problem.solution, problem.solution).correct);
  }
}

TEST_CASE("a threshold is the model's or else the task's") {
  const TempFolder folder;
  const fs::path nested =
      folder.write("t.yaml", "default: {gsm8k: 0.5}\nmodels: {a: {gsm8k: 0.7}}");
  CHECK(eval::find_threshold(nested, "a", "gsm8k") == 0.7);
  CHECK(eval::find_threshold(nested, "b", "gsm8k") == 0.5);
  check_contains(error_of([&] { eval::find_threshold(nested, "a", "other"); }),
                 "no score for the task other");
  CHECK(eval::find_threshold(folder.write("t.json", R"({"gsm8k": 0.25})"), "a", "gsm8k") == 0.25);
  CHECK(eval::find_threshold("", "qwen3.5", "gsm8k") == 0.94);
  check_contains(error_of([&] {
                   eval::find_threshold(folder.write("p.yaml", "default:\n  gsm8k: 90"), "",
                                        "gsm8k");
                 }),
                 "p.yaml:2: 'gsm8k' must be a score from 0 to 1");
}

}  // namespace
}  // namespace infersweep::testing::eval_scoring_test
