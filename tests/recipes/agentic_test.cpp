// What each recipe makes of an agentic job, and the identity of its point.

#include <nlohmann/json.hpp>

#include "inferencex/identity.hpp"
#include "job/job_json.hpp"
#include "planning.hpp"

namespace infersweep::testing::recipes_agentic_test {
namespace {

sweep::JobPlan plan_of(const std::string& entry, const std::string& curve) {
  return Planning()
      .of(fmt::format(R"(defaults: {{model: m, model-prefix: qwen3.5, precision: fp8, image: i,
  runner: "cluster:h200", multinode: false}}
e: {{{}, scenarios: {{agentic-coding: [{{search-space: [{{conc-list: [48], {}}}]}}]}}}})",
                      entry, curve))
      .at(0);
}

std::string text_of(const sweep::JobPlan& plan) {
  std::string text;
  for (const plan::PlannedProcess& process : plan.launch.processes) {
    text += join(words_of(process.argv), " ") + "\n";
    for (const auto* named : {&process.environment, &process.files}) {
      for (const auto& [name, value] : *named) {
        text += fmt::format("{}={}\n", name, value.symbolic());
      }
    }
  }
  return text;
}

std::string offloading(const std::string& back_end, const std::string& sizes = "tp: 4") {
  return fmt::format(
      "{}, spec-decoding: mtp, kv-offloading: dram, kv-offload-backend: {{name: {}}}, "
      "total-cpu-dram-gb: 400",
      sizes, back_end);
}

void check_refused(const std::string& entry, const std::string& curve, const char* reason) {
  CHECK_THROWS_WITH(plan_of(entry, curve), Catch::Contains(reason));
}

TEST_CASE("a flag cannot change the draft tokens that the table's acceptance length goes by") {
  check_refused("framework: builtin, overrides: {flags: {--num-speculative-tokens: 5}}",
                "tp: 1, spec-decoding: mtp", "goes by 'draft-tokens'");
}

TEST_CASE("an agentic launch caches prefixes, forces acceptance and offloads as its engine asks") {
  struct Case {
    const char* framework;
    const char* back_end;
    Words present;
    Words absent;
  };
  for (const Case& one : std::vector<Case>{
           {"builtin",
            "native",
            {"--enable-prefix-caching", "--synthetic-acceptance-length 3.39", "--max-num-seqs 128",
             "--kv-offloading-size 372.529"},
            {"--max-model-len"}},
           {"vllm",
            "vllm-simple",
            {" --enable-prefix-caching", "--enable-prompt-tokens-details",
             R"("rejection_sample_method": "synthetic", "synthetic_acceptance_length": 3.39})",
             R"("cpu_bytes_to_use_per_rank": 100000000000)"},
            {"--max-model-len", "--no-enable-prefix-caching"}},
           {"vllm", "native", {"\"OffloadingConnector\"", R"("cpu_bytes_to_use": 400000000000)"}},
           {"vllm", "lmcache", {"LMCacheConnectorV1", "LMCACHE_MAX_LOCAL_CPU_SIZE=93.1323"}},
           {"vllm",
            "mooncake",
            {"mooncake_master", "MooncakeStoreConnector",
             R"("global_segment_size": 100000000000)"}},
           {"sglang",
            "hicache",
            {"--enable-cache-report", "SGLANG_SIMULATE_ACC_LEN=3.39", "--hicache-size 50"},
            {"--context-length", "--disable-radix-cache"}},
           {"trt",
            "native",
            {"enable_block_reuse: true", "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS=2.39",
             "host_cache_size: 100000000000"},
            {"--max_seq_len"}},
           {"atom",
            "lmcache",
            {" --enable_prefix_caching", "--spec-decode-acceptance-length 3.39", "lmcache_offload"},
            {"--max-model-len", "--no-enable_prefix_caching"}}}) {
    const std::string text =
        text_of(plan_of(fmt::format("framework: {}", one.framework), offloading(one.back_end)));
    INFO(text);
    for (const std::string& part : one.present) {
      check_contains(text, part);
    }
    for (const std::string& part : one.absent) {
      CHECK_FALSE(contains(text, part));
    }
  }
  check_contains(text_of(plan_of("framework: llama.cpp, model: /m.gguf, acceptance-length: real",
                                 offloading("native", "tp: 1"))),
                 "--cache-ram 381469");
}

TEST_CASE("an agentic router keeps a session on the rank that holds its prefix") {
  const auto routed = [](const char* framework) {
    return text_of(plan_of(
        fmt::format("framework: {}", framework),
        fmt::format("tp: 4, dp-attn: true, router: {{name: {}-router, version: x}}", framework)));
  };
  check_contains(routed("sglang"), "--policy cache_aware --dp-aware");
  check_contains(routed("vllm"), "--policy consistent_hash --intra-node-data-parallel-size 4");
}

TEST_CASE("several whole servers stand behind their engine's router") {
  const auto replicated = [](const std::string& framework) {
    return plan_of("multinode: true, framework: " + framework,
                   "prefill: {num-worker: 2, tp: 1, ep: 1, dp-attn: false}, "
                   "decode: {num-worker: 0, tp: 1, ep: 1, dp-attn: false}");
  };
  const sweep::JobPlan ours = replicated("builtin");
  CHECK(layout_of(ours.launch) == "server-0@0x1 server-1@0x1 router@0x0");
  check_contains(text_of(ours), "--worker http://<server-0.host>:<server-0.port> --worker http");
  const sweep::JobPlan vllm = replicated("vllm");
  check_contains(text_of(vllm), "<server-0.port> http://<server-1.host>");
  CHECK(vllm.job.setup.load.at("session-header") == OptionValues{"X-Session-ID"});
  CHECK_THROWS_WITH(replicated("trt"), Catch::Contains("only in front of prefill and decode"));
}

TEST_CASE("a vLLM prefill worker both hands its pages over and offloads them") {
  const sweep::JobPlan plan =
      plan_of("framework: vllm, multinode: true, disagg: true",
              offloading("vllm-simple",
                         "prefill: {num-worker: 1, tp: 16, ep: 1, dp-attn: false}, "
                         "decode: {num-worker: 1, tp: 8, ep: 1, dp-attn: false}"));
  const Words argv = argv_of(plan.launch);
  const JsonField config =
      JsonField::parse(*(std::ranges::find(argv, "--kv-transfer-config") + 1), "its flag");
  const JsonField connectors = config["kv_connector_extra_config"]["connectors"];
  CHECK(connectors.at(0)["kv_connector"].string() == "NixlConnector");
  // The budget is that of one node, which has eight of its ranks.
  CHECK(connectors.at(1)["kv_connector_extra_config"]["cpu_bytes_to_use_per_rank"].text() ==
        "50000000000");
}

TEST_CASE("the acceptance length follows the draft tokens, unless the entry gives it") {
  const auto launch = [](const std::string& keys) {
    return text_of(plan_of("framework: sglang, " + keys, "tp: 1, spec-decoding: mtp"));
  };
  check_contains(launch("draft-tokens: 5"), "ACC_LEN=4.41");
  check_contains(launch("overrides: {variables: {draft-tokens: 1}}"), "ACC_LEN=1.93");
  check_contains(launch("acceptance-length: 2.5"), "ACC_LEN=2.5");
  CHECK_FALSE(contains(launch("acceptance-length: real"), "SIMULATE"));
  CHECK_FALSE(contains(launch("model-prefix: unheard-of"), "SIMULATE"));
}

TEST_CASE("a job is refused sooner than launched without a setting that its labels promise") {
  const std::string mtp = "tp: 1, spec-decoding: mtp";
  check_refused("framework: sglang", offloading("vllm-simple"), "kv-offload-backend: vllm-simple");
  check_refused("framework: llama.cpp, model: /m.gguf", mtp, "cannot force");
  check_refused("framework: vllm, overrides: {flags: {--speculative-config: x}}", mtp,
                "forces the acceptance length");
  check_refused("framework: vllm, overrides: {flags: {--kv-transfer-config: false}}",
                offloading("native"), "offloads KV");
  check_refused("framework: vllm, overrides: {flags: {--max-model-len: '${total-length}'}}", mtp,
                "a trace does not have");
  check_refused("framework: vllm, draft-tokens: 9", mtp, "with 9 draft tokens");
  check_refused("framework: vllm, acceptance-length: 4.5", mtp, "more than 3 draft tokens");
  check_refused("framework: vllm, acceptance-length: 0.5", mtp, "at least 1");
  check_refused("framework: vllm, acceptance-length: golden", mtp, "real");
}

TEST_CASE("an eval gets a server of its own, with real acceptance") {
  Job job = plan_of("framework: sglang", "tp: 1, spec-decoding: mtp").job;
  job.run_eval = true;
  std::vector<Job> jobs = {job};
  matrix::separate_evals(jobs);
  REQUIRE(jobs.size() == 2);
  CHECK((jobs[0].server_forces_acceptance() && !jobs[0].run_eval));
  CHECK((!jobs[1].has_forced_acceptance() && jobs[1].takes_eval() && jobs[1].eval_only));

  job.eval_only = true;
  const recipes::RecipeBook book({});
  CHECK_FALSE(recipes::plan_launch(job, book.at("sglang"), {})
                  .launch.processes.at(0)
                  .environment.contains("SGLANG_SIMULATE_ACC_LEN"));
}

TEST_CASE("a launcher is given InferenceX's agentic variables") {
  const std::string text =
      text_of(plan_of("framework: x, script: /bin/sh", offloading("lmcache, version: '0.4'")));
  for (const char* line : {"IS_AGENTIC=1", "SCENARIO_SUBDIR=agentic/", "DURATION=3600",
                           "KV_OFFLOADING=dram", "TOTAL_CPU_DRAM_GB=400",
                           R"(KV_OFFLOAD_BACKEND_METADATA={"name": "lmcache", "version": "0.4"})",
                           "EXP_NAME=qwen3.5_tp4_conc48_kvdram-lmcache_spec-mtp"}) {
    check_contains(text, fmt::format("\n{}\n", line));
  }
}

TEST_CASE("offloading and forced acceptance tell agentic points apart") {
  const auto key_of = [](const std::string& keys, const std::string& curve) {
    const Job job = plan_of("framework: vllm" + keys, curve).job;
    std::string key = results::key_of(results::point_of(job));
    CHECK(results::key_of(results::read_point(key)) == key);
    CHECK(results::key_of(results::point_of(Json(job).get<Job>())) == key);
    return key;
  };
  const std::string usual = key_of("", offloading("native"));
  CHECK(std::set({usual, key_of("", offloading("lmcache")), key_of("", "tp: 4, spec-decoding: mtp"),
                  key_of(", acceptance-length: real", offloading("native")),
                  key_of(", acceptance-length: 2", offloading("native"))})
            .size() == 5);
  CHECK(usual == results::key_of(results::read_point(R"({"hw": "cluster:h200", "conc": 48,
      "model": "m", "infmax_model_prefix": "qwen3.5", "framework": "vllm", "precision": "fp8",
      "spec_decoding": "mtp", "scenario_type": "agentic-coding", "tp": 4, "ep": 1,
      "kv_offloading": "dram", "kv_offload_backend": {"name": "native", "version": "1"},
      "allocated_cpu_dram_gb": 1200})")));
}

}  // namespace
}  // namespace infersweep::testing::recipes_agentic_test
