// The real programs and modules, on drivers that stand in for the vendors'.

#include <csignal>

#include "platform/network.hpp"
#include "stand_in_machine.hpp"
#include "support/answers.hpp"
#include "support/lively_model.hpp"

namespace infersweep::testing::gpu_modules_test {
namespace {

TEST_CASE("each module serves through its vendor's calls what the CPU serves") {
  const std::string on_cpu = completion_on_cpu();
  for (const auto& [architecture, tiles] :
       {std::pair{"sm_90", "mma"}, {"gfx950", "mfma"}, {"gfx1101", "wmma"}}) {
    INFO(architecture);
    const Machine machine{architecture};
    const EngineServer server = machine.serve();
    CHECK(complete(server) == on_cpu);
    const JsonField facts = server.json("/version");
    CHECK(facts["device"].string() == machine.back_end());
    CHECK(facts["architecture"].string() == architecture);
    CHECK(facts["kernels"].string() == tiles);
    CHECK(facts["library"].string() ==
          (machine.back_end() == "cuda" ? "cuBLASLt 13.1.2" : "hipBLASLt 1.1.0"));
    CHECK(facts["fallbacks"].items().empty());
  }
}

TEST_CASE("a failed self-test is warned of and recorded and the engine still serves") {
  const std::string fault = GENERATE("swapped-lanes", "library-ignores-sums");
  EngineServer server = Machine{"sm_90", fault}.serve();
  CHECK(complete(server) == completion_on_cpu());
  const std::string fallback = server.json("/version")["fallbacks"].at(0).string();
  check_contains(fallback, "failed the self-test");
  check_contains(server.program().errors(), "warning: " + fallback);
}

TEST_CASE("a flag wins over its variable") {
  const Machine machine{"gfx950"};
  const EngineServer server(fixture("tiny-qwen3"),
                            {"--device", "hip", "--max-num-seqs", "1", "--gpu-library", "none"},
                            machine.environment());
  CHECK(server.json("/version")["library"].string().empty());
}

const Arguments small = {"--max-model-len", "48", "--max-num-seqs", "2"};

std::vector<Output> short_answers(const EngineServer& server) {
  return answers_of(server, {35, 2}, 4, 4);
}

TEST_CASE("ranks on GPUs work together through NCCL and RCCL") {
  const LivelyModel model("tiny-qwen3.5", 4);
  const std::vector<Output> on_cpu = short_answers(EngineServer(model.folder()));
  const Arguments two_ranks = joined(small, {"--tensor-parallel-size", "2"});

  const Machine nvidia{.architecture = "sm_90", .gpus = 2};
  const EngineServer divided(model.folder(), joined(two_ranks, {"--device", "cuda"}),
                             nvidia.environment());
  check_alike(on_cpu, short_answers(divided), 0.05);
  CHECK(divided.json("/version")["collectives"].string() == "NCCL 2.28.3");
  CHECK(divided.json("/version")["pci_addresses"].size() == 2);

  const Machine amd{.architecture = "gfx1101", .gpus = 2};
  const EngineServer grouped(
      model.folder(),
      joined(two_ranks, {"--device", "hip", "--expert-parallel-size", "2", "--enable-dp-attention",
                         "--speculative-method", "mtp", "--num-speculative-tokens", "1"}),
      amd.environment());
  check_alike(on_cpu, short_answers(grouped), 0.05);
  CHECK(grouped.json("/version")["collectives"].string() == "RCCL 2.28.3");

  const Finished too_few = Machine{"sm_90"}.run(joined(
      {"infersweep-engine", "serve", "--port", "0", "--device", "cuda", "--model", model.folder()},
      two_ranks));
  check_contains(too_few.errors, "rank 1 failed: cannot use the cuda device: GPU 1 is needed");
}

TEST_CASE("sums in bf16 reach result norms and hyper-connections, and tokens reach their routers") {
  const Arguments two_gpus = joined(small, {"--tensor-parallel-size", "2", "--device", "cuda"});
  const Machine machine{.architecture = "sm_90", .gpus = 2};
  for (const auto& [name, flags] :
       {std::pair("tiny-gemma3", Arguments{}), {"tiny-deepseek-v4", {"--enable-dp-attention"}}}) {
    INFO(name);
    const LivelyModel model(name, 4);
    const EngineServer divided(model.folder(), joined(two_gpus, flags), machine.environment());
    check_alike(short_answers(EngineServer(model.folder())), short_answers(divided), 0.05);
  }
}

TEST_CASE("sums in bf16 reach attention residuals and the latent of experts") {
  const fs::path model = fixture("tiny-kimi-k3");
  const Arguments two_gpus = joined(small, {"--tensor-parallel-size", "2", "--device", "cuda"});
  const Machine machine{.architecture = "sm_90", .gpus = 2};
  const std::vector<Output> on_cpu = short_answers(EngineServer(model));
  for (const Arguments& flags :
       {Arguments{}, {"--enable-dp-attention", "--expert-parallel-size", "2"}}) {
    INFO(join(flags, " "));
    const EngineServer divided(model, joined(two_gpus, flags), machine.environment());
    check_alike(on_cpu, short_answers(divided), 0.05);
  }
}

TEST_CASE("GPU ranks on two nodes hand a cache to one rank, and end when one of them dies") {
  const LivelyModel model("tiny-qwen3.5", 4);
  const Environment environment = Machine{"sm_90"}.environment();
  const Arguments on_gpu = joined(small, {"--device", "cuda"});
  const PortLease lease;
  const Arguments across =
      joined(on_gpu, {"--tensor-parallel-size", "2", "--nnodes", "2", "--role", "prefill",
                      "--dist-init-addr", fmt::format("127.0.0.1:{}", lease.port())});
  Program follower(
      joined({"infersweep-engine", "serve", "--model", model.folder(), "--node-rank", "1"}, across),
      {}, environment);
  EngineServer prefill(model.folder(), across, environment);
  const EngineServer decode(model.folder(), joined(on_gpu, {"--role", "decode"}), environment);
  const EngineServer router(
      EngineServer::Command{{"infersweep-engine", "route", "--port", "0", "--prefill",
                             prefill.url(), "--decode", decode.url()}},
      environment);
  check_alike(short_answers(EngineServer(model.folder())), short_answers(router), 0.05);

  kill(ranks_of(model.folder()).at(0), SIGKILL);
  check_contains(prefill.program().finish().errors, "has died");
  check_contains(follower.finish().errors, "has died");
  wait_until("no rank is left", [&] { return ranks_of(model.folder()).empty(); });
}

TEST_CASE("offloaded experts reach a GPU through its copy streams, or are computed on the CPU") {
  const LivelyModel model("tiny-gpt-oss", 4);
  const Arguments in_fp4 = joined(small, {"--precision", "fp4"});
  const std::vector<Output> on_cpu = short_answers(EngineServer(model.folder(), in_fp4));
  for (const auto& [architecture, share] : {std::pair("sm_90", "1"), {"gfx1101", "0.5"}}) {
    const Machine machine{architecture};
    const EngineServer server(model.folder(),
                              joined(in_fp4, {"--device", machine.back_end(), "--offload-experts",
                                              "--expert-slots", "9", "--expert-copy-share", share}),
                              machine.environment());
    check_alike(on_cpu, short_answers(server), 0.05);
    CHECK(server.metric("expert_hits_total") > 0);
  }
}

Finished check_on(const Machine& machine) {
  return machine.run({"infersweep-engine", "check", "--device", machine.back_end(), "--only",
                      "bf16 64x128", "--model", fixture("tiny-qwen3"), "--input-len", "40",
                      "--format", "json"});
}

TEST_CASE("check passes a sound GPU and times its kernels") {
  const Finished check = check_on({"sm_90"});
  INFO(check.errors);
  REQUIRE(check.code == 0);
  CHECK(check.json()["checks"].items().size() == 5);
  CHECK(check.json()["emulated"].text() == "true");
  CHECK(check.json()["timings"].items().size() > 10);
}

TEST_CASE("check fails when the library fails its self-test though the fallback is right") {
  const Finished check = check_on({"sm_90", "library-error"});
  CHECK(check.code == 1);
  check_contains(check.errors, "cuBLASLt 13.1.2 failed the self-test");
  CHECK(check.json()["checks"].at(0)["passed"].boolean());
  CHECK(check.json()["timings"].items().size() > 10);
}

TEST_CASE("check fails a GPU with a faulting kernel") {
  const Finished check = check_on({.architecture = "gfx950",
                                   .fault = "stream64_bf16",
                                   .more = {{"INFERSWEEP_GPU_LIBRARY", "none"}}});
  CHECK(check.code == 1);
  check_contains(check.json()["checks"].at(0)["failure"].string(),
                 "Emulated GPU (gfx950): the work up to finish_linear failed: "
                 "hipStreamQuery gave hipErrorIllegalAddress");
  CHECK(check.json()["timings"].items().empty());
}

TEST_CASE("a step that never ends fails its request with the cause") {
  const auto [fault, ranks, timeout, cause] = GENERATE(
      std::tuple("", "1", "3", "it did not end within 3 s (--step-timeout)"),
      std::tuple("fabric-error", "2", "300", "remote process exited or there was a network error"));
  const TempFolder folder;
  const Machine machine{.architecture = "sm_90",
                        .fault = fault,
                        .gpus = 2,
                        .more = {{"STAND_IN_HANG", folder.path() / "hang"}}};
  EngineServer server(fixture("tiny-qwen3"),
                      joined(small, {"--device", "cuda", "--tensor-parallel-size", ranks,
                                     "--step-timeout", timeout}),
                      machine.environment());
  (void)folder.write("hang", "");
  const HttpReply reply = server.call("/v1/completions", R"({"prompt": [1], "max_tokens": 2})");
  CHECK(reply.status >= 500);
  check_contains(reply.body, cause);
  if (ranks == std::string_view("1")) {
    CHECK(server.call("/health").status == 503);
  } else {
    check_contains(server.program().finish().errors, cause);
  }
}

TEST_CASE("a library is found where pip or conda puts it, and a missing one is named") {
  const auto [place, variable, value] =
      GENERATE(std::tuple("lib/python3.12/site-packages/nvidia/cu13/lib", "PATH", "bin"),
               std::tuple("lib", "CONDA_PREFIX", ""), std::tuple("elsewhere", "PATH", "bin"));
  // Any host may have a cuBLASLt of its own, and few have hipBLASLt.
  const TempFolder drivers;
  const TempFolder prefix;
  fs::create_symlink(STAND_IN_FOLDER "/libamdhip64.so.7", drivers.path() / "libamdhip64.so.7");
  make_folder(prefix.path() / place);
  fs::create_symlink(STAND_IN_FOLDER "/libhipblaslt.so.1",
                     prefix.path() / place / "libhipblaslt.so.1");
  const Machine machine{
      .architecture = "gfx950",
      .more = {{"LD_LIBRARY_PATH", drivers.path()}, {variable, prefix.path() / value}}};
  check_contains(machine.run({"infersweep-engine", "doctor"}).output,
                 place == std::string_view("elsewhere") ? "a library is MISSING"
                                                        : "usable: mfma tiles and hipBLASLt");
}

TEST_CASE("an unusable GPU stops the engine with the cause") {
  check_contains(Machine{"sm_61"}.refusal(),
                 "Emulated GPU is sm_61, and the module has kernels only");
  check_contains(Machine{"gfx803"}.refusal(), "is gfx803, and the module has kernels only");
  check_contains(Machine{"sm_90", "", "11"}.refusal(),
                 "the driver runs CUDA 11.1, and the kernels");
  check_contains(Machine{"gfx950", "", "5"}.refusal(), "is HIP 5.1, and running needs ROCm 6");
  check_contains(Machine{"gfx950", "small-memory"}.refusal(), "Emulated GPU (gfx950): allocating ");
  check_contains(Machine{"sm_90", "small-memory"}.refusal(),
                 "failed: cuMemAlloc_v2 gave CUDA_ERROR_OUT_OF_MEMORY");
}

TEST_CASE("an NVIDIA chip runs the code of an earlier one of its major version") {
  const Finished doctor =
      Machine{.architecture = "sm_95", .target = "sm_90"}.run({"infersweep", "doctor"});
  check_contains(doctor.output, "Emulated GPU, sm_95, 4.0 GiB");
  check_contains(doctor.output, "usable: mma tiles and cuBLASLt 13.1.2");
}

TEST_CASE("doctor says why a driver or a GPU is unusable") {
  const JsonField bare = Machine{}.run({"infersweep", "doctor", "--format", "json"}).json();
  check_contains(bare["cuda"]["problem"].string(), "the NVIDIA driver sees no GPU");
  check_contains(bare["hip"]["problem"].string(), "the HIP runtime sees no GPU");
  CHECK(bare["hip"]["driver"].string() == "HIP 7.1");

  check_contains(Machine{"sm_61"}.run({"infersweep", "doctor"}).output,
                 "unusable: Emulated GPU is sm_61");
}

TEST_CASE("a sweep stores an emulated GPU's fallbacks and no speed") {
  const Workspace workspace;
  const Finished sweep = Machine{"gfx1101", "swapped-lanes"}.run(
      workspace.sweep_command({{.runner = "hip"}}), workspace.folder.path());
  CHECK(sweep.code == 1);
  const JsonField row = workspace.rows().at(0);
  CHECK(row["status"].string() == "failed");
  check_contains(row["reason"].string(), "emulated GPU");
  check_contains(row["provenance"]["engine"]["fallbacks"].at(0).string(), "wmma tiles failed");
}

}  // namespace
}  // namespace infersweep::testing::gpu_modules_test
