// InferenceX's agentic aggregate, from AIPerf's files and from our own measurement.

#include <nlohmann/json.hpp>

#include "inferencex/cache_capacity.hpp"
#include "inferencex/identity.hpp"
#include "inferencex/result_row.hpp"
#include "ledger.hpp"
#include "outcome/outcome.hpp"
#include "samples/facts.hpp"
#include "support/skip.hpp"

namespace infersweep::testing::results_aggregate_test {
namespace {

Finished process_in(const fs::path& folder, const Environment& variables) {
  return run_to_end({"infersweep", "process"}, folder, variables);
}

/// InferenceX ignores SGLang's metrics behind Dynamo, which these figures come from.
void mend_dynamo_sglang(Json& expected) {
  expected.merge_patch(from_text(R"({"kv_cache_pool_tokens": 900000, "server_metrics": {
    "adapter": "dynamo-sglang",
    "cache": {"gpu_cache_hit_rate": 0.66667, "cpu_cache_hit_rate": 0.13333,
              "external_cache_hit_rate": 0.13333, "overall_cache_hit_rate": 0.8,
              "cached_tokens_by_source": {"device": 1000000, "host": 200000}},
    "kv_cache": {"gpu_usage_pct": 0.8, "gpu_total_tokens": 900000, "cpu_usage_pct": 0.25,
                 "cpu_used_tokens": 2000000, "cpu_total_tokens": 8000000},
    "tokens": {"prompt_by_source": {"gpu_cache_hit": 1000000, "cpu_or_external_cache_hit": 200000,
               "computed": 300000, "raw": {"device": 1000000, "host": 200000}}}}})"));
}

TEST_CASE("process writes the agentic aggregates that InferenceX does, less its faults") {
  const std::optional<fs::path> reference = reference_data();
  if (!reference) {
    return;
  }
  const fs::path cases = reference->parent_path() / "data/agentic/aggregate";
  if (!is_folder(cases)) {
    skip(Missing::reference_data, cases.string() + " does not exist");
    return;
  }
  for (const JsonField& one : JsonField::load(cases / "cases.json").items()) {
    const std::string name = one["dir"].string();
    INFO(name);
    const Ledger ledger;
    Environment variables = {{"RESULT_DIR", cases / name}};
    for (const std::string& key : one["env"].keys()) {
      variables[key] = one["env"][key].string();
    }
    const bool passes = one["error_gate_passes"].boolean();
    CHECK(process_in(ledger.folder.path(), variables).code == (passes ? 0 : 1));
    const std::string ours = read_text(ledger.folder / "expected.json");
    if (!one["expected"].present()) {
      check_contains(ours, "no known engine");
      continue;
    }
    const fs::path theirs = cases / one["expected"].string();
    if (name == "dynamo-sglang-aggregated") {
      Json expected = from_text(read_text(theirs));
      mend_dynamo_sglang(expected);
      CHECK(to_text(from_text(ours), 1) == to_text(expected, 1));
    } else {
      CHECK(trim(ours) == trim(read_text(theirs)));
    }
    ledger.output({"ingest", theirs});
    CHECK(listed(ledger.json({"results"}), {"status"}) == (passes ? "ok;" : "invalid;"));
  }
}

/// A request of 1,000 prompt tokens whose reply takes a second to begin and then 10 ms a token.
std::string record(int start, int output, const char* phase = "profiling") {
  const std::int64_t start_ns = (1'800'000'000L + start) * 1'000'000'000;
  const std::int64_t milliseconds = 1000 + 10 * (output - 1);
  return to_text({{"metadata",
                   {{"request_start_ns", start_ns},
                    {"request_end_ns", start_ns + milliseconds * 1'000'000},
                    {"benchmark_phase", phase}}},
                  {"metrics",
                   {{"time_to_first_token", {{"value", 1000}}},
                    {"request_latency", {{"value", milliseconds}}},
                    {"inter_token_latency", {{"value", 10}}},
                    {"input_sequence_length", {{"value", 1000}}},
                    {"output_sequence_length", {{"value", output}}}}}}) +
         "\n";
}

struct AiperfJob {
  TempFolder folder;
  Environment variables = {{"RUNNER_TYPE", "b200"},
                           {"FRAMEWORK", "dynamo-trt"},
                           {"PRECISION", "fp8"},
                           {"SPEC_DECODING", "none"},
                           {"RESULT_FILENAME", "r"},
                           {"IS_AGENTIC", "1"},
                           {"DISAGG", "false"},
                           {"MODEL", "org/M"},
                           {"MODEL_PREFIX", "m"},
                           {"IMAGE", "i"},
                           {"CONC", "2"},
                           {"TP", "2"},
                           {"EP_SIZE", "1"},
                           {"DP_ATTENTION", "false"},
                           {"KV_OFFLOADING", "none"}};

  Finished process(const std::string& records) const {
    folder.write("results/aiperf_artifacts/run/profile_export.jsonl", records);
    return process_in(folder.path(), variables);
  }
};

const std::string two_requests = record(0, 1, "warmup") + record(10, 101) + record(12, 101);

TEST_CASE("an aggregate counts only measured successes, over all the GPUs that worked") {
  AiperfJob job;
  job.folder.write("results/aiperf_artifacts/run/server_metrics_export.json", R"({"metrics": {
    "dynamo_frontend_input_sequence_tokens": {"series": [{"stats": {"sum": 2000}}]},
    "dynamo_frontend_cached_tokens": {"series": [{"stats": {"sum": 500}}]}}})");
  const JsonField aggregate = job.process(two_requests).json();
  CHECK(aggregate["num_requests_total"].text() == "3");
  const JsonField metrics = aggregate["request_metrics"];
  CHECK(metrics["throughput"]["per_gpu"]["total_tput_tps"].text() == "275.25");
  CHECK(metrics["latency"]["e2e_norm_intvty"]["p90"].text() == "50.5");
  CHECK(metrics["qps"]["mean"].text() == "0.5");
  CHECK(aggregate["server_metrics"]["cache"]["overall_cache_hit_rate"].text() == "0.25");

  job.variables.insert({{"IS_MULTINODE", "true"},
                        {"PREFILL_NUM_WORKERS", "1"},
                        {"PREFILL_TP", "1"},
                        {"PREFILL_EP", "1"},
                        {"PREFILL_DP_ATTN", "false"},
                        {"DECODE_NUM_WORKERS", "1"},
                        {"DECODE_TP", "1"},
                        {"DECODE_EP", "1"},
                        {"DECODE_DP_ATTN", "false"},
                        {"PREFILL_GPUS", "4"},
                        {"DECODE_GPUS", "6"}});
  const JsonField larger = job.process(two_requests).json();
  CHECK(larger["request_metrics"]["throughput"]["per_gpu"]["output_tput_tps"].text() == "5.05");
}

TEST_CASE("process fails a replay with too many errors, and names what is wrong in bad input") {
  AiperfJob job;
  check_contains(process_in(job.folder.path(), job.variables).errors, "there is no results/aiperf");
  const Finished failing =
      job.process(two_requests + R"({"error": {"message": "Timeout: no reply"}})");
  CHECK(failing.code == 1);
  check_contains(failing.errors, "1 of 3 requests failed");
  check_contains(read_text(job.folder / "r.json"), R"("Timeout": 1)");
  check_contains(job.process("").errors, "no request was completed");

  const std::string errors =
      job.process(two_requests + R"({"metrics": {"request_latency": "x"}})").errors;
  check_contains(errors, "profile_export.jsonl:4");
  check_contains(errors, "request_latency");
  job.variables["KV_OFFLOADING"] = "dram";
  check_contains(job.process(two_requests).errors, "KV_OFFLOAD_BACKEND");
}

TEST_CASE("a single-node aggregate has the energy of its measured requests") {
  const AiperfJob job;
  std::string log = "timestamp, index, power.draw [W]\n";
  for (int second = 9; second <= 15; ++second) {
    log += fmt::format("{0}, 0, 100 W\n{0}, 1, 100 W\n", 1'800'000'000 + second);
  }
  job.folder.write("results/gpu_metrics.csv", log);
  const JsonField aggregate = job.process(two_requests).json();
  CHECK(aggregate["power_valid"].text() == "1");
  CHECK(aggregate["joules_per_output_token"].number(0, 10) == Approx(800.0 / 202));
}

TEST_CASE("a cache's capacity is read from the log of either engine") {
  const TempFolder folder;
  const auto capacity = [&](const char* log) {
    return results::cache_capacity_in({folder.write("server.log", log), folder / "absent.log"});
  };
  CHECK(capacity("(EngineCore_DP0 pid=1) GPU KV cache size: 1,000 tokens\n"
                 "(EngineCore_DP0 pid=1) GPU KV cache size: 1,000 tokens\n"
                 "(EngineCore_DP1 pid=2) GPU KV cache size: 200 tokens\n") == 1200);
  CHECK(capacity("moe_dp_size=1, dp_size=4\n[12:00 DP0 TP0 EP0] max_total_num_tokens=50, x=1") ==
        200);
  CHECK_FALSE(capacity("max_total_num_tokens=None"));
}

/// Two measured requests, a failure and a warm-up, and the pages of a prefill and a decode worker.
sweep::Outcome replayed_outcome() {
  sweep::Outcome outcome{.status = results::Status::ok};
  load::MeasuredLoad& measured = outcome.load.emplace();
  measured.measurement = {.start_unix = 1.8e9, .seconds = 10};
  for (const double sent : {1.0, 3.0}) {
    measured.measurement.records.push_back({.request = {1000, 100},
                                            .sent = sent,
                                            .first_token = sent + 1,
                                            .last_token = sent + 2,
                                            .ended = sent + 2,
                                            .gaps = std::vector(100, 0.01F),
                                            .input_tokens = 1000,
                                            .output_tokens = 101});
  }
  measured.measurement.records.push_back({.status = 503, .error = "busy"});
  measured.replay = {
      .dataset = R"({"path": "traces"})", .warm_ups = {load::Record()}, .ideal_hit_rate = 0.9};
  for (const auto& [process, cached] : {std::pair("prefill-0", 600), {"decode-0", 2000}}) {
    sweep::SeriesLog& log = outcome.telemetry[process].all_series;
    log.add_page(
        "# HELP x\ninfersweep_prompt_tokens_total 50\ninfersweep_kv_cache_usage_ratio 0.75\n");
    log.add_page(
        fmt::format("infersweep_prompt_tokens_total 2050\ninfersweep_kv_cache_usage_ratio 0.25\n"
                    "infersweep_cached_device_tokens_total{{tp_rank=\"0\",m=\"a}}\\\"\"}} {0}\n"
                    "infersweep_cached_device_tokens_total{{tp_rank=\"1\",m=\"a}}\\\"\"}} {0}\n"
                    "infersweep_cached_host_tokens_total NaN\nrubbish{{\n",
                    cached));
  }
  return outcome;
}

TEST_CASE("a measured replay is stored as an aggregate, which is the same point when it is read") {
  const Workers one{.count = 1};
  const Job job{
      .setup = {.model = "m", .precision = "bf16", .framework = "builtin", .runner = "cpu"},
      .topology = {.spec_decoding = "mtp", .kv_offload = KvOffload{"native", "", 0.5}},
      .scenario = {.kind = Scenario::Kind::agentic},
      .roles = Roles{one, one, 1, 1},
      .disaggregated = true};
  sweep::Outcome outcome = replayed_outcome();
  results::Sample sample = sweep::sample_of(job, outcome);
  CHECK(sample.metrics["tput_per_gpu"] == 275.25);
  CHECK(sample.metrics["output_tput_per_gpu"] == 25.25);
  CHECK(sample.metrics["p90_e2e_norm_intvty"] == 50.5);
  CHECK(sample.metrics["theoretical_cache_hit_rate"] == 0.9);
  CHECK(sample.metrics["cache_hit_rate"] == 0.3);  // The decode worker's hits are hand-overs.

  const Ledger ledger;
  sample.folder = ledger.folder / "job";
  make_folder(sample.folder);
  sweep::write_result_file(sample, "");
  const JsonField aggregate = JsonField::load(ledger.folder / "job/aggregate.json");
  CHECK(aggregate["num_requests_total"].text() == "4");
  CHECK(aggregate["allocated_cpu_dram_gb"].text() == "0.5");
  CHECK(aggregate["request_accounting"]["error_categories"].text() == R"({"503":1})");
  CHECK(aggregate["request_metrics"]["tokens"]["output_expected"]["mean"].text() == "100");
  CHECK(aggregate["server_metrics"]["tokens"]["prompt_total"].text() == "4000");
  CHECK(aggregate["server_metrics"]["kv_cache"]["gpu_usage_pct"].text() == "0.75");
  CHECK(results::key_of(results::read_point(aggregate.text())) == results::key_of(sample.point));
  ledger.output({"ingest", "job"});
  CHECK(listed(ledger.json({"results"}), {"acceptance", "cache_hit_rate"}) == "real 0.3;");

  // A faster server is sent more requests, and its sample must still be a repeat.
  outcome.load->measurement.planned_requests += 1;
  CHECK(results::facts_of(sweep::sample_of(job, outcome)) == results::facts_of(sample));

  outcome.load->replay->hit_rate = 0.5;
  CHECK(sweep::sample_of(job, outcome).metrics["cache_hit_rate"] == 0.5);
}

}  // namespace
}  // namespace infersweep::testing::results_aggregate_test
