#include "runners/site/site.hpp"

#include "rig.hpp"

namespace infersweep::testing::runners_site_test {
namespace {

const std::string site_text = R"(
environment: {A: top, B: top}
mounts: ["/data:ro"]
models: {org/model: models/here}
venvs: {"vllm/*": /opt/vllm}
runners:
  h100-old: {gpus-per-node: 4}
  "h100*":
    slurm: {partition: batch, account: ours, time-limit: 2:00:00, gres: "gpu:h100"}
    container: pyxis
    environment: {B: own}
    images: {"sglang:v1": ./sglang.sqsh}
    network: {interface: ib0, rdma-devices: [mlx5_0, "mlx5_1:2"]}
  mi355x:
    slurm:
)";

TEST_CASE("a label gets the first entry that matches, and the file's common keys") {
  const TempFolder folder;
  const runners::Site site(folder.write("site.yaml", site_text));
  CHECK_FALSE(site.settings_for("h100-old").slurm);
  CHECK(site.settings_for("mi355x").slurm);
  CHECK(site.settings_for("mi355x").device == "hip");
  CHECK(site.settings_for("b200").entry.empty());
  CHECK(site.settings_for("cpu").models.at("org/model") == folder / "models/here");

  const runners::Settings settings = site.settings_for("h100-multinode");
  CHECK(settings.device == "cuda");
  CHECK(settings.mounts.at(0).read_only);
  CHECK(settings.describe_home_of("vllm/vllm-openai:v1") == "venv /opt/vllm");
  CHECK(settings.describe_home_of("sglang:v1") == "pyxis " + (folder / "sglang.sqsh").string());
  CHECK(settings.variables() == Environment{{"A", "top"},
                                            {"B", "own"},
                                            {"GLOO_SOCKET_IFNAME", "ib0"},
                                            {"NCCL_IB_HCA", "=mlx5_0,mlx5_1:2"},
                                            {"NCCL_SOCKET_IFNAME", "ib0"},
                                            {"UCX_NET_DEVICES", "mlx5_0:1,mlx5_1:2"}});
}

TEST_CASE("each mistake in a site file is named with its line") {
  const TempFolder folder;
  const auto error_with = [&](const char* from, const char* to) {
    return error_of(
        [&] { runners::Site(folder.write("s.yaml", replace_all(site_text, from, to))); });
  };
  check_contains(error_with("2:00:00", "2h"), "s.yaml:9: 'time-limit' must be");
  check_contains(error_with("gpu:h100", "gpu:8"), "s.yaml:9: 'gres' must have no count");
  check_contains(error_with("pyxis", "pixis"), "s.yaml:10:");
  check_contains(error_with("/data:ro", "/a:b"), "s.yaml:3: the mount '/a:b' is not");
  check_contains(error_with("gpus-per-node: 4", "container: pyxis"), "s.yaml:7: Pyxis is a plugin");
  check_contains(error_with("gpus-per-node: 4", "script-takes: all"),
                 "s.yaml:7: 'script-takes' needs a 'script'");
  check_contains(error_with("gpus-per-node: 4", "script: a, script-takes: any"), "s.yaml:7:");
  check_contains(error_with("runners:", "runner:"), "s.yaml:6: unknown key 'runner' in a site");
}

TEST_CASE("the example site file is sound") {
  const runners::Site site(source_path("configs/examples/sites/cluster.yaml"));
  CHECK(site.settings_for("h200-multinode").slurm);
}

TEST_CASE("a dry run prints the plan with or without a site file") {
  Rig rig;
  Entry entry = scripted("2", "h100");
  entry.tp = 8;
  const Finished without = rig.sweep({entry}, {"--dry-run", "--recipe-dir", "recipes"});
  CHECK(without.code == 0);
  check_contains(without.output, "argv: sh engine.sh");
  check_contains(without.errors, "no runner serves the label 'h100'");

  rig.write_site(site_text);
  const std::string plan = rig.sweep_to(0, {entry}, {"--dry-run"}).output;
  check_contains(plan, "runs in: pyxis some/image");
  check_contains(plan, "--partition=batch --account=ours --time=2:00:00 --gres=gpu:h100:8");
}

TEST_CASE("a job that cannot be placed is refused before anything starts") {
  Rig rig;
  rig.add_nvidia_driver();
  rig.folder.write("runners.yaml", R"(labels: {small: [small_0]}
hardware: {small: {gpus-per-node: 2, available-cpu-dram-mib: 1024}})");
  rig.write_site(R"(runners:
  small: {}
  boxed: {device: cpu, container: {runtime: docker, command: [no-docker]}}
  pythonic: {device: cpu, venvs: {"*": nowhere}}
  wide: {device: cpu, cores: 60000}
)");
  const auto check_refused = [&](const char* label, int tp, const char* cause) {
    Entry entry = scripted("2", label);
    entry.tp = tp;
    check_contains(rig.sweep_to(1, {{.key = "good"}, entry}).errors, cause);
    CHECK_FALSE(fs::exists(rig.folder / "infersweep.db"));
  };
  check_refused("h100", 1, "tiny: no runner serves the label 'h100'");
  check_refused("cuda", 8, "it needs 8 GPUs, and this machine shows 4");
  check_refused("small", 4, "it needs 4 GPUs on a node, and one has 2");
  check_refused("small_0", 4, "it needs 4 GPUs on a node, and one has 2");
  check_refused("boxed", 1, "the container runtime 'no-docker' is not installed");
  check_refused("pythonic", 1, "nowhere is no virtual environment");
  check_refused("wide", 1, "it needs 60000 cores");
}

TEST_CASE("a site's venv, model folder and variables reach the engine") {
  Rig rig;
  rig.write_program("sh", R"(echo "$VIRTUAL_ENV $GREETING" > seen; exec /bin/sh "$@")");
  fs::create_directory(rig.folder / "venv");
  fs::rename(rig.folder / "bin", rig.folder / "venv/bin");
  rig.write_site(fmt::format(R"(venvs: {{"some/*": venv}}
models: {{org/tiny: '{}'}}
environment: {{GREETING: $(hello)}}
)",
                             fixture("tiny-qwen3").string()));
  Entry entry = scripted();
  entry.model = "org/tiny";
  CHECK_FALSE(contains(rig.sweep_to(0, {entry}).errors, "only a label"));
  CHECK(read_text(rig.folder / "seen") == (rig.folder / "venv").string() + " $(hello)\n");
  CHECK(rig.column("model") == "org/tiny");
  check_contains(rig.infersweep({"recipe"}).output, "Virtual environment");
}

}  // namespace
}  // namespace infersweep::testing::runners_site_test
