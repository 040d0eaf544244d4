#include "platform/clock.hpp"
#include "support/catch.hpp"
#include "support/program.hpp"

namespace infersweep::testing::cli_process_test {
namespace {

constexpr int start = 1'800'000'000;

const std::string raw_result = R"({"model_id": "org/é", "max_concurrency": 4, "duration": 10.0,
  "benchmark_start_time_unix": 1800000000.5, "benchmark_end_time_unix": 1800000010.5,
  "completed": 8, "total_input_tokens": 900, "total_output_tokens": 300,
  "output_throughput": 30, "total_token_throughput": 120,
  "p90_ttft_ms": 2000, "mean_tpot_ms": 20, "std_tpot_ms": 0})";

using Stamp = std::function<std::string(int)>;

std::string epoch(int second) {
  return std::to_string(start + second);
}

/// GPU 0 draws 100 W, and GPU 1 rises by 10 W a second. Over the window that is 1,000 J and 2,550
/// J.
std::string power_log(const Stamp& stamp = epoch) {
  std::string text = "timestamp, index, power.limit [W], power.draw [W]\n";
  for (int second = -1; second <= 12; ++second) {
    text += fmt::format("{0}, 0, 700, 100.00 W\n{0}, 1, 700, {1} W\n", stamp(second),
                        200 + 10 * second);
  }
  return text;
}

struct Job {
  TempFolder folder;
  Environment variables = {{"RUNNER_TYPE", "b200"},
                           {"FRAMEWORK", "vllm"},
                           {"PRECISION", "fp8"},
                           {"SPEC_DECODING", "none"},
                           {"RESULT_FILENAME", "r"},
                           {"ISL", "1024"},
                           {"OSL", "1024"},
                           {"DISAGG", "false"},
                           {"MODEL_PREFIX", "m"},
                           {"IMAGE", "i"},
                           {"TP", "2"},
                           {"EP_SIZE", "1"},
                           {"DP_ATTENTION", "false"},
                           {"PP_SIZE", ""},
                           {"ROUTER_METADATA", ""},
                           {"TZ", "CET-1"}};

  explicit Job(const std::string& log = power_log()) {
    folder.write("r.json", raw_result);
    folder.write("gpu_metrics.csv", log);
  }

  [[nodiscard]] Finished process() const {
    return run_to_end({"infersweep", "process"}, folder.path(), variables);
  }

  [[nodiscard]] JsonField file(const std::string& name) const {
    return JsonField::load(folder / name);
  }
};

TEST_CASE("process writes an aggregate with rates, latencies and energy") {
  const Job job;
  const Finished finished = job.process();
  REQUIRE(finished.code == 0);
  CHECK(finished.output == read_text(job.folder / "agg_r.json") + "\n");
  check_contains(finished.output, R"("model": "org/\u00e9")");
  CHECK(finished.output.ends_with(R"(
  "dp_attention": "false",
  "tput_per_gpu": 60.0,
  "output_tput_per_gpu": 15.0,
  "input_tput_per_gpu": 45.0,
  "p90_ttft": 2.0,
  "mean_tpot": 0.02,
  "mean_intvty": 50.0,
  "std_tpot": 0.0,
  "power_metric_schema_version": 2,
  "power_valid": 1,
  "avg_power_w": 177.5,
  "avg_total_gpu_power_w": 355.0,
  "total_gpu_energy_j": 3550.0,
  "joules_per_successful_query": 443.75,
  "joules_per_input_token": 3.944444,
  "joules_per_output_token": 11.833333,
  "joules_per_total_token": 2.958333
}
)"));
}

TEST_CASE("a power log as monitors write it gives the clean result") {
  const auto written = [](int offset, const char* pattern) {
    return power_log([=](int second) { return format_utc(start + second + offset, pattern); });
  };
  const std::string clean = power_log();
  for (const std::string& log : {
           written(3600, "%Y/%m/%d %H:%M:%S.000"),
           written(3600, "%Y-%m-%dT%H:%M:%S"),
           written(0, "%Y-%m-%dT%H:%M:%S.0Z"),
           written(-19800, "%Y-%m-%d %H:%M:%S-05:30"),
           power_log([](int second) { return epoch(second) + "000"; }),
           "\xEF\xBB\xBF" + replace_all(clean, "\n", "\r\n\r\n"),
           "'CTRL' + 'C' to stop watching output:\n" + replace_all(clean, "700", R"("[1, 2]")"),
           replace_all(clean, ", ", ";"),
           clean + clean,
           clean + epoch(4) + ", 0, 700, 90 W\n" + epoch(4) + ", 0, 700, 110 W\n",
           clean + epoch(99) + ", 7, 700, [N/A]\n",
           clean + "18000",
       }) {
    INFO(log);
    CHECK(Job(log).process().json()["total_gpu_energy_j"].text() == "3550.0");
  }
}

TEST_CASE("power that cannot be trusted is left out, with its reason") {
  const std::string clean = power_log();
  const std::vector<std::pair<std::string, std::string>> logs = {
      {"", "telemetry_file_empty"},
      {replace_all(clean, "power.draw", "draw"), "power_column_missing"},
      {replace_all(clean, "index", "n"), "gpu_identity_column_missing"},
      {replace_all(clean, "250 W", "[N/A]"), "invalid_power_sample"},
      {replace_all(clean, "250 W", "-250 W"), "invalid_power_sample"},
      {replace_all(clean, "250 W", "\"250,5 W\""), "invalid_power_sample"},
      {replace_all(clean, epoch(5), "soon"), "invalid_timestamp_sample"},
      {replace_all(clean, ", 1,", ", 0,"), "expected_gpu_count_mismatch"},
      {power_log([](int second) { return epoch(second + 2); }), "benchmark_window_not_bracketed"},
      {power_log([](int second) { return epoch(second / 4 * 4); }), "sampling_gap_exceeded"},
      {power_log([](int second) { return epoch(second + 3600); }), "no_usable_power_samples"},
  };
  for (const auto& [log, reason] : logs) {
    const Job job(log);
    const Finished finished = job.process();
    INFO(reason);
    CHECK(finished.code == 0);
    CHECK(finished.output.ends_with("\"power_valid\": 0\n}\n"));
    CHECK(job.file("power_validation_r.json")["reasons"].text() == "[\"" + reason + "\"]");
  }

  Job required;
  required.variables["REQUIRE_POWER"] = "Yes";
  CHECK(required.process().code == 0);
  edit_file(required.folder / "r.json", "10.0", "10.6");
  const Finished failed = required.process();
  CHECK(failed.code == 1);
  check_contains(failed.errors, "benchmark_duration_mismatch");
  CHECK(required.file("agg_r.json")["power_valid"].text() == "0");
}

TEST_CASE("process names every wrong variable or the wrong field, and writes nothing") {
  Job job;
  const Environment sound = job.variables;
  job.variables["ISL"] = job.variables["IMAGE"] = "";
  job.variables["TP"] = "0";
  job.variables["DISAGG"] = "true";
  const Finished finished = job.process();
  CHECK(finished.code == 1);
  for (const char* part :
       {"not set: IMAGE, ISL", "TP must be a whole number from 1", "DISAGG=true needs"}) {
    check_contains(finished.errors, part);
  }
  job.variables = sound;
  edit_file(job.folder / "r.json", "2000", "\"slow\"");
  check_contains(job.process().errors, "r.json: p90_ttft_ms");
  CHECK_FALSE(is_file(job.folder / "agg_r.json"));
}

TEST_CASE("process keeps the count of failed requests, if there were any") {
  const Job job;
  CHECK_FALSE(job.process().json()["failed"].present());
  job.folder.write("r.json", R"({"num_prompts": 10, )" + raw_result.substr(1));
  const JsonField aggregate = job.process().json();
  CHECK(aggregate["completed"].text() + " " + aggregate["failed"].text() == "8 2");
}

TEST_CASE("process keeps the label of weights that are not real") {
  const std::string weights = GENERATE("synthetic", "mock");
  const Job job;
  edit_file(job.folder / "r.json", "{", R"({"weights": ")" + weights + R"(", )");
  CHECK(job.process().json()["weights"].string() == weights);
}

TEST_CASE("process takes a multi-node job's GPUs from its files' names, and reports one without") {
  Job job;
  job.variables["IS_MULTINODE"] = "true";
  job.variables["RESULT_FILENAME"] = "m";
  for (const std::string role : {"PREFILL_", "DECODE_"}) {
    job.variables.insert({{role + "NUM_WORKERS", "1"},
                          {role + "TP", "2"},
                          {role + "EP", "1"},
                          {role + "DP_ATTN", "false"}});
  }
  for (const char* name : {"m_c4_gpus_8_ctx_2_gen_6.json", "m_c4_gpus_3.json", "m_c4.json"}) {
    job.folder.write(name, raw_result);
  }
  const Finished finished = job.process();
  CHECK(finished.code == 1);
  check_contains(finished.errors, "m_c4.json: its name must end in _gpus_N");
  const auto figures = [&](const char* name) {
    const JsonField row = job.file(name);
    return join({row["tput_per_gpu"].text(), row["output_tput_per_gpu"].text(),
                 row["input_tput_per_gpu"].text(), row["decode_tp"].text()},
                " ");
  };
  CHECK(figures("agg_m_c4_gpus_8_ctx_2_gen_6.json") == "15.0 5.0 45.0 2");
  CHECK(figures("agg_m_c4_gpus_3.json") == "40.0 10.0 30.0 0");
}

TEST_CASE("collect gathers files in order, and a bad one leaves the last output whole") {
  const TempFolder folder;
  const auto collect = [&](const char* where) {
    return run_to_end({"infersweep", "collect", where, "all"}, folder.path());
  };
  CHECK(collect(".").code == 0);
  CHECK(read_text(folder / "agg_all.json") == "[]");

  folder.write("b.json", "\xEF\xBB\xBF{\"z\": 1.0, \"a\": 1e-07}\r\n");
  folder.write("a/deep/c.json", "[]");
  folder.write("a/notes.txt", "no JSON");
  const std::string gathered = "[\n  [],\n  {\n    \"z\": 1.0,\n    \"a\": 1e-07\n  }\n]";
  CHECK(collect(".").code == 0);
  CHECK(read_text(folder / "agg_all.json") == gathered);

  folder.write("a/cut.json", "{\"z\": ");
  const Finished refused = collect(".");
  CHECK(refused.code == 1);
  check_contains(refused.errors, "a/cut.json is not valid JSON");
  check_contains(collect("absent").errors, "cannot list absent");
  CHECK(read_text(folder / "agg_all.json") == gathered);
}

}  // namespace
}  // namespace infersweep::testing::cli_process_test
