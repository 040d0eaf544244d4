// A launcher that books its own nodes, as InferenceX's do.

#include "cluster.hpp"

namespace infersweep::testing::slurm_launcher_test {
namespace {

TEST_CASE("a launcher's allocation ends with it, and nobody else's does", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  rig.write_site("runners: {nodes: {script: launch_ours.sh, script-takes: all}}");
  // Of the four jobs, one is older, one has another name, and one is from another folder.
  cluster->ask({"salloc", "--no-shell", "--job-name=ours_0"});
  rig.folder.write("launch_ours.sh", R"(salloc --no-shell --job-name=other
(cd /; salloc --no-shell --job-name="$RUNNER_NAME")
mkdir clone; cd clone
salloc --no-shell --job-name="$RUNNER_NAME"
touch ../booked
until [ -e ../fail ]; do sleep 0.05; done
exit 1)");
  const auto sweep = rig.start({scripted("2", "nodes")}, {"--retries", "0"});
  wait_until("the launcher has its nodes", [&] { return is_file(rig.folder / "booked"); });
  CHECK(cluster->states() == "RUNNING RUNNING RUNNING RUNNING");

  if (const int signal = GENERATE(0, SIGINT, SIGKILL); signal == 0) {
    rig.folder.write("fail", "");
  } else {
    sweep->process().signal(signal);
  }
  cluster->wait_for_states("RUNNING RUNNING RUNNING CANCELLED");
}

}  // namespace
}  // namespace infersweep::testing::slurm_launcher_test
