#pragma once

#include "rig.hpp"

namespace infersweep::testing {

/// Makes the scripted engine's workers MPI jobs. Each task sums the ranks with a real MPI program,
/// and prints a line. Then the first one serves, while the others wait. `more` goes into the
/// process.
inline void add_mpi_engine(const Rig& rig, const std::string& more = "") {
  rig.folder.write("sum.c", R"(#include <mpi.h>
#include <stdio.h>
int main(void) {
  int rank = 0, sum = 0;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  printf("%d", sum);
  return MPI_Finalize();
})");
  REQUIRE(run_to_end({"mpicc", "sum.c", "-o", "sum"}, rig.folder.path()).code == 0);
  rig.folder.write("task.sh", R"sh(echo $$ > "task-$PMIX_RANK"
echo "task $PMIX_RANK on $(uname -n) has ${CUDA_VISIBLE_DEVICES:-none} and '$*', and sums to $(./sum)"
[ -d "$SCRATCH" ] && echo "$SCRATCH" > scratch
[ "$PMIX_RANK" != 0 ] || exec sh engine.sh
trap 'exit 0' USR1
setsid sleep 600 &
echo $! > "stray-$PMIX_RANK"
wait
)sh");
  rig.folder.write("recipes/scripted.yaml", R"(processes:
  server:
    command: [sh, task.sh]
    worker: true
    mpi: true
    environment: {BIN: "${bin}", MODEL: "${model-path}", NAME: "${model}", SCRATCH: "${scratch}",
      HOST: "${leader.host}", PORT: "${leader.port}", OMPI_MCA_pml: ob1}
)" + more + R"(
service: {process: server, health-path: /health}
)");
}

/// These keys of a process note each run of its set-up and its help, and any PMI variable there.
inline const std::string noting_setup_and_help = R"yaml(    setup:
    - [sh, -c, 'echo "begins $(uname -n)$PMIX_RANK" >> set-ups; sleep 0.2; echo ends >> set-ups']
    help: [sh, -c, 'echo "asked$PMIX_RANK" >> helps; echo "  --kept"']
    flags: {--kept: 1, --gone: 2}
    where-missing: {--gone: omit})yaml";

/// Returns an entry with one worker of so many GPUs.
inline Entry one_worker(const std::string& runner, int gpus) {
  Entry entry = scripted("2", runner);
  entry.more += "disagg: false,";
  entry.roles = fmt::format(
      "prefill: {{num-worker: 1, tp: {}, ep: 1, dp-attn: false}}, "
      "decode: {{num-worker: 0, tp: 1, ep: 1, dp-attn: false}}",
      gpus);
  return entry;
}

/// Returns the id that a task has written to that file.
inline int noted_process(const Rig& rig, const std::string& file) {
  wait_until(file + " is written",
             [&] { return read_tail(rig.folder / file, 20).ends_with('\n'); });
  return std::stoi(read_text(rig.folder / file));
}

}  // namespace infersweep::testing
