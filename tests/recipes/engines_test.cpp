// What the bundled recipes plan.

#include <set>

#include "planning.hpp"

namespace infersweep::testing::recipes_engines_test {
namespace {

/// `keys` are each followed by a comma.
sweep::JobPlan plan_for(const std::string& framework, const std::string& point,
                        const std::string& keys = "") {
  return Planning()
      .of(fmt::format("defaults: {{multinode: false}}\n"
                      "e: {{framework: {}, image: i, model: org/m, model-prefix: m, runner: h200,\n"
                      "  precision: fp8, {} seq-len-configs: [{{isl: 1024, osl: 1024,\n"
                      "  search-space: [{{conc-list: [64], {}}}]}}]}}",
                      framework, keys, point))
      .at(0);
}

/// Its argv and its files.
std::string launch_of(const sweep::JobPlan& plan, std::size_t process = 0) {
  std::string text = join(argv_of(plan.launch, process), " ") + " ";
  for (const auto& file : plan.launch.processes.at(process).files) {
    text += canonical(*parse_yaml(file.second.symbolic()));
  }
  return text;
}

void check_all(const std::string& text, const Words& parts) {
  for (const std::string& part : parts) {
    check_contains(text, part);
  }
}

std::string roles(int prefill_tp, int decode_workers, int decode_tp,
                  const std::string& settings = "") {
  return fmt::format(
      "prefill: {{num-worker: 1, tp: {}, ep: 1, dp-attn: false}},"
      "decode: {{num-worker: {}, tp: {}, ep: 1, dp-attn: false, additional-settings: [{}]}}",
      prefill_tp, decode_workers, decode_tp, settings);
}

constexpr const char* disaggregated = "multinode: true, disagg: true,";

TEST_CASE("each engine gets DP attention, EP, MTP and the KV type as it means them") {
  const auto launch = [](const char* framework) {
    const sweep::JobPlan plan =
        plan_for(framework, "tp: 8, ep: 8, dp-attn: true, spec-decoding: mtp",
                 "kv-cache-dtype: fp8, draft-tokens: 2,");
    CHECK(plan.launch.devices == 8);
    return launch_of(plan);
  };
  check_all(launch("vllm"),
            {"--tensor-parallel-size 1 --data-parallel-size 8 --enable-expert-parallel ",
             "--max-num-seqs 16 ", "--no-enable-prefix-caching", "--kv-cache-dtype fp8 ",
             R"({"method": "mtp", "num_speculative_tokens": 2})"});
  check_all(launch("sglang"),
            {"--tensor-parallel-size 8 --data-parallel-size 8 --enable-dp-attention --ep-size 8 ",
             "--disable-radix-cache", "--kv-cache-dtype fp8_e4m3",
             "--speculative-num-steps 2 --speculative-num-draft-tokens 3 "});
  check_all(launch("trt"), {"--tp_size=8 --ep_size=8 ", "--max_batch_size=16 ",
                            "enable_attention_dp: true", "{dtype: fp8, enable_block_reuse: false}",
                            "{decoding_type: MTP, num_nextn_predict_layers: 2}"});
  check_all(launch("atom"), {"--server-port <server.port> --port <server.ranks-port> ",
                             "-tp 8 --enable-expert-parallel --enable-dp-attention ",
                             "--kv_cache_dtype fp8 --method mtp --num-speculative-tokens 2 "});
}

TEST_CASE("an entry is untuned unless something changes its launch") {
  const auto plan_with_keys = [](const char* keys) { return plan_for("vllm", "tp: 1", keys); };
  CHECK(plan_with_keys("overrides: {when: conc > 64, flags: {--a: 1}},").job.setup.untuned);
  const sweep::JobPlan tuned =
      plan_with_keys("overrides: {flags: {--a: False, --max-num-seqs: false}},");
  CHECK_FALSE(tuned.job.setup.untuned);
  CHECK(launch_of(tuned).ends_with(
      " 2048 --no-enable-prefix-caching --enable-prompt-tokens-details --a False "));
}

TEST_CASE("a draft model's name stays one value inside a flag's JSON") {
  const Words argv = argv_of(
      plan_for("vllm", "tp: 1, spec-decoding: draft_model", R"(draft-model: 'a", "b": "$(id)',)")
          .launch);
  const JsonField config = JsonField::parse(argv.back(), "the flag");
  CHECK(config["model"].string() == R"(a", "b": "$(id))");
}

TEST_CASE("llama.cpp's slots pass the trained context only when that is allowed") {
  const auto launch = [](const std::string& keys) {
    const char* file = "overrides: {variables: {gguf: /m.gguf, architecture: qwen3}},";
    return launch_of(plan_for("llama.cpp", "tp: 1", keys + file));
  };
  CHECK_FALSE(contains(launch(""), "--override-kv"));
  check_all(launch("allow-long-context: true,"),
            {"--ctx-size 147456 ", "--override-kv qwen3.context_length=int:2304 "});
}

TEST_CASE("what an engine cannot do is refused by name") {
  const auto error_for = [](const char* framework, const std::string& point,
                            const char* keys = "") {
    return error_of([&] { plan_for(framework, point, keys); });
  };
  check_contains(error_for("vllm", "tp: 8, ep: 4"), "'ep' cannot be 4");
  check_contains(error_for("sglang", "tp: 1, spec-decoding: draft_model"), "needs a 'draft-model'");
  check_contains(error_for("llama.cpp", "tp: 1"), "needs a GGUF file");
  check_contains(error_for("llama.cpp", "tp: 2, ep: 2"), "cannot run 'ep: 2'");
  check_contains(error_for("llmd-vllm", "tp: 1"), "no recipe for the framework 'llmd-vllm'");
  check_contains(error_for("dynamo-trt", "tp: 1"), "cannot run 'multinode: false'");
  check_contains(error_for("sglang", roles(8, 1, 8, "DECODE_NODE=1"), disaggregated),
                 "does not know the additional setting DECODE_NODE (did you mean 'DECODE_NODES'?)");
  check_contains(error_for("sglang", roles(8, 1, 8, "DECODE_MTP_SIZE=2"), disaggregated),
                 "contradicts 'spec-decoding: none'");
  check_contains(error_for("vllm", roles(8, 2, 8, "DECODE_NODES=1"), disaggregated),
                 "16 GPUs on a node of 8");
  check_contains(error_for("vllm", "tp: 1", "overrides: {flags: {--port: 8000}},"), "its own port");
  check_contains(error_for("vllm", "tp: 1", "overrides: {when: {conc: '>=8'}},"),
                 "c.yaml:3: 'conc' is a whole number, and never '>=8'");
  check_contains(error_for("vllm", "tp: 1", "overrides: {setup: [[pip install x]]},"),
                 "list of words");
  check_contains(plan_for("atom", "tp: 1", "revision: v1,").obstacle, "takes no 'revision'");
  const sweep::JobPlan ours = plan_for("builtin", "tp: 2");
  check_contains(launch_of(ours), "--tensor-parallel-size 2");
  CHECK(ours.obstacle.empty());
  const sweep::JobPlan narrow = plan_for("builtin", "tp: 1", "kv-cache-dtype: fp8,");
  check_contains(launch_of(narrow), "--kv-cache-dtype fp8");
  CHECK(narrow.obstacle.empty());
}

TEST_CASE("a TensorRT-LLM worker over several nodes is one MPI job") {
  const sweep::JobPlan plan = plan_for("trt", roles(16, 1, 8), disaggregated);
  CHECK(layout_of(plan.launch) == "prefill-0@0x8 decode-0@2x8 router@0x0");
  CHECK(plan.launch.processes.at(0).mpi_nodes == 2);
  CHECK(argv_of(plan.launch, 0).front() == "trtllm-llmapi-launch");
  CHECK(argv_of(plan.launch, 1).front() == "mpirun");
}

TEST_CASE("each engine's router is told of every prefill and decode worker") {
  const std::string framework = GENERATE("vllm", "sglang", "trt", "atom", "builtin");
  const sweep::JobPlan plan = plan_for(framework, roles(4, 3, 4), disaggregated);
  CHECK(layout_of(plan.launch) ==
        "prefill-0@0x4 decode-0@1x4 decode-1@1x4 decode-2@2x4 router@0x0");
  CHECK(plan.service.process == "router");
  CHECK(plan.launch.processes.back().after.size() == plan.launch.processes.size() - 1);
  for (const std::string& worker : plan.service.workers) {
    check_contains(launch_of(plan, 4), fmt::format("<{0}.host>:<{0}.port>", worker));
  }
  CHECK(plan.service.workers.size() == 4);
  CHECK(replace_all(launch_of(plan, 0), "prefill-0", "decode-0") != launch_of(plan, 1));
}

TEST_CASE("a worker that outgrows a node meets at its first") {
  const sweep::JobPlan plan = plan_for("sglang", roles(8, 1, 16), disaggregated);
  CHECK(layout_of(plan.launch) == "prefill-0@0x8 decode-0@1x8 decode-0-node1@2x8 router@0x0");
  check_contains(launch_of(plan, 2),
                 "--nnodes 2 --node-rank 1 --dist-init-addr <decode-0.host>:<decode-0.ranks-port>");
  CHECK_FALSE(contains(launch_of(plan, 3), "node1"));
}

TEST_CASE("the reference workloads plan their published launches") {
  const auto plans_of = [](const std::string& name) {
    return Planning().of(matrix::InputFiles{{source_path("configs/reference/" + name + ".yaml")}});
  };
  const std::vector<sweep::JobPlan> glm = plans_of("glm5.1-mi355x");
  CHECK(glm.size() == 14);
  check_all(launch_of(glm.back()), {"-tp 4 ", "--max-model-len 10240", "--kv_cache_dtype fp8"});

  check_all(launch_of(plans_of("dsr1-b300").back()),
            {"backend: CUTLASS", "num_nextn_predict_layers: 1", "stream_interval: 10"});

  const std::vector<sweep::JobPlan> qwen3 = plans_of("qwen3-235b-mi355x");
  CHECK(qwen3.size() == 12);
  check_all(launch_of(qwen3.back()),
            {"-tp 8 --enable-expert-parallel --max-model-len 16384", "batched-tokens 20000"});
  CHECK(qwen3.back().job.setup.load.at("num-prompts") == Words{"4x"});

  check_all(launch_of(plans_of("qwen3.5-b200").front()), {"=_autodeploy", "world_size: 8"});
  CHECK(plans_of("qwen3.6-gfx1101").front().obstacle.empty());
}

}  // namespace
}  // namespace infersweep::testing::recipes_engines_test
