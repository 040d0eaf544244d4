// Choosing, examining and checking devices, through the real programs and this machine's drivers.

#include "gpu/modules.hpp"
#include "support/catch.hpp"
#include "support/parity.hpp"
#include "support/program.hpp"
#include "support/skip.hpp"

namespace infersweep::testing::engine_devices_test {
namespace {

const Environment hidden_gpus = {{"CUDA_VISIBLE_DEVICES", "-1"}, {"HIP_VISIBLE_DEVICES", "-1"}};

TEST_CASE("with no GPU the engine refuses for the reason that doctor gives") {
  const std::string device = GENERATE("cuda", "hip");
  const Finished doctor = run_to_end({"infersweep", "doctor", "--format", "json"}, {}, hidden_gpus);
  REQUIRE(doctor.code == 0);
  const std::string problem = doctor.json()[device]["problem"].string();
  for (const char* command : {"serve", "bench"}) {
    const Finished engine = run_to_end(
        {"infersweep-engine", command, "--model", fixture("tiny-qwen3"), "--device", device}, {},
        hidden_gpus);
    CHECK(engine.code == 1);
    CHECK(engine.output.empty());
    check_contains(engine.errors, fmt::format("cannot use the {} device: {}", device, problem));
  }
}

TEST_CASE("check passes on the CPU and times its kernels") {
  const Finished check =
      run_to_end({"infersweep-engine", "check", "--only", "rms_norm width 64", "--model",
                  fixture("tiny-qwen3"), "--input-len", "64", "--format", "json"});
  INFO(check.errors);
  REQUIRE(check.code == 0);
  CHECK(check.json()["checks"].items().size() == 4);
  CHECK(check.json()["timings"].at(0)["gb_s"].number(0, 1e9) > 0);
}

TEST_CASE("check fails if --only names no case") {
  const Finished check =
      run_to_end({"infersweep-engine", "check", "--only", "rms-norm", "--stages", "cases"});
  CHECK(check.code == 1);
  check_contains(check.output, "no case of these stages has 'rms-norm' in its name");
}

TEST_CASE("this machine's GPU passes check and gives the logits of transformers") {
  const JsonField doctor = run_to_end({"infersweep", "doctor", "--format", "json"}).json();
  bool found = false;
  for (const char* device : {"cuda", "hip"}) {
    if (!doctor[device]["gpus"].items().empty()) {
      found = true;
      const Finished check = run_to_end({"infersweep-engine", "check", "--device", device});
      INFO(check.output << check.errors);
      CHECK(check.code == 0);
      const DeviceMaker open = [&] { return kernels::gpu::open_device(device, 0, {}); };
      check_dense_fixtures(open);
      check_family_and_format_fixtures(open);
    }
  }
  if (!found) {
    skip(Missing::gpu, "'infersweep doctor' says why");
  }
}

TEST_CASE("the build names AMD's chips as the compiler does") {
  const TempFolder nodes;
  for (const char* version : {"0", "90010", "90402", "110001", "120001"}) {
    fs::create_directory(nodes / version);
    nodes.write(std::string(version) + "/properties",
                fmt::format("simd_count 4\ngfx_target_version {}\n", version));
  }
  const Finished listing = run_to_end({source_path("scripts/lib/local-gpus")}, {},
                                      {{"INFERSWEEP_KFD_NODES", nodes.path()}});
  CHECK(listing.output.ends_with("gfx1101\ngfx1201\ngfx90a\ngfx942\n"));
  CHECK(!contains(listing.output, "gfx0"));
}

}  // namespace
}  // namespace infersweep::testing::engine_devices_test
