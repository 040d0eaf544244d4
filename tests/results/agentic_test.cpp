// Agentic points in the database, in comparisons and in reports.

#include "ledger.hpp"

namespace infersweep::testing::results_agentic_test {
namespace {

/// InferenceX's aggregate of a replay, cut down to what is read of it.
std::string aggregate(int concurrency, double throughput, double speed, Members members = {}) {
  members.insert(
      {{"isl", ""},
       {"osl", ""},
       {"tput_per_gpu", ""},
       {"median_ttft", ""},
       {"median_intvty", ""},
       {"scenario_type", R"("agentic-coding")"},
       {"spec_decoding", R"("mtp")"},
       {"request_accounting",
        R"({"records_profiled": 90, "records_dropped_total": 30, "records_warmup_dropped": 20})"},
       {"server_metrics", R"({"cache": {"overall_cache_hit_rate": 0.75}})"},
       {"request_metrics", fmt::format(R"({{"cache": {{"theoretical_cache_hit_rate": 0.9}},
         "latency": {{"ttft": {{"p50": 2}}, "intvty": {{"p50": 50}}, "e2e_norm_intvty": {{"p90": {}}}}},
         "throughput": {{"per_gpu": {{"total_tput_tps": {}, "output_tput_tps": 8}}}}}})",
                                       speed, throughput)}});
  return row(concurrency, 0, members);
}

Rows aggregates(double throughput, const Members& members = {}) {
  Rows rows;
  for (const double factor : {0.99, 0.995, 1.0, 1.005, 1.01}) {
    rows.push_back(aggregate(4, throughput * factor, 30, members));
  }
  return rows;
}

TEST_CASE("agentic aggregates are imported once, judged by their errors and exported whole") {
  const Ledger ledger;
  const Members failing = {
      {"request_accounting", R"({"records_profiled": 89, "records_dropped_total": 11})"}};
  const Members empty = {{"request_accounting", R"({"records_profiled": 0})"},
                         {"request_metrics", "{}"}};
  ledger.ingest("a", {aggregate(1, 100, 30, disaggregated(1, 3)), aggregate(2, 100, 30, failing),
                      aggregate(3, 0, 0, empty)});
  const JsonField rows = ledger.json({"results"});
  CHECK(listed(rows, {"conc", "status", "acceptance"}) ==
        "1 ok forced;2 invalid forced;3 invalid forced;");
  CHECK(rows.at(0)["output_tput_per_working_gpu"].number(0, 100) == 8);
  CHECK(rows.at(0)["cache_hit_rate"].number(0, 1) == 0.75);
  CHECK(rows.at(0)["request_metrics"]["latency"]["ttft"]["p50"].text() == "2");
  const std::string table = ledger.output({"results"});
  for (const char* part : {"agentic synthetic_acceptance=table", "Cache hits %", "75.0", "90.0"}) {
    check_contains(table, part);
  }
  const fs::path exported = ledger.folder.write("out.json", rows.text());
  check_contains(ledger.call({"ingest", exported}).errors, "added 0 samples");
  ledger.output({"ingest", exported, "--db", "copy.db"});
  CHECK(ledger.output({"results", "--db", "copy.db"}) == table);

  for (const auto& [members, problem] :
       {std::pair(Members{{"request_metrics", R"({"latency": {"ttft": {"p50": "2"}}})"}},
                  "'request_metrics.latency.ttft.p50' must be a number"),
        {{{"request_metrics", "{}"}}, "total_tput_tps"},
        {{{"kv_offloading", R"("dram")"}}, "kv_offload_backend"}}) {
    const fs::path bad = ledger.folder.write("bad.json", aggregate(1, 1, 1, members));
    check_contains(ledger.call({"ingest", bad}).errors, problem);
  }
}

TEST_CASE("agentic points are gated, and pair only with the same acceptance and offloading") {
  const Ledger ledger;
  ledger.ingest("base", aggregates(100));
  ledger.ingest(
      "slower",
      aggregates(80, {{"server_metrics", R"({"cache": {"frontend_cache_hit_rate": 0.5}})"}}));
  CHECK(ledger.verdicts("base", "slower") == "4 regressed;");
  const Finished gate = ledger.call({"compare", "base", "slower", "--fail-on-regression"});
  CHECK(gate.code == 1);
  check_contains(gate.output, "Cache hit rate moved from 0.75 to 0.5");
  const JsonField metrics = ledger.json({"compare", "base", "slower"}).at(0)["metrics"];
  CHECK(metrics["cache_hit_rate"]["head"].number(0, 1) == 0.5);
  CHECK(metrics["p90_e2e_norm_intvty"]["base"].number(0, 100) == 30);

  ledger.ingest("real", aggregates(80, {{"acceptance", R"("real")"}}));
  ledger.ingest("dram", aggregates(80, {{"kv_offloading", R"("dram")"},
                                        {"kv_offload_backend", R"({"name": "hicache"})"}}));
  ledger.ingest("traces", aggregates(80, {{"dataset", R"({"hf_dataset_name": "org/own"})"}}));
  // This model's usual corpus is the one without the longest requests.
  ledger.ingest(
      "longer",
      aggregates(80,
                 {{"dataset", R"({"hf_dataset_name": "semianalysisai/cc-traces-weka-062126"})"}}));
  for (const char* run : {"real", "dram", "traces", "longer"}) {
    check_contains(ledger.verdicts("base", run), "4 new;");
  }
}

TEST_CASE("an agentic frontier goes by p90 end-to-end interactivity, in reports and recipes") {
  const Ledger ledger;
  const Members offloading = {{"kv_offloading", R"("dram")"},
                              {"allocated_cpu_dram_gb", "1200"},
                              {"kv_offload_backend", R"({"name": "lmcache", "version": "0.4"})"}};
  ledger.ingest("a",
                {aggregate(1, 100, 40), aggregate(2, 150, 10), aggregate(4, 200, 20, offloading)});
  const std::string csv = ledger.output({"report", "--format", "csv", "-o", "-"});
  check_contains(csv, "cache_hit_rate");
  std::string marks;
  for (const std::string_view line : split(trim(csv), '\n')) {
    marks += fmt::format("{} {};", split(line, ',').at(6), split(line, ',').at(14));
  }
  CHECK(marks == "conc on_frontier;1 true;2 false;4 true;");
  const std::string page = ledger.output({"recipe", "a"});
  for (const char* part :
       {"dram:lmcache", "1200 GB, 0.4", "Cache hits %", "acceptance length forced"}) {
    check_contains(page, part);
  }
}

TEST_CASE("forced points compete with those that do not speculate, and never with real ones") {
  const Ledger ledger;
  const auto shares = [&] {
    return listed(ledger.json({"compare", "--across", "hardware", "--interactivity", "30"}),
                  {"workload", "share_of_best"});
  };
  ledger.ingest("a",
                {aggregate(4, 100, 30),
                 aggregate(4, 50, 30, {{"hw", R"("mi355x")"}, {"spec_decoding", R"("none")"}})});
  CHECK(shares() == "agentic 1.0;agentic 0.5;");
  ledger.ingest("b", {aggregate(4, 200, 30, {{"acceptance", R"("real")"}})});
  CHECK(shares() == "agentic 1.0;agentic 0.25;agentic synthetic_acceptance=table 1.0;");
}

TEST_CASE("a launcher's agentic aggregate becomes the sample of its job") {
  const Ledger ledger;
  ledger.folder.write("made-1.json",
                      aggregate(1, 100, 30, {{"power_valid", "1"}, {"avg_power_w", "300"}}));
  ledger.folder.write("made-2.json", aggregate(2, 100, 30,
                                               {{"kv_offloading", R"("dram")"},
                                                {"kv_offload_backend", R"({"name": "x"})"}}));
  ledger.folder.write(
      "launch.sh", R"sh([ "$IS_AGENTIC" = 1 ] && cp "made-$CONC.json" "$RESULT_FILENAME.json")sh");
  ledger.folder.write("c.yaml",
                      R"(e: {model: org/M, model-prefix: dsv4, precision: fp8, framework: vllm,
  runner: "cluster:h200", multinode: false, script: launch.sh,
  scenarios: {agentic-coding: [{search-space: [{tp: 8, spec-decoding: mtp, conc-list: [1, 2]}]}]}})");
  const Finished run = ledger.call({"run", "--config-files", "c.yaml", "--name", "r"});
  INFO(run.errors);
  const JsonField rows = ledger.json({"results"});
  CHECK(listed(rows, {"status", "acceptance", "tput_per_gpu", "avg_power_w"}) ==
        "ok forced 100.0 300.0;invalid forced 100.0 null;");
  check_contains(rows.at(1)["reason"].string(), "offloaded KV to 'x'");
  check_contains(ledger.call({"ingest", "sweeps/r", "--db", "copy.db"}).errors, "added 2 samples");

  // A replay that dies at its start leaves an earlier job's records for the script to aggregate.
  const std::string records = "results/aiperf_artifacts/profile_export.jsonl";
  ledger.folder.write(records, "{}");
  const Arguments again = {"run", "--config-files", "c.yaml", "--conc", "1", "--retries", "0"};
  check_contains(ledger.call(again).errors, records + " is an earlier job's");
  ledger.folder.write("launch.sh",
                      "echo {} > " + records + R"(; cp made-1.json "$RESULT_FILENAME.json")");
  check_contains(ledger.call(again).errors, "1 ok");
}

}  // namespace
}  // namespace infersweep::testing::results_agentic_test
