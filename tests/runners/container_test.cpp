#include "../slurm/cluster.hpp"
#include "runners/containers/command.hpp"
#include "runners/containers/images.hpp"

namespace infersweep::testing::runners_container_test {
namespace {

using runners::Contained;

Contained command_for(const std::string& runtime, const std::string& device) {
  const std::vector<runners::Gpu> gpus =
      device == "cuda" ? std::vector<runners::Gpu>{{"2", "GPU-c"}, {"3", "GPU-d"}}
                       : std::vector<runners::Gpu>{{"2", "0000:13:00.0", "/dev/dri/renderD130"}};
  return runners::contained({.argv = {"vllm", "serve", "$(x)"},
                             .environment = {{"A", "b c"}, {"HF_TOKEN", "hf_x"}},
                             .unset = {"SLURM_JOBID"}},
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
  check_has(pyxis.command.argv,
            {"env|-u|SLURM_JOBID|A=b c", "CUDA_VISIBLE_DEVICES=2,3|vllm|serve"});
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

TEST_CASE("a pinned image is named as Apptainer and every version of enroot read it") {
  const Rig rig;
  rig.write_program("enroot", R"sh(printf %s "$4" > "$3")sh");
  const runners::ContainerSettings pyxis{
      .runtime = "pyxis", .command = {rig.folder / "bin/enroot"}, .image_folder = rig.folder / "i"};
  for (const auto& [name, source] : std::map<std::string, std::string>{
           {"vllm/vllm@sha256:ab", "docker://vllm/vllm:sha256:ab"},
           {"vllm:v1@sha256:ab", "docker://vllm:sha256:ab"},
           {"docker://nvcr.io#nvidia/trt:1@sha256:ab", "docker://nvcr.io#nvidia/trt:sha256:ab"},
           {"localhost:5000/trt@sha256:ab", "docker://localhost:5000#trt:sha256:ab"}}) {
    const runners::Image image = runners::fetch_image(pyxis, name);
    CHECK(read_text(image.handle) == source);
    CHECK(image.digest == "sha256:ab");
  }
  rig.write_program("apptainer", R"sh([ "$1" != pull ] || printf %s "$3" > "$2")sh");
  const runners::ContainerSettings apptainer{.runtime = "apptainer",
                                             .command = {rig.folder / "bin/apptainer"},
                                             .image_folder = rig.folder / "i"};
  CHECK(read_text(runners::fetch_image(apptainer, "host:5000/vllm:v1@sha256:ab").handle) ==
        "docker://host:5000/vllm@sha256:ab");
}

TEST_CASE("Docker's limits are raised unless it may not, or the site has set them") {
  const Rig rig;
  runners::ContainerSettings docker{.runtime = "docker", .command = {rig.folder / "bin/docker"}};
  const auto line = [&] {
    return join(runners::contained({.argv = {"x"}}, docker,
                                   {.device = "cpu", .limits = runners::container_limits(docker)})
                    .command.argv,
                " ");
  };
  rig.write_program("docker", "echo '[name=seccomp,profile=builtin name=cgroupns]'");
  check_contains(line(), "--ulimit memlock=-1:-1 --ulimit stack=67108864:67108864");
  docker.options = {"--ulimit=memlock=64"};
  CHECK_FALSE(contains(line(), "memlock=-1"));
  rig.write_program("docker", "echo '[name=seccomp,profile=builtin name=rootless]'");
  CHECK_FALSE(contains(line(), "stack"));
}

TEST_CASE("a set-up under Apptainer writes to an overlay on disk, which is removed") {
  Rig rig;
  rig.write_program("apptainer", R"sh([ "$1" = exec ] || exit 0
until [ "$1" = --overlay ]; do shift; done
mkdir -m 0 "$2/work" && echo "$2" > overlay; exit 1)sh");
  rig.write_site(
      fmt::format("runners: {{cpu: {{container: {{runtime: apptainer, image-folder: "
                  "i}}}}}}\nimages: {{'*': '{}'}}",
                  rig.folder.write("image.sif", "").string()));
  edit_file(rig.folder / "recipes/scripted.yaml",
            "    command:", "    setup: [[pip, install, x]]\n    command:");
  make_folder(rig.environment["APPTAINER_TMPDIR"] = rig.folder / "scratch");
  rig.sweep_to(1, {scripted()});
  CHECK(read_text(rig.folder / "overlay").starts_with((rig.folder / "scratch/").string()));
  CHECK(list_folder(rig.folder / "scratch").empty());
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

  /// Adds an image that also has shells, and a start-up file that notes that it was read.
  void add_image_with_start_up_file(const std::string& name, const std::string& user = "0") const {
    const std::string script =
        R"sh(cp -L --parents /bin/sh /bin/bash /bin/sleep $(ldd /bin/bash | grep -o '/[^ ]*') root
        echo 'export FROM_START_UP=read' > root/start-up && tar -C root -cf image.tar .)sh";
    REQUIRE(run_to_end({"sh", "-ec", script}, folder_.path()).code == 0);
    ask({"import", "--change", "ENV BASH_ENV=/start-up", "--change", "USER " + user,
         folder_ / "image.tar", name});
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

TEST_CASE("a real container reads its image's start-up file, and its arguments stay text") {
  if (!can_make_namespaces()) {
    return;
  }
  const Rig rig;
  const Podman podman(rig);
  podman.add_image_with_start_up_file("some/image");
  rig.folder.write("recipes/scripted.yaml", R"yaml(processes:
  server:
    command: [/bin/sh, -c, 'echo "$FROM_START_UP|$1|$2|"; exit 1', sh, 'a  "b" $(c) *', '']
service: {process: server, health-path: /health}
)yaml");
  rig.sweep_to(1, {scripted()});
  check_contains(rig.column("reason"), R"(read|a  "b" $(c) *||)");
}

TEST_CASE("flags are fitted within a real container, whose user may be anybody") {
  if (!can_make_namespaces()) {
    return;
  }
  const Rig rig;
  const Podman podman(rig);
  podman.add_image_with_start_up_file("some/image", "1234");
  rig.folder.write("recipes/scripted.yaml", R"yaml(processes:
  server:
    command: [/bin/sh, -c, 'echo "started with $*"; exit 1', sh]
    help: [/bin/sh, -c, 'echo "  --kept, --$FROM_START_UP"']
    flags: {--kept: 1, --gone: 2, --old: 3}
    where-missing: {--gone: omit, --old: --read}
service: {process: server, health-path: /health}
)yaml");
  rig.sweep_to(1, {scripted()});
  check_contains(rig.column("reason"), "started with --kept 1 --read 3");
}

TEST_CASE("a real container reads a model whose files are links into a hub cache") {
  if (!can_make_namespaces()) {
    return;
  }
  const Rig rig;
  const Podman podman(rig);
  const fs::path snapshot = rig.folder / "cache/models--own--tiny/snapshots/abc";
  make_folder(snapshot);
  for (const fs::path& file : list_folder(fixture("tiny-qwen3"))) {
    const std::string name = file.filename();
    const bool is_blob = name != "config.json";
    const fs::path copy = rig.folder.write(
        (is_blob ? "cache/models--own--tiny/blobs/" : "elsewhere/") + name, read_text(file));
    fs::create_symlink(is_blob ? copy.lexically_relative(snapshot) : copy, snapshot / name);
  }
  make_folder(rig.folder / "a/b");
  fs::create_symlink(snapshot, rig.folder / "a/b/linked");
  const fs::path named = GENERATE(true, false) ? snapshot : rig.folder / "a/b/linked";
  rig.write_site(fmt::format("{}\nmodels: {{own/tiny: '{}'}}", read_text(rig.folder / "site.yaml"),
                             named.string()));
  Entry entry = boxed;
  entry.model = "own/tiny";
  rig.sweep_to(0, {entry});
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

TEST_CASE("a container runs under Slurm", "[one-cluster]") {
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
}  // namespace infersweep::testing::runners_container_test
