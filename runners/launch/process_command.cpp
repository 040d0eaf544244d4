#include "runners/launch/process_command.hpp"

#include <algorithm>
#include <random>

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "crypto/job_token.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "platform/supervisor.hpp"
#include "runners/containers/command.hpp"
#include "runners/launch/flag_fitter.hpp"
#include "runners/launch/mpi.hpp"
#include "runners/launch/setup.hpp"
#include "runners/slurm/step.hpp"

namespace infersweep::runners {
namespace {

std::vector<std::string> private_folders_of(const StartedProcess& process) {
  std::vector<std::string> folders = {process.scratch, process.mpi_session};
  std::erase(folders, "");
  return folders;
}

/// If two mounts are at one place, the site's counts, and then the plan's.
std::vector<Mount> mounts_of(const StartedProcess& process, const Launch& launch,
                             const Command& command) {
  std::vector<Mount> ours = to_vector(launch.plan.mounts, [&](const plan::PlannedMount& planned) {
    Mount mount{planned.source.resolve({}, launch.folder()), planned.target};
    mount.read_only = !mount.is_tmpfs() && planned.options == "ro";
    mount.tmpfs_options = mount.is_tmpfs() ? planned.options : "";
    return mount;
  });
  ours.insert(ours.end(), launch.mounts.begin(), launch.mounts.end());
  ours.push_back({launch.folder(), launch.folder()});
  if (const auto library = command.environment.find(preload_variable);
      library != command.environment.end()) {
    ours.push_back({library->second, library->second, true});
  }
  if (const std::string library = module_path("loopback");
      !process.mpi_session.empty() && is_file(library)) {
    ours.push_back({library, library, true});
  }
  for (const std::string& folder : private_folders_of(process)) {
    ours.push_back(launch.settings.container->detaches()
                       ? Mount{"tmpfs", folder, false, "exec,mode=1777"}
                       : Mount{folder, folder});
  }
  std::vector<Mount> mounts = launch.settings.mounts;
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
                    .mounts = mounts_of(process, launch, command),
                    .device = settings.device,
                    .gpus = process.seats.front().visible_gpus,
                    .cpus = can_pin && !has_all_cpus ? node.cpus : std::vector<int>(),
                    .has_rdma = !settings.rdma_devices.empty(),
                    .may_have_start_up_file = process.image.may_have_start_up_file,
                    .limits = settings.container->detaches() ? container_limits(*settings.container)
                                                             : std::map<std::string, std::string>(),
                    .overlay_folder = overlay_folder,
                    .needs_root = !process.setup.empty()});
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

/// Returns the variables that show each node's tasks their GPUs, but for any that are `given`.
std::vector<std::map<std::string, std::string>> gpu_variables_by_node(
    const StartedProcess& process, const Settings& settings, const std::vector<Survey>& nodes,
    const std::map<std::string, std::string>& given) {
  std::vector<std::map<std::string, std::string>> by_node(nodes.size());
  for (std::size_t index = 0; index < nodes.size() && settings.uses_gpus(); ++index) {
    by_node[index] = variables_showing(settings.device, process.seats[index].visible_gpus);
    if (settings.device == "hip" && !nodes[index].visible_to_rocm.empty()) {
      by_node[index]["ROCR_VISIBLE_DEVICES"] = nodes[index].visible_to_rocm;
    }
    std::erase_if(by_node[index], [&](const auto& each) { return given.contains(each.first); });
  }
  return by_node;
}

/// `of_pyxis` is empty unless Pyxis runs the process.
Command in_step(const Command& command, const plan::PlannedProcess& planned, const Launch& launch,
                const slurm::Options& of_pyxis) {
  const Settings& settings = launch.settings;
  slurm::StepRequest step{.name = planned.name,
                          .first_node = slurm::job_node_of(launch.plan, planned.node),
                          .options = planned.step_options};
  if (mpi_start_of(planned, settings) == MpiStart::srun) {
    step.nodes = planned.mpi_nodes;
    step.mpi_tasks_per_node = *planned.gpus;
  }
  if (of_pyxis.empty()) {
    std::erase_if(step.options, [](const std::string& option) {
      return option.starts_with("--container-") || option.starts_with("--no-container-");
    });
  } else {
    step.options =
        slurm::overlaid(slurm::overlaid(of_pyxis, step.options), settings.container->options);
  }
  Command srun = slurm::as_step(command, *settings.slurm, step);
  std::ranges::copy(inherited_pmi_variables(), std::back_inserter(srun.unset));
  return srun;
}

/// Returns whether Slurm starts MPI for the process, which then needs Slurm's variables.
bool gets_mpi_from_slurm(const plan::PlannedProcess& planned, const Settings& settings) {
  const MpiStart start = mpi_start_of(planned, settings);
  return start == MpiStart::srun ||
         (start == MpiStart::none && settings.slurm &&
          !is_among(slurm::value_of_option(planned.step_options, "--mpi"), {"", "none"}));
}

void add_host_variables(std::map<std::string, std::string>& variables,
                        const StartedProcess& process, const Settings& settings) {
  if (settings.uses_gpus()) {
    variables.merge(variables_showing(settings.device, process.seats.front().visible_gpus));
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

std::filesystem::path Launch::setup_lock_of(const std::string& venv) const {
  return folder() / fmt::format("set-up-{:016x}.lock", stable_hash(venv));
}

std::vector<std::string> StartedProcess::folders_on_nodes(const Settings& settings) const {
  return !image.handle.empty() && settings.container->detaches() ? std::vector<std::string>()
                                                                 : private_folders_of(*this);
}

Wrapped wrap(const StartedProcess& process, const plan::PlannedProcess& planned,
             const Launch& launch, const std::vector<Survey>& nodes) {
  const Settings& settings = launch.settings;
  const bool is_contained = !process.image.handle.empty();
  const bool has_tasks = mpi_start_of(planned, settings) == MpiStart::srun;
  Command command = process.command;
  command.environment.merge(settings.variables());
  if (!gets_mpi_from_slurm(planned, settings)) {
    command.unset = variables_that_mislead_mpi(command.argv);
  }
  if (launch.plan.processes.size() > 1) {
    static const std::string token = random_secret();  // A worker has only one launch.
    command.environment[job_token_variable] = token;
  }
  if (!launch.kernel_choices.empty()) {
    command.environment.try_emplace("INFERSWEEP_GPU_CHOICES", launch.kernel_choices_file());
  }
  if (!process.setup.empty()) {
    command.argv = after_setup(process.setup, command.argv, launch.setup_record_of(process.name),
                               is_contained ? fs::path() : launch.setup_lock_of(process.venv));
  }
  Supervision supervision;
  if (has_tasks) {
    command.argv = as_mpi_task(
        command.argv, gpu_variables_by_node(process, settings, nodes, command.environment));
  } else {
    supervision.leftovers = process.folders_on_nodes(settings);  // Tasks would share them.
  }

  Wrapped wrapped;
  if (!is_contained) {
    add_host_variables(command.environment, process, settings);
  } else {
    const std::string name =
        fmt::format("{}-{}", launch.work_folder.filename().string(), safe_file_name(process.name));
    supervision.scratch_folder = overlay_folder_for(process, *settings.container, name);
    const Contained inside =
        in_container(command, process, launch, nodes.front(), name, supervision.scratch_folder);
    command = inside.command;
    if (!inside.step_options.empty()) {
      // We may not be able to run within the image, so there Slurm alone ends the processes. srun
      // answers SIGTERM by killing them all at once.
      return {supervised(in_step(command, planned, launch, inside.step_options))};
    }
    if (settings.container->detaches()) {
      wrapped.container = name;
      supervision.clean_up = removal_of(*settings.container, name);
    } else if (has_tasks) {
      command.argv = passing_mpi_to_apptainer(command.argv);
    }
  }
  if (!settings.slurm) {
    wrapped.command = supervised(command, supervision);
    return wrapped;
  }
  supervision.program = settings.program_folder + "/infersweep";
  wrapped.command = in_step(supervised(command, supervision), planned, launch, {});
  wrapped.command.errors = launch.work_folder / (safe_file_name(process.name) + ".srun");
  return wrapped;
}

}  // namespace infersweep::runners
