#include "base/json.hpp"
#include "results/compare_output.hpp"
#include "samples.hpp"
#include "support/catch.hpp"

namespace infersweep::testing {
namespace {

using namespace results;
using Samples = std::vector<Sample>;

Sample with_status(Sample sample, Status status) {
  sample.status = status;
  sample.reason = "the cause";
  return sample;
}

Sample with_key(Sample sample, const std::string& key) {
  sample.config_key = key;
  return sample;
}

JsonField compared(const Samples& base, const Samples& head) {
  return JsonField::parse(comparison_as_json(compare(base, head)), "the comparison");
}

std::string verdicts(const JsonField& points) {
  std::string text;
  for (const JsonField& point : points.items()) {
    text += point["conc"].text() + " " + point["verdict"].string() + ";";
  }
  return text;
}

TEST_CASE("each point gets its delta and its verdict") {
  const Samples base = {sample_at(1, 200), sample_at(2, 1), sample_at(4, 1),
                        with_status(sample_at(8, 1), Status::failed)};
  const Samples head = {sample_at(1, 150), with_status(sample_at(2, 9), Status::invalid),
                        sample_at(8, 1), sample_at(16, 1)};
  const JsonField points = compared(base, head);
  CHECK(verdicts(points) == "1 inconclusive;2 failed;8 new;16 new;4 missing;");
  CHECK(points.at(0)["metrics"]["tput_per_gpu"].text() ==
        R"({"base":200.0,"delta":-50.0,"delta_percent":-25.0,"head":150.0})");
  CHECK_FALSE(points.at(1)["metrics"]["tput_per_gpu"]["delta"].present());

  for (const auto& render : {comparison_as_table, comparison_as_markdown}) {
    check_contains(render(compare(base, head)), "150.0 (-25.0%)");
    check_contains(render(compare(base, head)), "conc2: in the head run, the cause");
  }
}

TEST_CASE("repeats count by the median of the valid ones") {
  const JsonField point =
      compared({sample_at(1, 10)}, {sample_at(1, 11), sample_at(1, 90), sample_at(1, 12),
                                    with_status(sample_at(1, 999), Status::invalid)})
          .at(0);
  CHECK(point["metrics"]["tput_per_gpu"]["head"].text() == "12.0");
  CHECK(point["head"]["other_samples"].text() == "1");
}

TEST_CASE("synthetic weights never pair with real ones") {
  CHECK(verdicts(compared({sample_at(1, 1)}, {sample_at(1, 1, "synthetic")})) ==
        "1 new;1 missing;");
}

TEST_CASE("a renamed config pairs but two configs of one point are not pooled") {
  CHECK(verdicts(compared({sample_at(1, 1)}, {with_key(sample_at(1, 1), "b")})) ==
        "1 inconclusive;");
  CHECK(verdicts(compared({sample_at(1, 1)}, {sample_at(1, 1), with_key(sample_at(1, 1), "b")})) ==
        "1 inconclusive;1 new;");
}

}  // namespace
}  // namespace infersweep::testing
