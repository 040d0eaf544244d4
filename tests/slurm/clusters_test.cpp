// A login node with several clusters. Slurm's commands are stand-ins, since that takes a database.

#include "../runners/rig.hpp"

namespace infersweep::testing::slurm_clusters_test {
namespace {

/// The file of each cluster holds the state and name of its job 7. sbatch always picks "west", and
/// the job there stays pending. Each command prints what Slurm's does.
constexpr const char* slurm_commands = R"sh(clusters=${SLURM_CLUSTERS:-home}
for word do
  case $word in
    --clusters=*) clusters=${word#*=};;
    --job-name=*) name=${word#*=};;
    --noheader) is_bare=1;;
  esac
done
for cluster in $(echo "$clusters" | tr , ' '); do
  case ${0##*/} in
    sinfo) echo "infersweep|n1|$cluster*|(null)|8";;
    sbatch) echo "PENDING $name" > west
      [ ! -e loses-reply ] || { echo 'sbatch: error: Socket timed out' >&2; exit 1; }
      echo '7;west'; exit;;
    squeue) [ $is_bare ] || printf 'CLUSTER: %s\ninfersweep|JOBID|STATE|REASON|NODELIST|NAME\n' $cluster
      read -r state job < $cluster
      echo "infersweep|7|$state|Priority||$job"; [ ! $is_bare ] || touch followed;;
    scancel) sed -i 's/^[A-Z]*/CANCELLED/' $cluster; exit;;
  esac
done)sh";

struct Clusters : Rig {
  explicit Clusters(const std::string& options) {
    for (const char* command : {"sacct", "sbatch", "scancel", "sinfo", "squeue"}) {
      write_program(command, slurm_commands);
    }
    for (const char* cluster : {"home", "east"}) {
      folder.write(cluster, "RUNNING anothers\n");
    }
    write_site(fmt::format(
        "runners: {{far: {{device: cpu, slurm: {{partition: west, options: [{}]}}}}}}", options));
  }

  void check_only_ours_is_cancelled() const {
    CHECK(read_text(folder / "west").starts_with("CANCELLED"));
    CHECK(read_text(folder / "home") + read_text(folder / "east") ==
          "RUNNING anothers\nRUNNING anothers\n");
  }
};

TEST_CASE("a job on another cluster is followed and cancelled there") {
  const std::string options =
      GENERATE("--clusters=west", "-M, 'east,west'", "-Mwest", "--cluster, west", "");
  Clusters rig(options);
  rig.environment["SLURM_CLUSTERS"] = options.empty() ? "east,west" : "east";
  if (GENERATE(true, false)) {
    rig.folder.write("loses-reply", "");
  }
  rig.sweep_to(1, {scripted("2", "far")}, {"--queue-timeout", "0.1"});
  check_contains(rig.column("reason"), "Slurm job 7 of the cluster west is pending");
  rig.check_only_ours_is_cancelled();
}

TEST_CASE("clean and --resume cancel a dead sweep's job on its own cluster") {
  Clusters rig("'--clusters=east,west'");
  const auto sweep = rig.start({scripted("2", "far")}, {"--name", "night"});
  wait_until("the job is followed", [&] { return is_file(rig.folder / "followed"); });
  // The guard takes its name only once it runs, which may be after the first query of the job.
  wait_until("the guard runs", [&] { return find_helper(rig, "sweep-guard") > 0; });
  const int guard = find_helper(rig, "sweep-guard");
  REQUIRE(guard > 0);
  kill(guard, SIGKILL);
  sweep->process().signal(SIGKILL);
  sweep->finish();
  REQUIRE(read_text(rig.folder / "west").starts_with("PENDING"));

  rig.environment["SLURM_CLUSTERS"] = "east";
  const Finished later =
      GENERATE(true, false)
          ? rig.infersweep({"clean"})
          : rig.sweep_to(1, {scripted("2", "far")},
                         {"--name", "night", "--resume", "--queue-timeout", "0.1"});
  check_contains(later.output + later.errors, "cancelled Slurm job 7 of the cluster west");
  rig.check_only_ours_is_cancelled();
}

TEST_CASE("a held job waits until the queue's timeout, and one past a limit does not") {
  for (const auto& [status, reason] : std::map<std::string, std::string>{
           {"REQUEUE_HOLD|JobHeldUser", "of waiting"},
           {"PENDING|InvalidAccount", "of waiting"},
           {"PENDING|QOSMaxCpuPerNode", "can never start"},
           {"PENDING|DependencyNeverSatisfied", "can never start"}}) {
    const Clusters rig("--clusters=west");
    rig.write_program("squeue",
                      fmt::format("grep -q CANCELLED west || echo 'infersweep|7|{}||job'", status));
    rig.sweep_to(1, {scripted("2", "far")}, {"--queue-timeout", "0.1"});
    check_contains(rig.column("reason"), reason);
  }
}

}  // namespace
}  // namespace infersweep::testing::slurm_clusters_test
