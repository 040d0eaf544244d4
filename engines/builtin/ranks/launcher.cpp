#include "ranks/launcher.hpp"

#include <algorithm>
#include <random>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "crypto/job_token.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"

namespace infersweep::ranks {
namespace {

/// mpirun takes about three seconds to end a frozen rank, and crashes if it is signalled meanwhile.
constexpr double parting_seconds = 5;

/// Open MPI's settings, unless the user has made them.
void tune_mpi(Command& command) {
  const auto suggest = [&](const std::string& setting, const std::string& value) {
    const std::string name = "OMPI_MCA_" + setting;
    command.environment[name] = environment_variable(name.c_str()).value_or(value);
  };
  suggest("mpi_yield_when_idle", "1");
  suggest("btl_vader_single_copy_mechanism", "none");  // Containers often forbid the others.
  if (const auto interface = environment_variable("GLOO_SOCKET_IFNAME")) {
    suggest("btl_tcp_if_include", *interface);
  }
}

/// Preloads `library` into mpirun, but not into the ranks, which open no port. It is named by its
/// descriptor, because LD_PRELOAD cannot hold a path with a space or a colon.
void keep_on_loopback(Command& mpirun, const File& library) {
  const std::string inherited = environment_variable("LD_PRELOAD").value_or("");
  mpirun.shared.push_back(library.descriptor());
  mpirun.environment["INFERSWEEP_REFUSE_IPV6"] = "1";
  mpirun.environment["LD_PRELOAD"] =
      fmt::format("{} /proc/self/fd/{}", inherited, library.descriptor());
  mpirun.argv.insert(mpirun.argv.begin() + 1, {"-x", "LD_PRELOAD=" + inherited});
}

/// Otherwise a user's mpiruns on one machine share a folder, and one that ends may remove it just
/// as another starts. mpirun itself creates and removes the folder that is named here.
void use_own_session_folder(Command& mpirun) {
  const fs::path parent = environment_variable("OMPI_MCA_orte_tmpdir_base")
                              .value_or(environment_variable("TMPDIR").value_or("/tmp"));
  mpirun.environment["OMPI_MCA_orte_top_session_dir"] =
      parent / fmt::format("ompi.{:08x}", std::random_device()());
}

std::vector<std::string> mpirun_for(const Layout& layout) {
  if (!is_program("mpirun")) {
    fail("several ranks on CPUs need Open MPI's mpirun, which is not on the PATH");
  }
  // Under Slurm it would otherwise spread over the whole allocation.
  return {"mpirun",
          "--allow-run-as-root",
          "--oversubscribe",
          "--bind-to",
          "none",
          "--mca",
          "ras",
          "^slurm",
          "--mca",
          "plm",
          "^slurm",
          "--mca",
          "pml",
          "ob1",
          "--mca",
          "btl",
          "self,vader",
          "-n",
          std::to_string(layout.ranks)};
}

std::vector<std::string> srun_for(const Layout& layout, const std::vector<std::string>& hosts) {
  if (!environment_variable("SLURM_JOB_ID")) {
    fail("ranks on the CPUs of several nodes ({}) need a Slurm allocation", join(hosts, ", "));
  }
  return {"srun",
          "--mpi=pmix",
          "--overlap",
          "--whole",
          "--cpu-bind=none",
          "--export=ALL",
          "--kill-on-bad-exit",
          "--job-name=ranks",
          "--distribution=block",
          "--nodelist=" + join(hosts, ","),
          fmt::format("--nodes={}", layout.nodes),
          fmt::format("--ntasks={}", layout.ranks),
          fmt::format("--ntasks-per-node={}", layout.node_ranks())};
}

}  // namespace

Launcher::Launcher(const Layout& layout, int node, const std::vector<std::string>& hosts) {
  Command command{.argv = layout.command, .environment = {{job_token_variable, layout.token}}};
  command.argv.insert(command.argv.end(), {"--rank-of", layout.address});
  if (!layout.uses_mpi) {
    // NCCL and RCCL would otherwise listen for each other on the first outward interface.
    if (layout.nodes == 1 && !environment_variable("NCCL_SOCKET_IFNAME")) {
      command.environment["NCCL_SOCKET_IFNAME"] = "lo";
    }
    command.argv.insert(command.argv.end(), {"--rank", ""});
    for (int index = 0; index < layout.node_ranks(); ++index) {
      command.argv.back() = std::to_string(node * layout.node_ranks() + index);
      children_.emplace_back("rank " + command.argv.back(), command);
    }
    return;
  }
  const bool is_one_host = std::ranges::count(hosts, hosts.front()) == std::ssize(hosts);
  const std::vector<std::string> starter =
      is_one_host ? mpirun_for(layout) : srun_for(layout, hosts);
  command.argv.insert(command.argv.begin(), starter.begin(), starter.end());
  tune_mpi(command);
  std::optional<File> library;
  if (is_one_host) {
    use_own_session_folder(command);
    keep_on_loopback(command, library.emplace(module_path("loopback"), File::Mode::read));
  }
  children_.emplace_back(starter.front(), command);
}

Launcher::~Launcher() {
  const double deadline = monotonic_seconds() + parting_seconds;
  for (Child& child : children_) {
    try {
      child.process.wait(std::max(0.0, deadline - monotonic_seconds()));
    } catch (const std::exception&) {
      return;  // Its destructor ends it all the same.
    }
  }
}

std::string Launcher::find_ended() {
  for (Child& child : children_) {
    if (const auto status = child.process.wait()) {
      return fmt::format("{} {}", child.name, status->describe());
    }
  }
  return "";
}

std::string node_name() {
  return environment_variable("SLURMD_NODENAME").value_or(host_name());
}

}  // namespace infersweep::ranks
