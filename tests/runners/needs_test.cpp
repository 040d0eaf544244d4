// What a process may need of this machine: MPI tasks, port ranges, others' GPUs and a scratch
// folder.

#include "mpi_rig.hpp"
#include "platform/network.hpp"

namespace infersweep::testing::runners_needs_test {
namespace {

TEST_CASE("without Slurm, mpirun starts an MPI job's tasks and listens only on loopback") {
  Rig rig;
  add_mpi_engine(rig, noting_setup_and_help);
  rig.add_nvidia_driver();
  rig.environment["CUDA_VISIBLE_DEVICES"] = "3,1";
  rig.write_site("runners: {cuda: {gpus-per-node: 2}}");
  rig.script_engine(
      R"sh(for socket in $(readlink /proc/$PPID/fd/* | grep socket | tr -cd '0-9\n'); do
  awk -v inode=$socket '$10 == inode && $4 == "0A" {print $2}' /proc/net/tcp /proc/net/tcp6
done > listens
echo "[$LD_PRELOAD]" > preloads)sh");
  rig.sweep_to(0, {one_worker("cuda", 2)});

  const std::string log = read_text(fs::path(rig.column("folder")) / "server.log");
  for (const int rank : {0, 1}) {
    check_contains(log, fmt::format("task {} on {} has 3,1 and '--kept 1', and sums to 1\n", rank,
                                    host_name()));
  }
  CHECK(read_text(rig.folder / "set-ups") == "begins " + host_name() + "\nends\n");
  CHECK(read_text(rig.folder / "helps") == "asked\n");
  const std::string listens = read_text(rig.folder / "listens");
  for (const std::string_view address : split(trim(listens), '\n')) {
    CHECK(address.starts_with("0100007F:"));
  }
  CHECK_FALSE(contains(read_text(rig.folder / "preloads"), "loopback"));
  CHECK_FALSE(is_running(noted_process(rig, "stray-1")));
}

TEST_CASE("a process sees its node's GPUs, or those that its own list stands for") {
  Rig rig;
  rig.add_nvidia_driver();
  rig.environment["CUDA_VISIBLE_DEVICES"] = "3,2,1,0";
  edit_file(rig.folder / "recipes/scripted.yaml", "service:", R"(    gpus: 1
  first:
    command: &print [sh, -c, 'echo "[$CUDA_VISIBLE_DEVICES]"; exec sleep 600']
    node: 1
    gpus: 1
    environment: {CUDA_VISIBLE_DEVICES: "7"}
  listed: {command: *print, node: 1, gpus: 1, environment: {CUDA_VISIBLE_DEVICES: "1"}}
  wide: {command: *print, node: 1, gpus: 1, sees-all-gpus: true}
service:)");
  const bool has_gpus = GENERATE(true, false);
  if (!has_gpus) {
    rig.environment["CUDA_VISIBLE_DEVICES"] = "inherited";
  }
  Entry entry = scripted("2", has_gpus ? "cuda" : "cpu");
  entry.tp = 4;
  rig.sweep_to(0, {entry});

  const fs::path folder = rig.column("folder");
  CHECK(read_text(folder / "first.log") == "[7]\n");
  CHECK(read_text(folder / "listed.log") == (has_gpus ? "[1]\n" : "[inherited]\n"));
  CHECK(read_text(folder / "wide.log") == (has_gpus ? "[2,1,0]\n" : "[inherited]\n"));
  CHECK(rig.rows().at(0)["provenance"]["processes"].at(3)["gpus"].size() == (has_gpus ? 1 : 0));
}

TEST_CASE("a scratch folder is private, and goes with its process") {
  Rig rig;
  make_folder(rig.environment["TMPDIR"] = rig.folder / "tmp");
  rig.write_recipe("SCRATCH: '${scratch}',");
  rig.script_engine(R"sh(echo "$(stat -c %a "$SCRATCH")$(ls -A "$SCRATCH") ${SCRATCH%/*}" > seen
mkdir "$SCRATCH/data" && touch "$SCRATCH/data/file" && echo "$SCRATCH" > scratch)sh");
  const bool is_killed = GENERATE(false, true);
  const auto sweep = rig.start({scripted()}, is_killed ? without_end : Arguments());
  if (is_killed) {
    wait_until("it is used", [&] { return read_tail(rig.folder / "scratch", 1) == "\n"; });
    const int worker = find_helper(rig, "sweep-worker");
    REQUIRE(worker != 0);
    sweep->process().signal(SIGSTOP);
    kill(worker, SIGKILL);
    sweep->process().kill();
    wait_until("it is removed",
               [&] { return !fs::exists(trim(read_text(rig.folder / "scratch"))); });
  } else {
    Rig::finish(*sweep, 0);
    CHECK(list_folder(rig.folder / "tmp").empty());
  }
  CHECK(read_text(rig.folder / "seen") == fmt::format("700 {}\n", rig.environment["TMPDIR"]));
}

TEST_CASE("leased port ranges are low, and never overlap") {
  std::vector<PortLease> leases;
  std::set<int> ports;
  for (int turn = 0; turn < 24; ++turn) {
    for (const int count : {64, 11, 1}) {
      const int first = leases.emplace_back(count).port();
      for (int port = first; port < first + count; ++port) {
        REQUIRE(ports.insert(port).second);
      }
    }
  }
  CHECK(*ports.rbegin() < 32768);
  check_contains(error_of([] { PortLease(9000); }), "no 9000 consecutive ports");
}

TEST_CASE("a process's port range is kept from other leases") {
  Rig rig;
  rig.write_recipe("FIRST: '${server.events-port}',");
  edit_file(rig.folder / "recipes/scripted.yaml",
            "    command:", "    port-ranges: {events: 25}\n    command:");
  rig.script_engine(R"sh(for offset in 0 10 20; do
  grep -c "@infersweep-port-$((FIRST + offset))@" /proc/net/unix
done > claims)sh");
  rig.sweep_to(0, {scripted()});
  CHECK(read_text(rig.folder / "claims") == "1\n1\n1\n");
}

}  // namespace
}  // namespace infersweep::testing::runners_needs_test
