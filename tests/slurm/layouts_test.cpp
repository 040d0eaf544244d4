// MPI jobs, roles on different hardware, and the choice of the load's node, on a real cluster.

#include "../runners/mpi_rig.hpp"
#include "channel/messages.hpp"
#include "cluster.hpp"

namespace infersweep::testing::slurm_layouts_test {
namespace {

TEST_CASE("an MPI job sums over both nodes after one set-up on each", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  add_mpi_engine(rig, noting_setup_and_help);
  rig.add_nvidia_driver();
  // The job has fewer cores than tasks, and its nodes give it different GPUs.
  cluster->write_site("", "gpus-per-node: 2, exclusive: false, cores: 1,");
  cluster->ask({"sbatch", "--nodelist=n2", "--gres=gpu:1", "--mem=1", "--wrap=exec sleep 600"});
  cluster->wait_for_states("RUNNING");
  rig.sweep_to(0, {one_worker("gpus", 4)}, {"--retries", "0"});

  const JsonField row = rig.rows().at(0);
  const std::string log = read_text(fs::path(row["folder"].string()) / "server.log");
  for (const char* task :
       {"0 on n1 has 0,1", "1 on n1 has 0,1", "2 on n2 has 1,2", "3 on n2 has 1,2"}) {
    check_contains(log, fmt::format("task {} and '--kept 1', and sums to 6\n", task));
  }
  const std::string setups = read_text(rig.folder / "set-ups");
  CHECK(replace_all(replace_all(setups, "n1", "N"), "n2", "N") ==
        "begins N\nends\nbegins N\nends\n");
  CHECK((contains(setups, "n1") && contains(setups, "n2")));
  CHECK(read_text(rig.folder / "helps") == "asked\n");
  CHECK(row["avg_total_gpu_power_w"].number(0, 1e4) == Approx(100 + 200 + 200 + 300));
  CHECK(row["provenance"]["processes"].at(0)["hosts"].at(1).string() == "n2");
  CHECK_FALSE(is_running(noted_process(rig, "stray-3")));
  CHECK_FALSE(fs::exists(trim(read_text(rig.folder / "scratch"))));
}

TEST_CASE("nothing is left of an MPI job that loses a task or its sweep", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  add_mpi_engine(rig);
  cluster->write_site("", "gpus-per-node: 1,");
  const std::string ending =
      GENERATE("a task dies", "a task exits with 0", "the sweep", "the sweep, with Pyxis");
  INFO(ending);
  if (contains(ending, "Pyxis")) {
    // This stand-in makes no container, but its tasks have no supervisors either.
    cluster->wrap("srun", R"([ "$1" != --help ] || exec echo --container-image
for word do shift; case $word in --container-* | --no-container-*) ;; *) set -- "$@" "$word";; esac
done; exec $REAL "$@")");
    cluster->write_site(
        "", fmt::format("gpus-per-node: 1, container: {{runtime: pyxis, image-folder: i}}, "
                        "images: {{'*': '{}'}},",
                        rig.folder.write("image.sqsh", "").string()));
  }
  const auto sweep = rig.start({one_worker("nodes", 2)}, joined(without_end, {"--retries", "0"}));
  const int stray = noted_process(rig, "stray-1");
  rig.wait_for_launch(1);
  if (ending.starts_with("a task")) {
    const bool dies = ending == "a task dies";
    kill(noted_process(rig, "task-1"), dies ? SIGSEGV : SIGUSR1);
    Rig::finish(*sweep, 1);
    // srun's own exit code is that of the other task, which it ends.
    check_contains(rig.column("reason"), dies ? "the server process was killed by signal 11"
                                              : "the server process exited with code 0");
  } else {
    sweep->process().kill();
  }
  wait_until("the nodes are idle", [&] { return cluster->nodes_are_idle(); });
  CHECK_FALSE(is_running(stray));
  CHECK_FALSE(fs::exists(trim(read_text(rig.folder / "scratch"))));
}

TEST_CASE("roles on different hardware are one heterogeneous job", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  add_mpi_engine(rig);
  edit_file(rig.folder / "recipes/scripted.yaml", "service: {process: server,", R"(  front:
    command: [sh, engine.sh]
    gpus: 0
    starts-last: true
    environment: {BIN: "${bin}", MODEL: "${model-path}", NAME: "${model}",
      HOST: "${front.host}", PORT: "${front.port}"}
service: {process: front,)");
  edit_file(rig.folder / "recipes/scripted.yaml", "    mpi: true",
            "    mpi: true\n    health-path: /health");
  Entry entry = scripted("2", "gpus");
  entry.more += "disagg: true, kv-p2p-transfer: nixl,";
  entry.roles =
      "prefill: {num-worker: 1, tp: 1, ep: 1, dp-attn: false, hardware: b200}, "
      "decode: {num-worker: 1, tp: 2, ep: 1, dp-attn: false, hardware: h200}";

  cluster->write_site("hardware: {b200: {partition: second}},");
  check_contains(rig.sweep_to(1, {entry}).errors, "add 'slurm.hardware.h200' to the site file");
  cluster->write_site("hardware: {b200: {partition: second}, h200: {partition: second}},");
  check_contains(rig.sweep_to(1, {entry}).errors, "the partitions of its hardware have 1 in all");
  CHECK(cluster->states().empty());

  cluster->write_site("hardware: {b200: {partition: second}, h200: {constraint: first}},");
  rig.sweep_to(0, {entry}, {"--retries", "0"});
  CHECK(join(cluster->jobs("%T %N %b"), ",") ==
        "COMPLETED n2 gres:gpu:standin:1,COMPLETED n1 gres:gpu:standin:2");
  const JsonField row = rig.rows().at(0);
  const fs::path folder = row["folder"].string();
  check_contains(read_text(folder / "prefill-0.log"), "task 0 on n2 has 0 and '', and sums to 0");
  check_contains(read_text(folder / "decode-0.log"), "task 1 on n1 has 0,1 and '', and sums to 1");
  CHECK(row["provenance"]["placement"]["slurm_nodes"].string() == "n2 n1");

  // Slurm writes such a job's id in another way, also while it waits.
  cluster->write_site(
      "hardware: {b200: {partition: second}, h200: {constraint: first, options: [--time=3-0]}},");
  check_contains(rig.sweep_to(1, {entry}).errors, "can never start: PartitionTimeLimit");
  CHECK(cluster->states() == "COMPLETED COMPLETED CANCELLED CANCELLED");
}

TEST_CASE("the load comes from the plan's node for it, and an idle node has no figures",
          "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  rig.add_nvidia_driver();
  edit_file(rig.folder / "recipes/scripted.yaml",
            "  server:", "  store: {command: [sleep, '600'], gpus: 0}\n  server:\n    node: 1");
  // No recipe has a key for it, so the test changes the plan on its way to the worker.
  cluster->wrap("sbatch", R"(for last do :; done; echo "$last" > work
until [ -e changed ]; do sleep 0.02; done; exec $REAL "$@")");
  const auto sweep = rig.start({scripted("2", "gpus")}, {"--retries", "0"});
  wait_until("it is submitted", [&] { return read_tail(rig.folder / "work", 1) == "\n"; });
  const fs::path file = fs::path(trim(read_text(rig.folder / "work"))) / "to-worker-0";
  sweep::LaunchSpec spec = sweep::decode_launch_spec(read_text(file));
  spec.launch.plan.load_node = 1;
  if (GENERATE(true, false)) {
    spec.launch.plan.processes.erase(spec.launch.plan.processes.begin());
  }
  write_file(file, encode(spec));
  rig.folder.write("changed", "");
  Rig::finish(*sweep, 0);

  const JsonField row = rig.rows().at(0);
  CHECK(row["provenance"]["machine"]["host"].string() == "n1");
  CHECK(rig.launches().at(0).host == "n1");
  CHECK(row["avg_total_gpu_power_w"].number(0, 1e4) == Approx(100));
}

}  // namespace
}  // namespace infersweep::testing::slurm_layouts_test
