// What a plan makes the runner ask of sbatch, srun and the container runtimes, and what is refused.

#include "rig.hpp"
#include "runners/launch/plan_check.hpp"
#include "runners/launch/process_command.hpp"
#include "runners/runner.hpp"
#include "runners/site/site.hpp"

namespace infersweep::testing::runners_requests_test {
namespace {

using plan::LaunchPlan;
using plan::Text;

runners::Settings settings_of(const std::string& entry, const std::string& nodes = "") {
  const TempFolder folder;
  runners::Site site(folder.write("site.yaml", "runners: {b200-x: {" + entry + "}}"));
  site.keep_to_nodes(nodes);
  return site.settings_for("b200-x");
}

/// Returns the command that starts the plan's last process, with a "|" round each word.
std::string command_of(const LaunchPlan& plan, const std::string& entry) {
  const runners::Launch launch{.settings = settings_of(entry), .plan = plan, .log_folder = "/logs"};
  const plan::PlannedProcess& planned = plan.processes.back();
  const runners::StartedProcess process{
      .name = planned.name,
      .command = {.argv = {"engine"}},
      .seats = std::vector<runners::Seat>(planned.nodes()),
      .scratch = "/tmp/own",
      .image = {launch.settings.container_image_for(planned.image)},
      .setup = std::vector(planned.setup.size(), Arguments{"install"})};
  const std::vector<runners::Survey> nodes(planned.nodes());
  return "|" + join(runners::wrap(process, planned, launch, nodes).command.argv, "|") + "|";
}

/// Its first node has only a service. Two nodes for prefill follow, and then two for decode.
const LaunchPlan mixed = {
    {{.name = "etcd", .gpus = 0},
     {.name = "prefill", .node = 1, .gpus = 4, .mpi_nodes = 2, .hardware = "b200"},
     {.name = "decode", .node = 3, .gpus = 8, .mpi_nodes = 2, .hardware = "H200"}}};
const std::string both_kinds =
    "slurm: {partition: usual, hardware: {b200: {}, h200: {partition: hopper, gres: 'gpu:h200', "
    "constraint: ib, gpus-per-node: 8}}}, gpus-per-node: 4, exclusive: false, cores: 2";

TEST_CASE("a plan's batch options stand between the site's keys and its options") {
  LaunchPlan plan = {{{.gpus = 2}}};
  plan.batch_options = {"--cpus-per-gpu=16", "--mem=0", "--time=8:00:00", "--partition=x"};
  const std::string keys = "cores: 8, slurm: {partition: a, time-limit: '10', memory: 9G, ";
  const std::string start = "sbatch --nodes=1 --ntasks-per-node=1 --no-requeue ";
  CHECK(runners::describe_request(plan, settings_of(keys + "}")) ==
        start + "--gres=gpu:2 --exclusive --cpus-per-gpu=16 --mem=0 --time=8:00:00 --partition=x");
  CHECK(runners::describe_request(
            plan, settings_of(keys + "options: [-c, '4', --mem-per-cpu=1G, -py]}")) ==
        start + "--gres=gpu:2 --exclusive --time=8:00:00 -c 4 --mem-per-cpu=1G -py");
  CHECK(runners::describe_request(plan, settings_of(keys + "gres: none}")) ==
        start + "--cpus-per-task=8 --exclusive --mem=0 --time=8:00:00 --partition=x");
}

TEST_CASE("each kind of hardware is a component, and the load's node comes first") {
  LaunchPlan plan = mixed;
  plan.batch_options = {"--partition=x"};
  const std::string alike = "--ntasks-per-node=1 --no-requeue";
  const std::string b200 = "--nodes=3 " + alike + " --gres=gpu:4 --cpus-per-task=2 --partition=x";
  const std::string h200 =
      "--nodes=2 " + alike +
      " --cpus-per-task=2 --partition=hopper --constraint=ib --gres=gpu:h200:8";
  runners::check_plan(plan, settings_of(both_kinds));
  CHECK(runners::describe_request(plan, settings_of(both_kinds, "a b")) ==
        "sbatch " + b200 + " --nodelist=a : " + h200 + " --nodelist=b");
  plan.load_node = 3;
  CHECK(runners::describe_request(plan, settings_of(both_kinds)) ==
        "sbatch " + h200 + " : " + b200);
  plan.processes.pop_back();
  plan.load_node = 1;
  check_contains(command_of(plan, both_kinds), "|--nodes=2|--ntasks=8|--relative=0|");
  plan = mixed;
  std::swap(plan.processes.front(), plan.processes.back());
  plan.load_node = 1;
  check_contains(command_of(plan, both_kinds), "|--relative=2|");
  check_contains(command_of(mixed, both_kinds), "|--het-group=1|--mpi=pmix|--ntasks-per-node=8|");
  CHECK(settings_of(both_kinds).cluster_resources() !=
        settings_of(replace_all(both_kinds, "constraint: ib", "constraint: roce"))
            .cluster_resources());
}

TEST_CASE("a step gets its plan's options, and Pyxis's only under Pyxis") {
  LaunchPlan plan = {{{.image = "image", .gpus = 2, .mpi_nodes = 1}}};
  plan.processes[0].step_options = {"--mem=0", "--container-mount-home", "--mpi=pmi2"};
  const std::string bare = command_of(plan, "slurm: {step-options: [--mpi=cray_shasta]}");
  check_contains(bare, "|--mem=0|--mpi=cray_shasta|");
  CHECK_FALSE((contains(bare, "--container") || contains(bare, "--mpi=pmi")));

  const std::string pyxis = command_of(plan, "slurm: {}, container: pyxis");
  check_contains(pyxis, "|--mem=0|--container-mount-home|--mpi=pmi2|");
  CHECK_FALSE((contains(pyxis, "--no-container-mount-home") || contains(pyxis, "remap-root") ||
               contains(pyxis, "|-u|SLURM_JOBID|")));
  plan.processes[0].setup.emplace_back();
  check_contains(command_of(plan, "slurm: {}, container: pyxis"), "|--container-remap-root|");
  const std::string kept = command_of(
      plan, "slurm: {}, container: {runtime: pyxis, options: [--no-container-remap-root]}");
  check_contains(kept, "|--no-container-remap-root|");
  CHECK_FALSE(contains(kept, "|--container-remap-root|"));
}

TEST_CASE("each runtime gets a plan's mounts and a process's scratch folder") {
  LaunchPlan plan = {{{.image = "image"}}};
  plan.mounts = {{{{{Text::Part::Kind::folder}}}, "/logs"},
                 {Text::of("/theirs"), "/configs"},
                 {Text::of("/data"), "/data", "ro"},
                 {Text::of("tmpfs"), "/dev/shm", "size=100%"},
                 {Text::of("tmpfs"), "/fast", "size=1g,mode=700"}};
  const auto under = [&](const std::string& runtime) {
    return command_of(plan, "slurm: {}, mounts: ['/ours:/configs'], container: " + runtime);
  };
  check_contains(under("pyxis"),
                 "|--container-mounts=/ours:/configs,/data:/data:ro,tmpfs:/dev/shm:size=100%,"
                 "tmpfs:/fast:size=1g+mode=700,/logs/files:/logs,/logs/files:/logs/files,"
                 "/tmp/own:/tmp/own|");
  check_contains(under("podman"), "destination=/data,readonly|--tmpfs|/fast:size=1g,mode=700|");
  check_contains(under("podman"), "|--tmpfs|/tmp/own:exec,mode=1777|");
  check_contains(under("apptainer"), "destination=/data,readonly|--scratch|/fast|");
  check_contains(under("apptainer"), "source=/tmp/own,destination=/tmp/own|");
}

TEST_CASE("a plan that its runner cannot launch is refused with the cause") {
  const auto refusal = [](const std::string& entry,
                          const std::function<void(LaunchPlan&)>& change) {
    LaunchPlan plan = mixed;
    plan.processes[1].image = "image";
    change(plan);
    return error_of([&] { runners::check_plan(plan, settings_of(entry)); });
  };
  const auto as_it_is = [](LaunchPlan&) {};
  check_contains(refusal("", as_it_is), "only Slurm can choose a role's hardware");
  check_contains(refusal("slurm: {hardware: {h200: {}}}", as_it_is), "add 'slurm.hardware.b200'");
  CHECK(refusal("", [](LaunchPlan& plan) { plan.processes[2].hardware = "B200"; }) == "(no error)");
  check_contains(refusal(replace_all(both_kinds, "node: 8", "node: 6"), as_it_is),
                 "it needs 8 GPUs on a node of h200, and one has 6");
  check_contains(refusal(both_kinds + ", container: podman", as_it_is),
                 "prefill process is an MPI job on 2 nodes, which cannot run under podman");
  CHECK(refusal(both_kinds + ", container: apptainer", as_it_is) == "(no error)");
  check_contains(refusal(both_kinds + ", container: apptainer",
                         [](LaunchPlan& plan) { plan.processes[1].setup.emplace_back(); }),
                 "with set-up commands");

  const std::vector<std::pair<std::function<void(LaunchPlan&)>, const char*>> mistakes = {
      {[](auto& plan) { plan.processes[2].node = 2; },
       "node 2 would have to be both b200 and h200"},
      {[](auto& plan) { plan.processes[1].gpus = 0; }, "a task for each GPU, and has none"},
      {[](auto& plan) { plan.processes[1].argv = {Text::of(":")}; }, "would begin another program"},
      {[](auto& plan) { plan.load_node = 2; }, "from the first node of the MPI job prefill"},
      {[](auto& plan) { plan.batch_options = {"--wra=x"}; },
       "may not give sbatch the option --wra"},
      {[](auto& plan) { plan.batch_options = {"x.sh"}; }, "'x.sh' for sbatch is not --NAME"},
      {[](auto& plan) { plan.processes[0].step_options = {"--ntasks=2"}; },
       "srun the option --ntasks"},
      {[](auto& plan) { plan.mounts = {{Text::of("configs"), "/c"}}; }, "needs absolute paths"},
      {[](auto& plan) { plan.mounts = {{Text::of("/a"), "/a", "size=1"}}; }, "only a tmpfs takes"}};
  for (const auto& [change, cause] : mistakes) {
    check_contains(refusal(both_kinds, change), cause);
  }
}

TEST_CASE("a plan's description has what its processes need") {
  LaunchPlan plan = mixed;
  plan.processes[2].sees_all_gpus = true;
  plan.processes[2].port_counts = {{"events", 8}};
  plan.processes[2].step_options = {"--comment=a b"};
  plan.mounts = {{Text::of("tmpfs"), "/dev/shm", "size=100%"}};
  plan.load_node = 3;
  const std::string text = plan::describe(plan, [](const std::string&) { return ""; });
  check_contains(text, "    gpus: 0\n  prefill\n");
  check_contains(text, R"(    sees: all GPUs of its node
    mpi: 16 tasks on 2 nodes
    hardware: H200
    port range events: 8 ports
    step options: '--comment=a b'
  mount: tmpfs:/dev/shm:size=100%
  load from: node 3
)");
}

}  // namespace
}  // namespace infersweep::testing::runners_requests_test
