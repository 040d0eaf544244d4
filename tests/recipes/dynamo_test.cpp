// Launches through Dynamo from an entry alone, and recipes that include others.

#include "planning.hpp"

namespace infersweep::testing::recipes_dynamo_test {
namespace {

std::string entry_of(const std::string& keys, const std::string& prefill,
                     const std::string& decode) {
  return fmt::format(R"(e:
  {{image: i, model: org/m, model-prefix: m, runner: b200, precision: fp8, multinode: true, disagg: true,
  kv-p2p-transfer: nixl, {}, scenarios: {{fixed-seq-len: [{{isl: 1024, osl: 1024, search-space: [{{conc-list: [4],
    prefill: {{ep: 1, dp-attn: false, {}}}, decode: {{ep: 1, dp-attn: false, {}}}}}]}}]}}}}
)",
                     keys, prefill, decode);
}

plan::LaunchPlan launch_of(const std::string& keys,
                           const std::string& prefill = "num-worker: 2, tp: 2",
                           const std::string& decode = "num-worker: 1, tp: 16") {
  return Planning().of(entry_of(keys, prefill, decode)).at(0).launch;
}

std::string last_line_of(const plan::LaunchPlan& plan) {
  return join(words_of(plan.processes.back().argv), " ");
}

TEST_CASE("each engine's Dynamo workers get the entry's sizes, and no flag of its own server") {
  const plan::LaunchPlan sglang = launch_of("framework: dynamo-sglang");
  CHECK(
      layout_of(sglang) ==
      "etcd@0x0 nats@0x0 frontend@0x0 prefill-0@0x2 prefill-1@0x2 decode-0@1x8 decode-0-node1@2x8");
  check_contains(last_line_of(sglang), "python3 -m dynamo.sglang --model-path org/m");
  check_contains(last_line_of(sglang), "--tensor-parallel-size 16");
  CHECK(sglang.processes.back().after == Words{"etcd", "nats"});
  CHECK(sglang.processes.back().key_flag.empty());

  const std::string vllm = last_line_of(launch_of("framework: dynamo-vllm"));
  check_contains(vllm, "python3 -m dynamo.vllm --model org/m");
  check_contains(vllm, "--disaggregation-mode decode");
  CHECK_FALSE(contains(vllm, "--port"));

  const plan::LaunchPlan trt = launch_of("framework: dynamo-trt");
  check_contains(last_line_of(trt), "trtllm-llmapi-launch python3 -m dynamo.trtllm");
  CHECK_FALSE(contains(last_line_of(trt), "_size"));
  CHECK(trt.processes.back().mpi_nodes == 2);
  CHECK(trt.nodes() == 3);
}

TEST_CASE("settings give the services a node, or let the roles share one") {
  const auto layout = [](const std::string& setting, int decode_tp) {
    return layout_of(launch_of("framework: dynamo-sglang",
                               "num-worker: 1, tp: 4, additional-settings: [" + setting + "]",
                               fmt::format("num-worker: 1, tp: {}", decode_tp)));
  };
  CHECK(layout("INFRA_NODES=1", 4) == "etcd@0x0 nats@0x0 frontend@1x0 prefill-0@1x4 decode-0@2x4");
  CHECK(layout("SHARE_NODES=1", 4) == "etcd@0x0 nats@0x0 frontend@0x0 prefill-0@0x4 decode-0@0x4");
  CHECK_THROWS_WITH(layout("SHARE_NODES=1", 8),
                    Catch::Contains("they need 12 GPUs on a node of 8"));
}

TEST_CASE("mock workers are launched only under their label") {
  const plan::LaunchPlan mock = launch_of("framework: dynamo-trt, weights: mock");
  CHECK(layout_of(mock) ==
        "etcd@0x0 nats@0x0 frontend@0x0 prefill-0@0x2 prefill-1@0x2 decode-0@1x8");
  check_contains(last_line_of(mock), "python3 -m dynamo.mocker");
  CHECK_THROWS_WITH(launch_of("framework: dynamo-mock"), Catch::Contains("set 'weights: mock'"));
  CHECK_THROWS_WITH(launch_of("framework: sglang, weights: mock"),
                    Catch::Contains("needs a dynamo framework"));
}

TEST_CASE("a recipe changes the processes of those that it includes") {
  const TempFolder folder;
  const auto plan = [&](const std::string& recipe) {
    folder.write("x.yaml", recipe);
    return recipes::plan_launch(job_at(4), recipes::RecipeBook({folder.path()}).at("x"), {"/bin"})
        .launch;
  };
  folder.write("parts/base.yaml", server_with("flags: {--a: 1, --b: 2}\n    ports: [one]"));
  const plan::LaunchPlan changed =
      plan("include: parts/base\nprocesses: {server: {ports: [two], flags: {--a: false, --c: 3}}}");
  CHECK(argv_of(changed) == Words{"run", "--b", "2", "--c", "3"});
  CHECK(changed.processes.at(0).ports == Words{"one", "two"});
  CHECK_THROWS_WITH(plan("\ninclude: parts/bass"),
                    Catch::Contains("x.yaml:2: there is no parts/bass.yaml"));
  CHECK_THROWS_WITH(plan("include: x"), Catch::Contains("other than one that includes this file"));
  CHECK_THROWS_WITH(plan("include: parts/base\nprocesses: {other: {gpus: 0}}"),
                    Catch::Contains("x.yaml:2: the process 'other' needs 'command'"));
}

}  // namespace
}  // namespace infersweep::testing::recipes_dynamo_test
