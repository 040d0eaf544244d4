// Interrupts, kills and a Slurm that is slow, absent, talkative or takes its nodes back.

#include "cluster.hpp"

namespace infersweep::testing::slurm_trouble_test {
namespace {

const Entry on_nodes = scripted("2", "nodes");

/// Also leaves a process with a session of its own and no ear for SIGTERM.
constexpr const char* stubborn_engine = "setsid sh -c 'trap \"\" TERM; exec sleep 600' &\n";

/// It is the test's first job, and runs on n1.
void submit_anothers_job(const Cluster& cluster) {
  cluster.ask({"sbatch", "--exclusive", "-w", "n1", "-o", "/dev/null", "--wrap", "sleep 600"});
  cluster.wait_for_states("RUNNING");
}

TEST_CASE("an interrupt cancels exactly our running and pending jobs", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  submit_anothers_job(*cluster);
  cluster->wrap("scancel", R"(echo "$@" >> cancelled; exec $REAL "$@")");
  rig.script_engine(stubborn_engine);
  const auto sweep = rig.start({on_nodes}, joined(without_end, {"--repeat", "2"}));
  const int engine = rig.wait_for_launch(1).process;
  cluster->wait_for_states("RUNNING RUNNING PENDING");
  sweep->process().signal(SIGINT);

  Rig::finish(*sweep, 130);
  const std::string cancelled = read_text(rig.folder / "cancelled");
  const std::string running = cluster->job(2) + "\n";
  const std::string pending = cluster->job(3) + "\n";
  CHECK((cancelled == running + pending || cancelled == pending + running));
  cluster->wait_for_states("RUNNING CANCELLED CANCELLED");
  CHECK_FALSE(is_running(engine));
  CHECK(rig.rows().empty());
}

TEST_CASE("a sweep that is killed has its jobs cancelled by its guard", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  cluster->write_site("heartbeat-timeout: 600,");
  rig.script_engine(stubborn_engine);
  const auto sweep = rig.start({on_nodes}, joined(without_end, {"--repeat", "3"}));
  rig.wait_for_launch(2);
  cluster->wait_for_states("RUNNING RUNNING PENDING");
  sweep->process().signal(SIGKILL);
  cluster->wait_for_states("CANCELLED CANCELLED CANCELLED");
  wait_until("the nodes are idle", [&] { return cluster->nodes_are_idle(); });
}

/// As when its machine loses power.
void kill_with_guard(const Rig& rig, Program& sweep) {
  wait_until("the guard runs", [&] { return find_helper(rig, "sweep-guard") > 0; });
  const int guard = find_helper(rig, "sweep-guard");
  REQUIRE(guard > 0);
  kill(guard, SIGKILL);
  sweep.process().signal(SIGKILL);
  sweep.finish();
}

TEST_CASE("a job ends by itself when the heartbeat stops", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  cluster->write_site("heartbeat-timeout: 4,");
  rig.script_engine(stubborn_engine);
  const auto sweep = rig.start({on_nodes}, without_end);
  rig.wait_for_launch(1);
  kill_with_guard(rig, *sweep);
  cluster->wait_for_states("FAILED");
  CHECK(cluster->nodes_are_idle());
}

TEST_CASE("clean and --resume cancel what a dead sweep left and nothing else", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  submit_anothers_job(*cluster);
  cluster->write_site("heartbeat-timeout: 600,");
  const Arguments flags = {"--name", "night", "--repeat", "2"};
  const auto sweep = rig.start({on_nodes}, joined(without_end, flags));
  cluster->wait_for_states("RUNNING RUNNING PENDING");
  check_contains(rig.infersweep({"clean"}).errors, "is left alone");
  kill_with_guard(rig, *sweep);
  CHECK(cluster->states() == "RUNNING RUNNING PENDING");

  if (GENERATE(true, false)) {
    const Finished cleaned = rig.infersweep({"clean"});
    INFO(cleaned.errors);
    CHECK(cleaned.code == 0);
    check_contains(cleaned.output, "cancelled Slurm job " + cluster->job(3));
    cluster->wait_for_states("RUNNING CANCELLED CANCELLED");
    check_contains(rig.infersweep({"clean"}).errors, "Nothing was left");
  } else {
    check_contains(rig.sweep_to(0, {on_nodes}, joined(flags, {"--resume"})).errors,
                   "cancelled Slurm job " + cluster->job(2));
    CHECK(cluster->states() == "RUNNING CANCELLED CANCELLED COMPLETED COMPLETED");
  }
}

TEST_CASE("a preempted job is submitted again and a cancelled one is not", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  rig.script_engine("sleep 600");
  const auto sweep = rig.start({on_nodes});
  rig.wait_for_launch(1);
  cluster->ask({"srun", "--partition=urgent", "--nodes=2", "--exclusive", "true"});
  rig.wait_for_launch(2);
  cluster->ask({"scancel", cluster->job(3)});

  check_contains(Rig::finish(*sweep, 1).errors, "ended as PREEMPTED; trying again");
  CHECK(cluster->states() == "PREEMPTED COMPLETED CANCELLED");
  CHECK(rig.column("failure_class") == "allocation");
  check_contains(rig.column("reason"), "ended as CANCELLED");
}

TEST_CASE("a job waits for a partition that is down", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  cluster->ask({"scontrol", "update", "PartitionName=main", "State=DOWN"});
  cluster->wrap("squeue", R"($REAL "$@" | tee -a answers)");
  const auto sweep = cluster->rig.start({on_nodes});
  wait_until("the sweep has heard of it", [&] {
    return contains(read_tail(cluster->rig.folder / "answers", 4096), "PartitionDown");
  });
  cluster->ask({"scontrol", "update", "PartitionName=main", "State=UP"});
  Rig::finish(*sweep, 0);
  CHECK(cluster->states() == "COMPLETED");
}

TEST_CASE("a job that reaches its time limit says so", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  rig.script_engine("sleep 600");
  const auto sweep = rig.start({on_nodes});
  rig.wait_for_launch(1);
  cluster->ask({"scontrol", "update", "JobId=" + cluster->job(1), "EndTime=now+2"});
  Rig::finish(*sweep, 1);
  CHECK(rig.column("reason") == "Slurm job " + cluster->job(1) + " on n1 ended as TIMEOUT");
  CHECK(rig.column("attempt") == "1");
}

TEST_CASE("a controller that is away for a while loses nothing", "[waits]") {
  const auto cluster = Cluster::start_own();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  cluster->wrap("squeue", R"($REAL "$@" || { touch unanswered; exit 1; })");
  rig.script_engine("until [ -e unanswered ]; do sleep 0.05; done");
  const auto sweep = rig.start({on_nodes});
  rig.wait_for_launch(1);
  cluster->ask({"scontrol", "shutdown", "slurmctld"});
  wait_until("the sample is stored meanwhile", [&] { return rig.column("status") == "ok"; });
  cluster->boot("login");
  Rig::finish(*sweep, 0);
  CHECK(rig.launches().size() == 1);
  cluster->wait_for_states("COMPLETED");
}

TEST_CASE("wrappers' chatter and a lost reply to sbatch make no second job", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  for (const char* command : {"sbatch", "scancel", "sinfo", "squeue", "srun", "sacct"}) {
    cluster->wrap(command, R"(printf 'Welcome!\n4711\nQuota: 17|PENDING|x\n'; echo 'sbatch: 3' >&2
exec $REAL "$@")");
  }
  cluster->rig.sweep_to(0, {on_nodes});
  cluster->wrap("sbatch", R"($REAL "$@" > /dev/null
echo 'sbatch: error: Batch job submission failed: Socket timed out on send/recv operation' >&2
exit 1)");
  cluster->rig.sweep_to(0, {on_nodes});
  CHECK(cluster->states() == "COMPLETED COMPLETED");
}

// The job is real in what follows, and what is said of it is not: this cluster cannot requeue
// within two minutes, and has neither control groups nor a database.

TEST_CASE("query errors and a requeue give one success from one submission", "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  cluster->wrap("squeue", R"sh(echo >> questions
case $(wc -l < questions) in
  1|2|3) echo 'slurm_load_jobs error: Socket timed out on send/recv operation' >&2; exit 1;;
  4) state=RUNNING;;
  5) state=PREEMPTED;;
  6) state=PENDING;;
  *) touch restarted; exec $REAL "$@";;
esac
$REAL "$@" | sed "s/RUNNING/$state/")sh");
  cluster->rig.script_engine("until [ -e restarted ]; do sleep 0.05; done");
  cluster->rig.sweep_to(0, {on_nodes});
  CHECK(cluster->rig.column("attempt") == "1");
  CHECK(cluster->states() == "COMPLETED");
}

TEST_CASE("a job that the controller has forgotten gets its state from accounting",
          "[one-cluster]") {
  const auto cluster = Cluster::start();
  if (!cluster) {
    return;
  }
  Rig& rig = cluster->rig;
  rig.script_engine("exit 1");
  cluster->wrap("squeue", R"($REAL "$@" | grep -E 'PENDING|RUNNING|COMPLETING' ||
  { echo 'slurm_load_jobs error: Invalid job id specified' >&2; exit 1; })");
  int job = 0;
  for (const char* state : {"OUT_OF_MEMORY", "CANCELLED by 0"}) {
    cluster->wrap("sacct", fmt::format("echo '{}|{}'", cluster->job(++job), state));
    rig.sweep_to(1, {on_nodes});
    check_contains(rig.rows().back()["reason"].string(), fmt::format("ended as {}", state));
  }
  CHECK(rig.column("failure_class") == "out-of-memory allocation");
}

}  // namespace
}  // namespace infersweep::testing::slurm_trouble_test
