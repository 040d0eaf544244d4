#include <nlohmann/json.hpp>

#include "load/raw_result.hpp"
#include "load/validity.hpp"
#include "results/aggregate.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing {
namespace {

/// Ten tokens in, five out.
load::Record timed(double sent, double ttft, float gap) {
  return {.request = {10, 5},
          .sent = sent,
          .first_token = sent + ttft,
          .last_token = sent + ttft + 4 * gap,
          .gaps = std::vector<float>(4, gap),
          .input_tokens = 10,
          .output_tokens = 5,
          .counted_by_server = true};
}

load::Measurement measurement_of(std::vector<load::Record> records) {
  const int count = static_cast<int>(records.size());
  return {
      .records = std::move(records), .planned_requests = count, .concurrency = 2, .seconds = 10};
}

TEST_CASE("lengths are those that NumPy draws") {
  for (const JsonField& sample : expected("lengths")["cases"].items()) {
    std::vector<int> inputs;
    std::vector<int> outputs;
    for (const load::Request& request :
         load::draw_requests({.input_length = sample["isl"].int32(1, 9999),
                              .output_length = sample["osl"].int32(1, 9999),
                              .requests = 40})) {
      inputs.push_back(request.input_tokens);
      outputs.push_back(request.output_tokens);
    }
    CHECK(inputs == sample["inputs"].integers(0, 9999));
    CHECK(outputs == sample["outputs"].integers(0, 9999));
  }
  CHECK(
      load::draw_requests({.input_length = 1, .output_length = 1, .requests = 1})[0].input_tokens ==
      1);
}

TEST_CASE("metrics follow their definitions and leave failed requests out") {
  load::Record failed = timed(0, 9, 9);
  failed.error = "gone";
  const Json raw = load::raw_result(
      measurement_of({timed(0, 1, 0.25F), timed(1, 2, 0.5F), timed(5, 4, 0.125F), failed}), "b",
      "m");
  const std::map<std::string, double> wanted = {{"completed", 3},
                                                {"failed", 1},
                                                {"total_input_tokens", 30},
                                                {"request_throughput", 0.3},
                                                {"output_throughput", 1.5},
                                                {"total_token_throughput", 4.5},
                                                {"mean_ttft_ms", 7000.0 / 3},
                                                {"median_ttft_ms", 2000},
                                                {"std_ttft_ms", 1247.219129},
                                                {"p90_ttft_ms", 3600},
                                                {"p99.9_ttft_ms", 3996},
                                                {"median_tpot_ms", 250},
                                                {"p99_itl_ms", 500},
                                                {"median_e2el_ms", 4000}};
  for (const auto& [key, value] : wanted) {
    INFO(key);
    CHECK(raw.at(key).get<double>() == Approx(value));
  }
}

TEST_CASE("an output that came in one piece has no time per token") {
  load::Record record = timed(0, 1, 0);
  record.gaps.clear();
  const Json row = results::aggregate_row({}, load::raw_result(measurement_of({record}), "b", "m"));
  CHECK(row.contains("median_ttft"));
  CHECK_FALSE(row.contains("median_tpot"));
  CHECK_FALSE(row.contains("median_intvty"));
}

TEST_CASE("a measurement that misses its workload has faults") {
  load::Measurement measurement = measurement_of(std::vector<load::Record>(40, timed(0, 1, 1)));
  const auto faults = [&] { return join(load::find_faults(measurement), "; "); };
  measurement.records[0].error = "first cause";
  measurement.records[1].error = "second cause";
  CHECK(faults().empty());
  measurement.records[2].error = "third cause";
  CHECK(faults() == "3 of 40 requests failed; the first: first cause");
  measurement.records[3].output_tokens = 1;
  check_contains(faults(), "181 output tokens came where 185 were requested");
  measurement.records[3].input_tokens = 20;
  check_contains(faults(), "counted 380 prompt tokens where 370 were sent");
  measurement.client_cpu_seconds = 9.5;
  check_contains(faults(), "95% busy");
}

TEST_CASE("a raw result of InferenceX gives its aggregate row") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  const fs::path folder = *data / "results/single-node-real-1k1k-conc4";
  const Json raw = Json::parse(read_text(folder / "raw.json"));
  const Json theirs = Json::parse(read_text(folder / "agg-2026-08.json"));
  const matrix::Job job{.setup = {.image = theirs["image"],
                                  .model = theirs["model"],
                                  .model_prefix = theirs["infmax_model_prefix"],
                                  .precision = theirs["precision"],
                                  .framework = theirs["framework"],
                                  .runner = theirs["hw"]},
                        .topology = {.tp = 8, .spec_decoding = "mtp"},
                        .lengths = {1024, 1024},
                        .concurrency = 4};
  CHECK(to_text(results::aggregate_row(job, raw), 1) == to_text(theirs, 1));

  const Json ours = load::raw_result(measurement_of({timed(0, 1, 1)}), "b", "m");
  for (const auto& entry : raw.items()) {
    INFO(entry.key());
    CHECK(ours.contains(entry.key()));
  }
}

}  // namespace
}  // namespace infersweep::testing
