// The real programs and modules, on drivers that stand in for the vendors'.

#include "../cli/workspace.hpp"
#include "support/engine_server.hpp"

namespace infersweep::testing {
namespace {

struct Machine {
  std::string architecture;
  std::string fault;
  std::string driver_version;
  std::string target = architecture;

  [[nodiscard]] std::string back_end() const {
    return architecture.starts_with("sm_") ? "cuda" : "hip";
  }

  [[nodiscard]] Environment environment() const {
    return {{"LD_PRELOAD", PRELOADS},    {"LD_LIBRARY_PATH", STAND_IN_FOLDER},
            {"STAND_IN_TARGET", target}, {"STAND_IN_ARCHITECTURE", architecture},
            {"STAND_IN_FAULT", fault},   {"STAND_IN_VERSION", driver_version}};
  }

  [[nodiscard]] Finished run(const Arguments& argv, const fs::path& folder = {}) const {
    return run_to_end(argv, folder, environment());
  }

  /// The errors of an engine that must refuse to start.
  [[nodiscard]] std::string refusal() const {
    const Finished engine = run({"infersweep-engine", "serve", "--model", fixture("tiny-qwen3"),
                                 "--port", "0", "--device", back_end()});
    CHECK(engine.code == 1);
    return engine.errors;
  }

  [[nodiscard]] EngineServer serve() const {
    return EngineServer(fixture("tiny-qwen3"), {"--device", back_end(), "--max-num-seqs", "2"},
                        environment());
  }
};

/// The prompt is long enough for the library, and the output crosses a page's edge.
std::string complete(const EngineServer& server) {
  const std::string request =
      fmt::format(R"({{"prompt": [{}1], "max_tokens": 6, "temperature": 0, "ignore_eos": true}})",
                  "7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31,32,33,");
  return server.json("/v1/completions", request)["choices"].at(0)["text"].string();
}

std::string completion_on_cpu() {
  return complete(EngineServer(fixture("tiny-qwen3")));
}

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
    CHECK(facts["library"].string() == (machine.back_end() == "cuda" ? "cuBLASLt 13.1.2" : ""));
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
}

TEST_CASE("check fails a GPU with a faulting kernel and times nothing") {
  const Finished check = check_on({"gfx950", "wide_gemv_bf16"});
  CHECK(check.code == 1);
  check_contains(check.json()["checks"].at(0)["failure"].string(),
                 "Emulated GPU (gfx950): the work up to wide_gemv_bf16 failed: "
                 "hipStreamSynchronize gave hipErrorIllegalAddress");
  CHECK(check.json()["timings"].items().empty());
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
}  // namespace infersweep::testing
