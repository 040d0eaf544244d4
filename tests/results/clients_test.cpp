// The results that vLLM's and SGLang's clients write, and failed requests in any imported row.

#include "ledger.hpp"

namespace infersweep::testing::results_clients_test {
namespace {

/// The keys are those that vLLM 0.25.1 writes.
std::string vllm_result(const Members& members = {}) {
  return object_of(members, {{"endpoint_type", R"("openai")"},
                             {"backend", R"("openai")"},
                             {"model_id", R"("org/M")"},
                             {"num_prompts", "20"},
                             {"request_rate", R"("inf")"},
                             {"burstiness", "1.0"},
                             {"max_concurrency", "4"},
                             {"completed", "20"},
                             {"failed", "0"},
                             {"total_input_tokens", "2000"},
                             {"total_output_tokens", "400"},
                             {"output_throughput", "40.0"},
                             {"total_token_throughput", "240.0"},
                             {"median_ttft_ms", "250.0"},
                             {"median_tpot_ms", "20.0"}});
}

/// The keys are those that SGLang 0.5.16 writes.
std::string sglang_result(const Members& members = {}) {
  return object_of(
      members, {{"backend", R"("sglang-oai")"},
                {"dataset_name", R"("random")"},
                {"request_rate", "Infinity"},
                {"max_concurrency", "4"},
                {"random_input_len", "128"},
                {"random_output_len", "32"},
                {"random_range_ratio", "0.5"},
                {"server_info",
                 R"({"model_path": "org/M", "tp_size": 2, "dp_size": 1, "api_key": "opensesame",)"
                 R"( "quantization": "modelopt_fp8", "load_format": "dummy"})"},
                {"completed", "20"},
                {"total_input_tokens", "2000"},
                {"total_output_tokens", "400"},
                {"total_output_tokens_retokenized", "399"},
                {"input_throughput", "200.0"},
                {"output_throughput", "40.0"},
                {"total_throughput", "240.0"},
                {"median_e2e_latency_ms", "750.0"},
                {"median_tpot_ms", "20.0"}});
}

Finished ingest(const Ledger& ledger, const std::string& path, const Arguments& labels) {
  Arguments argv = {"ingest", "--name", "run"};
  for (const std::string& label : labels) {
    argv.insert(argv.end(), {"--label", label});
  }
  argv.push_back(path);
  return ledger.call(argv);
}

TEST_CASE("vLLM's results become samples, with labels from the user or its metadata") {
  const Ledger ledger;
  ledger.folder.write("out/a.json", vllm_result({{"tp", R"("4")"}}) + "\n" +
                                        vllm_result({{"tp", R"("2")"},
                                                     {"max_concurrency", "null"},
                                                     {"request_rate", "2.5"},
                                                     {"completed", "18"},
                                                     {"total_output_tokens", "360"},
                                                     {"failed", "2"}}));
  for (const char* path : {"out/a.json", "out"}) {
    const Finished bare = ingest(ledger, path, {});
    CHECK(bare.code == 1);
    check_contains(bare.errors, "--label hw=GPU --label precision=PRECISION");
  }
  CHECK(ingest(ledger, "out", {"gpu=h200"}).code == 2);
  check_contains(ingest(ledger, "out", {"hw=h200", "precision=fp8", "tp=0"}).errors,
                 "'tp' must be");

  REQUIRE(ingest(ledger, "out", {"hw=h200", "precision=fp8"}).code == 0);
  const JsonField rows = ledger.json({"results"});
  CHECK(listed(rows, {"framework", "conc", "isl", "tput_per_gpu", "median_ttft", "median_intvty",
                      "status"}) ==
        "vllm 4 100 60.0 0.25 50.0 ok;vllm 20 111 120.0 0.25 50.0 invalid;");
  CHECK(rows.at(1)["workload"].text() == R"({"request_rate":2.5})");
  check_contains(ingest(ledger, "out/a.json", {"hw=h200", "precision=fp8"}).errors,
                 "added 0 samples");
}

TEST_CASE("vLLM's results of varying lengths are not taken for those of fixed lengths") {
  const auto workload_of = [](const Members& members, const Arguments& labels = {}) {
    const Ledger ledger;
    ledger.folder.write("a.json", vllm_result(members));
    REQUIRE(ingest(ledger, "a.json", joined(labels, {"hw=h200", "tp=1", "precision=fp8"})).code ==
            0);
    return ledger.json({"results"}).at(0)["workload"];
  };
  const std::string varying = R"({"lengths":"varying"})";
  CHECK(workload_of({{"total_output_tokens", "401"}}).text() == varying);
  CHECK(workload_of({{"output_lens", "[19, 21]"}}).text() == varying);
  CHECK(workload_of({{"input_lens", "[101, 40]"}, {"output_lens", "[20, 20]"}}).text() == varying);
  CHECK_FALSE(workload_of({}).present());
  CHECK_FALSE(workload_of({{"input_lens", "[100, 99]"}}).present());
  CHECK_FALSE(workload_of({{"output_lens", "[20, 0, 20]"}}).present());
  CHECK_FALSE(workload_of({{"total_output_tokens", "401"}}, {"random_range_ratio=0.8"}).present());
}

TEST_CASE("SGLang's results take their labels from its server") {
  const Ledger ledger;
  ledger.folder.write("out/mine.jsonl", sglang_result() + "\n");
  ledger.folder.write("out/log.jsonl", "no JSON");
  CHECK(ingest(ledger, "out", {"hw=h200", "num_prompts=20"}).code == 0);
  const JsonField rows = ledger.json({"results"});
  CHECK(listed(rows, {"framework", "model", "precision", "weights", "isl", "random_range_ratio",
                      "tput_per_gpu", "median_e2el"}) ==
        "sglang org/M fp8 synthetic 128 0.5 120.0 0.75;");
  CHECK(rows.at(0)["median_tpot"].text() == "0.02");
  CHECK_FALSE(contains(rows.text(), "opensesame"));

  ledger.folder.write("dp.jsonl",
                      sglang_result({{"server_info", R"({"tp_size": 2, "dp_size": 4})"}}));
  check_contains(ingest(ledger, "dp.jsonl", {"hw=h200"}).errors, "--label tp=GPUS");
}

TEST_CASE("SGLang's failed requests are counted from whatever tells how many were sent") {
  const auto reason_for = [](const std::string& file, const Members& members, Arguments labels) {
    const Ledger ledger;
    ledger.folder.write(file, sglang_result(members));
    labels.emplace_back("hw=h200");
    ingest(ledger, file, labels);
    return ledger.json({"results"}).at(0)["reason"].string_or("");
  };
  for (const Arguments& labels : {Arguments(), Arguments{"num_prompts=completed"}}) {
    check_contains(reason_for("sglang-oai_0424_25_128_32.jsonl", {}, labels),
                   "5 of 25 requests failed, going by the file's name");
  }
  CHECK(reason_for("a.jsonl", {}, {"num_prompts=30"}) == "10 of 30 requests failed");
  CHECK(reason_for("a.jsonl", {}, {"num_prompts=10x"}) == "20 of 40 requests failed");
  CHECK(reason_for("a.jsonl", {}, {"num_prompts=5x"}).empty());
  CHECK(reason_for("a.jsonl", {{"completed", "1"}, {"errors", R"(["", "refused"])"}}, {}) ==
        "1 of 2 requests failed");
  CHECK(reason_for("a.jsonl", {}, {"num_prompts=completed"}).empty());
}

TEST_CASE("SGLang's result is not stored while its failed requests cannot be counted") {
  const Ledger ledger;
  // The number in this dataset's usual name is not the number of requests.
  const std::string file =
      GENERATE("a.jsonl", "sglang-oai_0424_1000_generated-shared-prefix.jsonl");
  ledger.folder.write(file, sglang_result({{"dataset_name", R"("generated-shared-prefix")"}}));
  const Finished refused = ingest(ledger, file, {"hw=h200"});
  CHECK(refused.code == 1);
  check_contains(refused.errors, "add --label num_prompts=N");
  REQUIRE(ingest(ledger, file, {"hw=h200", "num_prompts=40"}).code == 0);
  CHECK(listed(ledger.json({"results"}), {"status"}) == "invalid;");
}

JsonField stored_sglang_row(const Members& members) {
  const Ledger ledger;
  ledger.folder.write("a.jsonl", sglang_result(members));
  REQUIRE(ingest(ledger, "a.jsonl", {"hw=h200", "num_prompts=completed"}).code == 0);
  return ledger.json({"results"}).at(0);
}

TEST_CASE("requests that SGLang refused with HTTP 200 are not taken for successes") {
  const auto verdict_of = [](const Members& members) {
    const JsonField stored = stored_sglang_row(members);
    return stored["status"].string() + " " + stored["failed"].text();
  };
  CHECK(verdict_of({{"total_output_tokens_retokenized", "0"}}) == "invalid 20");
  CHECK(verdict_of({{"completed", "3"},
                    {"errors", R"(["", "", "", "timed out"])"},
                    {"ttfts", "[0.6, 0.0, 0.3, 0.0]"}}) == "invalid 2");

  // A whole reply has 19 gaps of 10 ms, and a refused one has none.
  const auto means = [](const char* end_to_end, const char* text_tokens) {
    return Members{{"backend", R"("sglang")"},
                   {"mean_ttft_ms", "100"},
                   {"mean_itl_ms", "10"},
                   {"mean_e2e_latency_ms", end_to_end},
                   {"total_output_tokens_retokenized", text_tokens}};
  };
  CHECK(verdict_of(means("271", "358")) == "invalid 2");
  CHECK(verdict_of(means("290", "358")) == "ok 0");
  CHECK(verdict_of(means("271", "400")) == "ok 0");
}

TEST_CASE("a client's result has no more concurrency than requests, and needs its prompt tokens") {
  CHECK(stored_sglang_row({{"max_concurrency", "64"}})["conc"].text() == "20");
  check_contains(stored_sglang_row({{"total_input_tokens", "0"}})["reason"].string(),
                 "no prompt tokens");
}

TEST_CASE("a client's result does not enter a run again under other labels") {
  const Ledger ledger;
  ledger.folder.write("a.jsonl", sglang_result());
  REQUIRE(ingest(ledger, "a.jsonl", {"hw=h200", "num_prompts=20"}).code == 0);
  CHECK(ingest(ledger, "a.jsonl", {"hw=h200", "num_prompts=5x"}).code == 0);
  for (const Arguments& labels :
       {Arguments{"hw=h200", "num_prompts=40"}, Arguments{"hw=b200", "num_prompts=20"}}) {
    const Finished refused = ingest(ledger, "a.jsonl", labels);
    CHECK(refused.code == 1);
    check_contains(refused.errors, "with other labels");
  }
  CHECK(ledger.json({"results"}).size() == 1);
}

TEST_CASE("a multiple of the concurrency needs a number and a concurrency") {
  const Ledger ledger;
  ledger.folder.write("a.jsonl", sglang_result({{"max_concurrency", "null"}}));
  check_contains(ingest(ledger, "a.jsonl", {"hw=h200", "num_prompts=10x"}).errors, "no limit");
  check_contains(ingest(ledger, "a.jsonl", {"hw=h200", "num_prompts=x"}).errors,
                 "must be a number, 10x");
}

TEST_CASE("a client's result of replies that were not streamed has no TPOT") {
  const Ledger ledger;
  const std::string tpot = GENERATE("-0.0033", "0.0033");
  ledger.folder.write("a.jsonl", sglang_result({{"median_tpot_ms", tpot}, {"p99_tpot_ms", "0.5"}}));
  REQUIRE(ingest(ledger, "a.jsonl", {"hw=h200", "num_prompts=20"}).code == 0);
  const JsonField stored = ledger.json({"results"}).at(0);
  CHECK(stored["median_e2el"].text() == "0.75");
  CHECK_FALSE(stored["median_intvty"].present());
  CHECK_FALSE(stored["p99_tpot"].present());
  check_contains(stored["reason"].string(), "not streamed");
}

TEST_CASE("a client's result is not stored beside its own aggregate") {
  const Ledger ledger;
  ledger.folder.write("out/a.json", vllm_result());
  ledger.folder.write("out/agg_a.json", row(4, 30));
  check_contains(ingest(ledger, "out", {"hw=h200", "tp=8", "precision=fp8"}).errors,
                 "added 1 sample,");
}

TEST_CASE("failed requests count against any imported row that no sweep has judged") {
  const Ledger ledger;
  ledger.ingest(
      "run", {row(1, 9, {{"completed", "95"}, {"failed", "5"}}),
              row(2, 9, {{"completed", "94"}, {"failed", "6"}}),
              row(3, 9, {{"completed", "50"}, {"num_prompts", "100"}, {"status", R"("ok")"}}),
              row(4, 9, {{"completed", "1"}, {"failed", "1"}, {"provenance", R"({"notes": []})"}}),
              row(5, 9, {{"completed", "90"}, {"failed", "0"}, {"num_prompts", "100"}})});
  CHECK(listed(ledger.json({"results"}), {"conc", "status"}) ==
        "1 ok;2 invalid;3 invalid;4 ok;5 invalid;");
}

}  // namespace
}  // namespace infersweep::testing::results_clients_test
