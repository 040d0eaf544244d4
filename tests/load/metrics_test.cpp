#include <nlohmann/json.hpp>

#include "core/statistics.hpp"
#include "inferencex/result_row.hpp"
#include "load/raw_result.hpp"
#include "load/workload.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing::load_metrics_test {
namespace {

/// Ten tokens in, five out.
load::Record timed(double sent, double ttft, float gap) {
  return {.request = {10, 5},
          .sent = sent,
          .first_token = sent + ttft,
          .last_token = sent + ttft + 4 * gap,
          .ended = sent + ttft + 4 * gap,
          .gaps = std::vector<float>(4, gap),
          .input_tokens = 10,
          .output_tokens = 5,
          .counted_by_server = true};
}

load::Measurement measurement_of(std::vector<load::Record> records) {
  const int count = static_cast<int>(records.size());
  return {.records = std::move(records),
          .planned_requests = count,
          .streams = 2,
          .peak_in_flight = 2,
          .seconds = 10};
}

Json raw_of(const load::Measurement& measurement, const LoadOptions& options = {}) {
  return Json::parse(load::raw_result({.measurement = measurement}, options));
}

/// Each stream sends its next request when its last has ended. Each takes a second.
load::Measurement closed_loop(int streams, int waves) {
  std::vector<load::Record> records;
  for (int wave = 0; wave < waves; ++wave) {
    for (int stream = 0; stream < streams; ++stream) {
      records.push_back(timed(wave + 0.001 * stream, 0.5, 0.125F));
    }
  }
  load::Measurement measurement = measurement_of(records);
  measurement.seconds = records.back().ended;
  return measurement;
}

TEST_CASE("lengths are those that NumPy draws") {
  for (const JsonField& sample : expected("lengths")["cases"].items()) {
    std::vector<int> inputs;
    std::vector<int> outputs;
    for (const load::Request& request :
         load::draw_requests({.input_length = sample["isl"].int32(1, 9999),
                              .output_length = sample["osl"].int32(1, 9999),
                              .range_ratio = 0.8,
                              .requests = 40})) {
      inputs.push_back(request.input_tokens);
      outputs.push_back(request.output_tokens);
    }
    CHECK(inputs == sample["inputs"].integers(0, 9999));
    CHECK(outputs == sample["outputs"].integers(0, 9999));
  }
  CHECK(load::draw_requests(
            {.input_length = 1, .output_length = 1, .range_ratio = 0.8, .requests = 1})[0]
            .input_tokens == 1);
}

TEST_CASE("metrics follow their definitions and leave failed requests out") {
  load::Record failed = timed(0, 9, 9);
  failed.error = "gone";
  const Json raw =
      raw_of(measurement_of({timed(0, 1, 0.25F), timed(1, 2, 0.5F), timed(5, 4, 0.125F), failed}),
             {.goodput = {{"ttft", 2000}, {"tpot", 250}}});
  const std::map<std::string, double> wanted = {{"completed", 3},
                                                {"failed", 1},
                                                {"request_goodput:", 0.1},
                                                {"median_intvty", 4},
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

Json aggregate_row(const Job& job, const Json& raw) {
  results::Sample sample = results::sample_for(job);
  sample.metrics = results::metrics_of_raw(job, raw);
  return Json::parse(results::row_of(sample));
}

TEST_CASE("an output that came in one piece has no time per token") {
  load::Record record = timed(0, 1, 0);
  record.gaps.clear();
  const Json row = aggregate_row({}, raw_of(measurement_of({record})));
  CHECK(row.contains("median_ttft"));
  CHECK_FALSE(row.contains("median_tpot"));
  CHECK_FALSE(row.contains("median_intvty"));
}

TEST_CASE("several tokens in an event give one gap and several token latencies") {
  load::Record record = timed(0, 1, 0.04F);
  record.output_tokens = record.request.output_tokens = 20;
  Json raw = raw_of(measurement_of({record}));
  CHECK(raw["median_itl_ms"].get<double>() == Approx(40));
  CHECK(raw["median_token_latency_ms"].get<double>() == Approx(10));
  CHECK(raw["peak_output_throughput"] == 20);
  CHECK(raw["output_throughput"] == 2);

  record.event_sizes = {1, 1, 1, 1, 16};
  raw = raw_of(measurement_of({record}));
  CHECK(raw["median_token_latency_ms"].get<double>() == Approx(2.5));
}

TEST_CASE("under a request rate the clock starts at the schedule") {
  // Ten arrivals a second queue for one place that takes half a second.
  std::vector<load::Record> records;
  for (int index = 0; index < 8; ++index) {
    records.push_back(timed(0.5 * index, 0.25, 0.0625F));
    records.back().request.scheduled = 0.1 * index;
  }
  const Json raw = raw_of(measurement_of(records), {.rate = 10, .percentiles = {100}});
  CHECK(raw["p100_e2el_ms"].get<double>() == Approx(3300));
  CHECK(raw["p100_e2el_from_send_ms"].get<double>() == Approx(500));
  CHECK(raw["p100_send_lag_ms"].get<double>() == Approx(2800));
}

TEST_CASE("a straggler lowers whole-run throughput and leaves the steady state") {
  load::Measurement measurement = closed_loop(4, 10);
  const Json even = raw_of(measurement);
  CHECK(even["steady_state_output_throughput"].get<double>() == Approx(20).epsilon(0.02));
  CHECK(even["steady_state_total_token_throughput"].get<double>() == Approx(60).epsilon(0.02));

  measurement.records.back() = timed(measurement.records.back().sent, 5.5, 0.125F);
  measurement.seconds += 5;
  const Json late = raw_of(measurement);
  CHECK(late["output_throughput"].get<double>() == Approx(200.0 / 15).epsilon(0.01));
  CHECK(late["steady_state_output_throughput"] == even["steady_state_output_throughput"]);
  CHECK_FALSE(raw_of(closed_loop(4, 1)).contains("steady_state_output_throughput"));
}

TEST_CASE("each way of missing the workload is a fault of its own") {
  load::Measurement measurement = measurement_of(std::vector<load::Record>(40, timed(0, 1, 1)));
  const auto faults = [&] { return load::judge(measurement, {.ignore_eos = true}).reasons(); };
  measurement.records[0].error = "first cause";
  measurement.records[1].error = "second cause";
  measurement.client.busy_share = 0.9;
  CHECK(faults().empty());
  CHECK(load::judge(measurement, {}).notes.size() == 1);
  measurement.records[2].error = "third cause";
  CHECK(faults() == "3 of 40 requests failed; the first: first cause");
  measurement.records[3].output_tokens = 1;
  check_contains(faults(), "181 output tokens came where 185 were requested");
  measurement.records[3].input_tokens = 20;
  check_contains(faults(), "counted 380 prompt tokens where 370 were sent");
  measurement.records[4].cached_tokens = 9;
  check_contains(faults(), "9 of 380 prompt tokens were cached");
  const LoadOptions replay{.ignore_eos = true, .scenario = {.kind = Scenario::Kind::agentic}};
  CHECK_FALSE(contains(load::judge(measurement, replay).reasons(), "cached"));
  measurement.peak_in_flight = 1;
  check_contains(faults(), "at most 1 of 2 requests were in flight");
  measurement.client.busy_share = 0.95;
  check_contains(faults(), "95% busy");
  CHECK(load::judge(measurement, {}).faults.size() == 6);
}

TEST_CASE("arrivals have the rate and the burstiness that were asked for") {
  const double burstiness = GENERATE(0.25, 1.0, 4.0);
  std::vector<load::Request> requests(40'000);
  load::schedule_arrivals(requests, 50, burstiness, 7);
  std::vector<double> gaps;
  for (std::size_t index = 1; index < requests.size(); ++index) {
    gaps.push_back(*requests[index].scheduled - *requests[index - 1].scheduled);
  }
  CHECK(mean(gaps) == Approx(0.02).epsilon(0.03));
  CHECK(population_deviation(gaps) == Approx(0.02 / std::sqrt(burstiness)).epsilon(0.05));
}

TEST_CASE("a raw result of InferenceX gives its aggregate row") {
  const auto data = reference_data();
  if (!data) {
    return;
  }
  const fs::path folder = *data / "results/single-node-real-1k1k-conc4";
  const Json raw = Json::parse(read_text(folder / "raw.json"));
  const Json theirs = Json::parse(read_text(folder / "agg-2026-08.json"));
  const Job job{.setup = {.image = theirs["image"],
                          .model = theirs["model"],
                          .model_prefix = theirs["infmax_model_prefix"],
                          .precision = theirs["precision"],
                          .framework = theirs["framework"],
                          .runner = theirs["hw"]},
                .topology = {.tp = 8, .spec_decoding = "mtp"},
                .scenario = {{1024, 1024}},
                .concurrency = 4};
  CHECK(to_text(aggregate_row(job, raw), 1) == to_text(theirs, 1));

  const Json ours = raw_of(measurement_of({timed(0, 1, 1)}));
  auto place = ours.begin();
  for (const auto& entry : raw.items()) {
    INFO(entry.key());
    while (place != ours.end() && place.key() != entry.key()) {
      ++place;
    }
    REQUIRE(place != ours.end());
  }
}

}  // namespace
}  // namespace infersweep::testing::load_metrics_test
