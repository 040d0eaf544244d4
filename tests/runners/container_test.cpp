#include "../slurm/cluster.hpp"
#include "runners/containers/command.hpp"
#include "runners/containers/images.hpp"

namespace infersweep::testing {
namespace {

using runners::Contained;

Contained command_for(const std::string& runtime, const std::string& device) {
  const std::vector<runners::Gpu> gpus =
      device == "cuda" ? std::vector<runners::Gpu>{{"2", "GPU-c"}, {"3", "GPU-d"}}
                       : std::vector<runners::Gpu>{{"2", "0000:13:00.0", "/dev/dri/renderD130"}};
  return runners::contained(
      {.argv = {"vllm", "serve", "$(x)"}, .environment = {{"A", "b c"}, {"HF_TOKEN", "hf_x"}}},
      {.runtime = runtime, .command = {runtime}, .options = {"--own"}},
      {.name = "ours",
       .image = "IMAGE",
       .mounts = {{"/cache", "/cache"}, {"/m", "/model", true}},
       .device = device,
       .gpus = gpus,
       .has_rdma = true});
}

void check_has(const Arguments& argv, std::initializer_list<const char*> runs_of_words) {
  const std::string line = "|" + join(argv, "|") + "|";
  for (const char* words : runs_of_words) {
    check_contains(line, fmt::format("|{}|", words));
  }
  CHECK_FALSE(contains(line, "hf_x"));
}

TEST_CASE("each runtime is given the job's devices, mounts and variables") {
  const Contained docker = command_for("docker", "cuda");
  check_has(docker.command.argv,
            {R"(--gpus|"device=GPU-c,GPU-d")", "--env|CUDA_VISIBLE_DEVICES=0,1", "--env|A=b c",
             "--env|HF_TOKEN", "--network|host", "--device|/dev/infiniband",
             "--mount|type=bind,source=/m,destination=/model,readonly",
             "--own|--entrypoint|vllm|IMAGE|serve|$(x)"});
  CHECK(docker.command.environment == Environment{{"HF_TOKEN", "hf_x"}});
  check_has(command_for("docker", "hip").command.argv,
            {"--device|/dev/kfd|--device|/dev/dri/renderD130", "--env|HIP_VISIBLE_DEVICES=0"});
  check_has(command_for("podman", "cuda").command.argv,
            {"--device|nvidia.com/gpu=GPU-c|--device|nvidia.com/gpu=GPU-d"});
  check_has(command_for("podman", "hip").command.argv, {"--group-add|keep-groups"});

  const Contained apptainer = command_for("apptainer", "cuda");
  check_has(apptainer.command.argv, {"exec|--cleanenv|--no-eval|--nv", "--own|IMAGE|vllm|serve"});
  CHECK(apptainer.command.environment.at("APPTAINERENV_CUDA_VISIBLE_DEVICES") == "2,3");
  check_has(command_for("apptainer", "hip").command.argv, {"--rocm"});

  const Contained pyxis = command_for("pyxis", "cuda");
  check_has(pyxis.step_options,
            {"--container-image=IMAGE", "--container-mounts=/cache:/cache,/m:/model:ro"});
  check_has(pyxis.command.argv, {"env|A=b c", "CUDA_VISIBLE_DEVICES=2,3|vllm|serve"});
}

TEST_CASE("an image file is pulled once, whole or not at all") {
  const Rig rig;
  const std::string calls = rig.folder / "calls";
  rig.write_program("enroot", fmt::format(R"sh(echo "$4" >> '{}'; printf abc > "$3"
case $4 in *busy*) echo 'curl: Too Many Requests' >&2; exit 1;; esac)sh",
                                          calls));
  const runners::ContainerSettings pyxis{
      .runtime = "pyxis", .command = {rig.folder / "bin/enroot"}, .image_folder = rig.folder / "i"};
  for (const char* name : {"nvcr.io/nvidia/trt:1", "nvcr.io#nvidia/trt:1", "vllm/vllm:1"}) {
    CHECK(runners::fetch_image(pyxis, name).digest ==
          "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  }
  for (int attempt = 0; attempt < 2; ++attempt) {
    check_contains(error_of([&] { runners::fetch_image(pyxis, "busy"); }), "cannot pull busy");
  }
  CHECK(read_text(calls) ==
        "docker://nvcr.io#nvidia/trt:1\ndocker://vllm/vllm:1\ndocker://busy\ndocker://busy\n");
}

/// A store of its own, with one image that holds just the libraries of our engine.
class Podman {
 public:
  explicit Podman(const Rig& rig) {
    const std::string script = R"sh(mkdir root
        cp -L --parents $(ldd "$1" | grep -o '/[^ ]*') root && tar -C root -cf image.tar .)sh";
    const std::string engine = program_folder() / "infersweep-engine";
    REQUIRE(run_to_end({"sh", "-ec", script, "sh", engine}, folder_.path()).code == 0);
    ask({"import", folder_ / "image.tar", "localhost/libraries:1"});
    rig.write_site(fmt::format("runners: {{cpu: {{ {} }} }}", setting()));
  }

  /// The limits are for a machine that is itself a container.
  [[nodiscard]] std::string setting() const {
    return fmt::format(R"(container: {{runtime: podman, command: ['{}'],
      options: [--ulimit, 'nofile=1024:1024', --ulimit, 'nproc=1024:1024'] }},)",
                       join(command_, "', '"));
  }

  std::string ask(const Arguments& arguments) const {
    const Finished finished = run_to_end(joined(command_, arguments));
    INFO(finished.errors);
    REQUIRE(finished.code == 0);
    return std::string(trim(finished.output));
  }

  [[nodiscard]] std::string containers() const { return ask({"ps", "--all", "--quiet"}); }
  [[nodiscard]] bool runs_one() const { return !ask({"ps", "--quiet"}).empty(); }

 private:
  TempFolder folder_;
  Arguments command_ = {"podman",        "--root",        folder_ / "store",
                        "--runroot",     folder_ / "run", "--storage-driver=vfs",
                        "--runtime=runc"};
};

const Entry boxed = {.more = "image: 'localhost/libraries:1',"};

TEST_CASE("our engine runs in a real container whose digest is recorded") {
  if (!can_make_namespaces()) {
    return;
  }
  const Rig rig;
  const Podman podman(rig);
  rig.sweep_to(0, {boxed}, {"--out", "with, a: comma"});
  const std::string digest =
      podman.ask({"image", "inspect", "--format={{.Digest}}", "localhost/libraries:1"});
  CHECK(rig.rows().at(0)["provenance"]["image_digest"].string() == digest);
  check_contains(rig.infersweep({"recipe"}).output, digest);
  CHECK(podman.containers().empty());
}

TEST_CASE("no container outlives a sweep that is interrupted or killed") {
  if (!can_make_namespaces()) {
    return;
  }
  const Rig rig;
  const Podman podman(rig);
  const auto sweep = rig.start({boxed}, without_end);
  wait_until("the container runs", [&] { return podman.runs_one(); });
  SECTION("by itself") {
    sweep->process().signal(GENERATE(SIGINT, SIGKILL));
    wait_until("it is removed", [&] { return podman.containers().empty(); });
  }
  SECTION("by clean, if its supervisor is killed too") {
    const Arguments victims = {std::to_string(sweep->process().id()),
                               std::to_string(find_helper(rig, "sweep-worker")),
                               std::to_string(find_helper(rig, "sweep-keeper"))};
    REQUIRE(std::ranges::count(victims, "0") == 0);
    run_to_end(joined({"kill", "-STOP"}, victims));
    run_to_end(joined({"kill", "-KILL"}, {victims.rbegin(), victims.rend()}));
    sweep->finish();
    CHECK(podman.runs_one());
    check_contains(rig.infersweep({"clean"}).output, "removed the container");
    CHECK(podman.containers().empty());
  }
}

TEST_CASE("a container runs under Slurm") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  const Podman podman(cluster->rig);
  cluster->write_site("", podman.setting());
  Entry entry = boxed;
  entry.runner = "nodes";
  cluster->rig.sweep_to(0, {entry});
  CHECK(cluster->rig.rows().at(0)["provenance"]["image_digest"].present());
  CHECK(podman.containers().empty());
}

}  // namespace
}  // namespace infersweep::testing
