#include "runners/launch/process_command.hpp"

#include <algorithm>
#include <random>

#include <fmt/core.h>

#include "core/strings.hpp"
#include "crypto/job_token.hpp"
#include "platform/machine.hpp"
#include "platform/supervisor.hpp"
#include "runners/containers/command.hpp"
#include "runners/launch/flag_fitter.hpp"
#include "runners/launch/setup.hpp"
#include "runners/slurm/step.hpp"

namespace infersweep::runners {
namespace {

/// If two mounts are at one place, the site's counts.
std::vector<Mount> mounts_of(const Launch& launch, const Command& command) {
  std::vector<Mount> mounts = launch.settings.mounts;
  std::vector<Mount> ours = launch.mounts;
  ours.push_back({launch.folder(), launch.folder()});
  if (const auto library = command.environment.find(preload_variable);
      library != command.environment.end()) {
    ours.push_back({library->second, library->second, true});
  }
  for (const Mount& mount : ours) {
    if (std::ranges::count(mounts, mount.target, &Mount::target) == 0) {
      mounts.push_back(mount);
    }
  }
  std::ranges::stable_sort(mounts, {}, &Mount::target);  // An outer one would hide an inner one.
  return mounts;
}

Contained in_container(Command command, const StartedProcess& process, const Launch& launch,
                       const Survey& node, const std::string& name,
                       const std::string& overlay_folder) {
  const Settings& settings = launch.settings;
  command.environment.insert(launch.inherited.begin(), launch.inherited.end());
  if (settings.device == "hip" && !node.visible_to_rocm.empty()) {
    command.environment.try_emplace("ROCR_VISIBLE_DEVICES", node.visible_to_rocm);
  }
  // Without root, Podman may not make a set of CPUs.
  const bool can_pin = settings.container->runtime == "docker" || own_user_id() == 0;
  const bool has_all_cpus = std::ssize(node.cpus) >= online_cpus();
  return contained(command, *settings.container,
                   {.name = name,
                    .image = process.image.handle,
                    .mounts = mounts_of(launch, command),
                    .device = settings.device,
                    .gpus = process.gpus,
                    .cpus = can_pin && !has_all_cpus ? node.cpus : std::vector<int>(),
                    .has_rdma = !settings.rdma_devices.empty(),
                    .may_have_start_up_file = process.image.may_have_start_up_file,
                    .limits = settings.container->detaches() ? container_limits(*settings.container)
                                                             : std::map<std::string, std::string>(),
                    .overlay_folder = overlay_folder});
}

/// A set-up's changes to an Apptainer image go to the node's own disk, since an overlay does not
/// work on most cluster file systems. The site's options may make the image writable in another
/// way.
std::string overlay_folder_for(const StartedProcess& process, const ContainerSettings& container,
                               const std::string& name) {
  const bool is_writable = std::ranges::any_of(container.options, [](const std::string& option) {
    return option.starts_with("--writable");
  });
  if (container.runtime != "apptainer" || process.setup.empty() || is_writable) {
    return "";
  }
  const std::string parent = environment_variable("APPTAINER_TMPDIR")
                                 .value_or(environment_variable("TMPDIR").value_or("/tmp"));
  return fmt::format("{}/{}-{:08x}", parent, name, std::random_device()());
}

/// Open MPI takes these for orders from Slurm. With them, mpirun starts its ranks on the job's
/// first node, wherever it runs itself, and a program that starts MPI without mpirun aborts.
std::vector<std::string> variables_that_mislead_mpi(const std::vector<std::string>& argv) {
  std::vector<std::string> names = {"SLURM_JOBID", "SLURM_NODELIST", "SLURM_STEP_ID"};
  // It need not be the first word, since a script of ours may start it.
  if (std::ranges::any_of(argv, [](const std::string& word) {
        return is_among(std::filesystem::path(word).filename().native(), {"mpirun", "mpiexec"});
      })) {
    // Newer versions read it too. Other programs keep it, since srun needs it.
    names.emplace_back("SLURM_JOB_ID");
  }
  // Our own steps get none of these, but the sweep itself may run within a step.
  for (const auto& variable : environment_variables()) {
    const std::string& name = variable.first;
    if (name.starts_with("PMI_") || (name.starts_with("PMIX_") && !name.starts_with("PMIX_MCA_") &&
                                     name != "PMIX_INSTALL_PREFIX")) {
      names.push_back(name);
    }
  }
  return names;
}

void add_host_variables(std::map<std::string, std::string>& variables,
                        const StartedProcess& process, const Settings& settings) {
  if (settings.uses_gpus()) {
    variables.merge(variables_showing(settings.device, process.gpus));
  }
  if (!process.venv.empty()) {
    variables.try_emplace("PATH", environment_variable("PATH").value_or("/usr/bin:/bin"));
    variables["PATH"].insert(0, process.venv + "/bin:");
    variables["VIRTUAL_ENV"] = process.venv;
  }
}

}  // namespace

std::string flag_value(std::string_view flag, const std::vector<std::string>& argv) {
  std::string value;
  for (std::size_t index = 0; index < argv.size(); ++index) {
    if (argv[index] == flag && index + 1 < argv.size()) {
      value = argv[index + 1];
    } else if (argv[index].starts_with(std::string(flag) + "=")) {
      value = argv[index].substr(flag.size() + 1);
    }
  }
  return value;
}

std::filesystem::path Launch::log_of(const std::string& process) const {
  return log_folder / (safe_file_name(process) + ".log");
}

std::filesystem::path Launch::setup_record_of(const std::string& process) const {
  return folder() / (safe_file_name(process) + ".packages");
}

Wrapped wrap(const StartedProcess& process, const Launch& launch, const Survey& node) {
  const Settings& settings = launch.settings;
  Command command = process.command;
  command.environment.merge(settings.variables());
  command.unset = variables_that_mislead_mpi(command.argv);
  if (launch.plan.processes.size() > 1) {
    static const std::string token = random_secret();  // A worker has only one launch.
    command.environment[job_token_variable] = token;
  }
  if (!launch.kernel_choices.empty()) {
    command.environment.try_emplace("INFERSWEEP_GPU_CHOICES", launch.kernel_choices_file());
  }
  if (!process.setup.empty()) {
    command.argv = after_setup(process.setup, command.argv, launch.setup_record_of(process.name));
  }

  Wrapped wrapped;
  Supervision supervision;
  if (process.image.handle.empty()) {
    add_host_variables(command.environment, process, settings);
  } else {
    const std::string name =
        fmt::format("{}-{}", launch.work_folder.filename().string(), safe_file_name(process.name));
    supervision.scratch_folder = overlay_folder_for(process, *settings.container, name);
    const Contained inside =
        in_container(command, process, launch, node, name, supervision.scratch_folder);
    command = inside.command;
    if (!inside.step_options.empty()) {
      // We may not be able to run within the image, so there Slurm alone ends the processes. srun
      // answers SIGTERM by killing them all at once.
      return {supervised(slurm::as_step(command, *settings.slurm, process.node, process.name,
                                        inside.step_options))};
    }
    if (settings.container->detaches()) {
      wrapped.container = name;
      supervision.clean_up = removal_of(*settings.container, name);
    }
  }
  if (!settings.slurm) {
    wrapped.command = supervised(command, supervision);
    return wrapped;
  }
  supervision.program = settings.program_folder + "/infersweep";
  wrapped.command =
      slurm::as_step(supervised(command, supervision), *settings.slurm, process.node, process.name);
  wrapped.command.errors = launch.work_folder / (safe_file_name(process.name) + ".srun");
  return wrapped;
}

}  // namespace infersweep::runners
