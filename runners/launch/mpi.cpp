#include "runners/launch/mpi.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"

namespace infersweep::runners {
namespace {

/// Its arguments are our loopback library, the session's folder, the number of mpirun's words,
/// those words and the command. Open MPI 4 has no setting that keeps mpirun off the other
/// interfaces. The tasks do not get the library, since a KV cache's transfer needs the network
/// cards.
constexpr const char* mpirun_script = R"sh(library=$1; count=$3; kept=$LD_PRELOAD
export OMPI_MCA_orte_tmpdir_base="$2" PRTE_MCA_prte_tmpdir_base="$2"; shift 3
[ ! -f "$library" ] || export LD_PRELOAD="${kept:+$kept:}$library" INFERSWEEP_REFUSE_IPV6=1
for word do
  shift
  [ "$count" != 0 ] || set -- "$@" env -u INFERSWEEP_REFUSE_IPV6 "LD_PRELOAD=$kept"
  set -- "$@" "$word"
  count=$((count - 1))
done
exec "$@")sh";

/// It prints the names of the variables with which a task joins its job.
constexpr const char* listing_pmi_variables = R"sh(pmi_variables() {
  env | while IFS== read -r name value; do
    case $name in *[!A-Za-z0-9_]* | PMIX_MCA_*) ;; PMI_* | PMIX_*) echo "$name" ;; esac
  done
}
)sh";

/// Its arguments are words of the form NODE:NAME=VALUE, then "--" and the command. A set-up or a
/// help runs without INFERSWEEP_MPI_VARIABLES, or by loading MPI it would join the job in the
/// task's place.
constexpr const char* task_script = R"sh(while [ "$1" != -- ]; do
  case $1 in "$SLURM_NODEID":*) export "${1#*:}" ;; esac
  shift
done
shift
export INFERSWEEP_MPI_NODE="$SLURM_NODEID" INFERSWEEP_MPI_LOCAL_RANK="$SLURM_LOCALID"
names="SLURM_JOB_ID SLURM_JOBID SLURM_NODELIST SLURM_STEP_ID"
for name in $(pmi_variables); do names="$names $name"; done
export INFERSWEEP_MPI_VARIABLES="$names"
exec "$@")sh";

/// PMIx's server shares some of a job's data through files in a folder of its own.
constexpr const char* apptainer_script =
    R"sh(for name in $(pmi_variables) $(env | sed -n 's/^\(SLURM_[A-Z0-9_]*\)=.*/\1/p'); do
  export "APPTAINERENV_$name=$(printenv "$name")"
done
[ ! -d "$PMIX_SERVER_TMPDIR" ] ||
  export APPTAINER_BIND="${APPTAINER_BIND:+$APPTAINER_BIND,}$PMIX_SERVER_TMPDIR"
exec "$@")sh";

/// Returns "" for a process outside any container.
std::string runtime_for(const plan::PlannedProcess& process, const Settings& settings) {
  return settings.container_image_for(process.image).empty() ? "" : settings.container->runtime;
}

}  // namespace

MpiStart mpi_start_of(const plan::PlannedProcess& process, const Settings& settings) {
  if (process.mpi_nodes == 0) {
    return MpiStart::none;
  }
  // Only Pyxis puts a node's tasks into one container.
  const bool suits_srun = is_among(runtime_for(process, settings), {"", "pyxis"});
  return settings.slurm && (suits_srun || process.mpi_nodes > 1) ? MpiStart::srun
                                                                 : MpiStart::mpirun;
}

void check_mpi_job(const plan::PlannedProcess& process, const plan::LaunchPlan& plan,
                   const Settings& settings) {
  if (process.mpi_nodes == 0) {
    return;
  }
  if (process.mpi_tasks() < 1) {
    fail("its {} process is an MPI job with a task for each GPU, and has none", process.name);
  }
  if (std::ranges::count(process.argv, ":", &plan::Text::symbolic) > 0) {
    fail("its {} process is an MPI job, where the argument ':' would begin another program",
         process.name);
  }
  if (plan.load_node > process.node && plan.load_node < process.node + process.mpi_nodes) {
    fail("its load must come from the first node of the MPI job {}, or from none of them",
         process.name);
  }
  const std::string runtime = runtime_for(process, settings);
  if (mpi_start_of(process, settings) != MpiStart::srun || is_among(runtime, {"", "pyxis"})) {
    return;
  }
  if (runtime != "apptainer") {
    fail(
        "its {} process is an MPI job on {}, which cannot run under {}; use Pyxis, Apptainer or "
        "a venv",
        process.name, count_of(process.mpi_nodes, "node"), runtime);
  }
  if (!process.setup.empty()) {
    fail(
        "its {} process is an MPI job on {} with set-up commands, and under Apptainer each task "
        "has a container of its own; use Pyxis, a venv or an image that needs no set-up",
        process.name, count_of(process.mpi_nodes, "node"));
  }
}

Argv mpirun_starter(int tasks, const std::string& session_folder) {
  // The tasks talk through shared memory, so they open no port for MPI.
  const std::string line = fmt::format(
      "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 "
      "--mca btl self,vader -n {}",
      tasks);
  const std::vector<std::string_view> mpirun = split(line, ' ');
  Argv words = {"/bin/sh", "-c", mpirun_script, "start-mpi", module_path("loopback")};
  words.insert(words.end(), {session_folder, std::to_string(mpirun.size())});
  words.insert(words.end(), mpirun.begin(), mpirun.end());
  return words;
}

Argv as_mpi_task(const Argv& argv, const std::vector<std::map<std::string, std::string>>& by_node) {
  Argv whole = {"/bin/sh", "-c", std::string(listing_pmi_variables) + task_script, "task"};
  for (std::size_t node = 0; node < by_node.size(); ++node) {
    for (const auto& [name, value] : by_node[node]) {
      whole.push_back(fmt::format("{}:{}={}", node, name, value));
    }
  }
  whole.emplace_back("--");
  whole.insert(whole.end(), argv.begin(), argv.end());
  return whole;
}

Argv passing_mpi_to_apptainer(const Argv& argv) {
  Argv whole = {"/bin/sh", "-c", std::string(listing_pmi_variables) + apptainer_script, "task"};
  whole.insert(whole.end(), argv.begin(), argv.end());
  return whole;
}

std::vector<std::string> variables_that_mislead_mpi(const Argv& argv) {
  std::vector<std::string> names = inherited_pmi_variables();
  names.insert(names.end(), {"SLURM_JOBID", "SLURM_NODELIST", "SLURM_STEP_ID"});
  // It need not be the first word, since a script of ours may start it.
  if (std::ranges::any_of(argv, [](const std::string& word) {
        return is_among(fs::path(word).filename().native(), {"mpirun", "mpiexec"});
      })) {
    // Newer versions read it too. Other programs keep it, since srun needs it.
    names.emplace_back("SLURM_JOB_ID");
  }
  return names;
}

std::vector<std::string> inherited_pmi_variables() {
  std::vector<std::string> names;
  for (const auto& variable : environment_variables()) {
    const std::string& name = variable.first;
    if (name.starts_with("PMI_") || (name.starts_with("PMIX_") && !name.starts_with("PMIX_MCA_") &&
                                     name != "PMIX_INSTALL_PREFIX")) {
      names.push_back(name);
    }
  }
  return names;
}

}  // namespace infersweep::runners
