#include "runners/containers/command.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"
#include "secrets/secret_names.hpp"

namespace infersweep::runners {
namespace {

constexpr std::uint64_t stack_bytes = 64 * mebibyte;

bool is_rootless_docker(const ContainerSettings& container) {
  constexpr double answer_seconds = 120;
  Command question{.argv = container.command};
  question.argv.insert(question.argv.end(), {"info", "--format", "{{.SecurityOptions}}"});
  return contains(capture(question, answer_seconds, throw_if_interrupted).output, "rootless");
}

/// Podman runs as our descendant.
bool podman_may_raise_limits(const ContainerSettings& container) {
  const bool is_root = own_user_id() == 0 || container.command.front().ends_with("sudo");
  return is_root && may_raise_hard_limits();
}

using Words = std::vector<std::string>;
using Variables = std::map<std::string, std::string>;

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

/// --mount and --gpus are read as a line of CSV.
std::string csv_field(const std::string& text) {
  const bool is_plain = text.find_first_of(",\"\n") == std::string::npos;
  return is_plain ? text : '"' + replace_all(text, "\"", "\"\"") + '"';
}

/// These runtimes share the host's /dev/shm, so a tmpfs there would only cut the container off.
void add_mounts(Words& argv, const std::string& runtime, const std::vector<Mount>& mounts) {
  for (const Mount& mount : mounts) {
    if (!mount.is_tmpfs()) {
      append(argv, {"--mount", fmt::format("type=bind,{},{}{}", csv_field("source=" + mount.source),
                                           csv_field("destination=" + mount.target),
                                           mount.read_only ? ",readonly" : "")});
    } else if (mount.target == "/dev/shm") {
      continue;
    } else if (runtime == "apptainer") {
      append(argv, {"--scratch", mount.target});
    } else {
      const std::string& options = mount.tmpfs_options;
      append(argv, {"--tmpfs", options.empty() ? mount.target : mount.target + ":" + options});
    }
  }
}

/// A proxy's address may hold a password.
bool is_private(const std::string& name, const std::string& value) {
  return is_secret_name(name) || (contains(value, "://") && contains(value, "@"));
}

/// The GPUs keep the host's numbers only where the container is given them all.
Variables gpu_variables(const Enclosure& enclosure, bool sees_only_its_own) {
  if (enclosure.device == "cpu") {
    return {};
  }
  const int count = static_cast<int>(enclosure.gpus.size());
  if (sees_only_its_own) {
    return variables_showing(enclosure.device, assumed_gpus(count));
  }
  return variables_showing(enclosure.device, enclosure.gpus);
}

bool has_render_nodes(const Enclosure& enclosure) {
  return std::ranges::none_of(enclosure.gpus, &std::string::empty, &Gpu::render_node);
}

Words gpu_flags(const std::string& runtime, const Enclosure& enclosure) {
  Words flags;
  if (enclosure.gpus.empty()) {
    return flags;
  }
  if (enclosure.device == "hip") {
    // ROCm maps memory in ways that the default profile forbids.
    flags = {"--group-add",    runtime == "podman" ? "keep-groups" : "video",
             "--security-opt", "seccomp=unconfined",
             "--device",       "/dev/kfd"};
    if (!has_render_nodes(enclosure)) {
      append(flags, {"--device", "/dev/dri"});
      return flags;
    }
    for (const Gpu& gpu : enclosure.gpus) {
      append(flags, {"--device", gpu.render_node});
    }
  } else if (runtime == "docker") {
    flags = {"--gpus", csv_field("device=" + join(to_vector(enclosure.gpus, &Gpu::name), ","))};
  } else {
    for (const Gpu& gpu : enclosure.gpus) {
      append(flags, {"--device", "nvidia.com/gpu=" + gpu.name()});
    }
  }
  return flags;
}

/// The site's options have the last word on each.
Words limit_flags(const ContainerSettings& container, const Enclosure& enclosure) {
  const std::string options = join(container.options, " ");
  Variables limits = enclosure.limits;
  if (enclosure.has_rdma) {
    limits["memlock"] = "-1";  // RDMA fails without it, so the container had better not start.
  }
  Words flags;
  for (const auto& [name, value] : limits) {
    if (!contains(options, name + "=")) {
      append(flags, {"--ulimit", fmt::format("{0}={1}:{1}", name, value)});
    }
  }
  if (container.runtime == "podman" && !contains(options, "--pids-limit")) {
    flags.emplace_back("--pids-limit=-1");  // Its default of 2,048 counts every rank's threads.
  }
  return flags;
}

/// TensorRT-LLM's image sets LD_LIBRARY_PATH only in a start-up file, which bash reads even for a
/// command. Neither shell takes the arguments for anything but text.
Command after_start_up_file(Command command) {
  constexpr const char* script = R"(if [ -n "$BASH_ENV" ] && command -v bash >/dev/null; then )"
                                 R"(exec bash -c 'exec "$@"' bash "$@"; fi; exec "$@")";
  command.argv.insert(command.argv.begin(), {"/bin/sh", "-c", script, "sh"});
  return command;
}

Contained in_docker_or_podman(const Command& inner, const ContainerSettings& container,
                              const Enclosure& enclosure) {
  Command outer{.argv = container.command, .output = inner.output};
  Words& argv = outer.argv;
  append(argv, {"run", "--rm", "--name", enclosure.name, "--network", "host", "--ipc", "host",
                "--security-opt", "label=disable"});
  append(argv, gpu_flags(container.runtime, enclosure));
  if (enclosure.has_rdma) {
    append(argv, {"--device", "/dev/infiniband", "--cap-add", "IPC_LOCK"});
  }
  append(argv, limit_flags(container, enclosure));
  if (!enclosure.cpus.empty()) {
    append(argv, {"--cpuset-cpus", fmt::format("{}", fmt::join(enclosure.cpus, ","))});
  }
  add_mounts(argv, container.runtime, enclosure.mounts);

  Variables variables = inner.environment;
  const bool is_narrowed = enclosure.device == "cuda" || has_render_nodes(enclosure);
  if (is_narrowed) {
    variables.erase("ROCR_VISIBLE_DEVICES");
  }
  variables.merge(gpu_variables(enclosure, is_narrowed));
  for (const auto& [name, value] : variables) {
    if (is_private(name, value)) {
      outer.environment[name] = value;
      append(argv, {"--env", name});
    } else {
      append(argv, {"--env", fmt::format("{}={}", name, value)});
    }
  }
  append(argv, container.options);
  append(argv, {"--entrypoint", inner.argv.front(), enclosure.image});
  argv.insert(argv.end(), inner.argv.begin() + 1, inner.argv.end());
  return {outer};
}

Contained in_apptainer(const Command& inner, const ContainerSettings& container,
                       const Enclosure& enclosure) {
  Command outer{.argv = container.command, .output = inner.output};
  // Without --no-eval, a shell would read the variables and the arguments.
  append(outer.argv, {"exec", "--cleanenv", "--no-eval"});
  if (!enclosure.gpus.empty()) {
    outer.argv.emplace_back(enclosure.device == "hip" ? "--rocm" : "--nv");
  }
  if (!enclosure.overlay_folder.empty()) {
    // --writable-tmpfs holds only 64 MiB by default, for all but root.
    append(outer.argv, {"--overlay", enclosure.overlay_folder});
  }
  add_mounts(outer.argv, container.runtime, enclosure.mounts);
  append(outer.argv, container.options);
  outer.argv.push_back(enclosure.image);
  append(outer.argv, inner.argv);

  Variables variables = inner.environment;
  variables.merge(gpu_variables(enclosure, false));
  variables.try_emplace("PYTHONNOUSERSITE", "1");  // The home folder is mounted, packages and all.
  for (const auto& [name, value] : variables) {
    outer.environment["APPTAINERENV_" + name] = value;
  }
  return {outer};
}

Contained in_pyxis(const Command& inner, const Enclosure& enclosure) {
  Words mounts;
  for (const Mount& mount : enclosure.mounts) {
    if ((mount.source + mount.target).find_first_of(",:") != std::string::npos) {
      fail("Pyxis cannot mount {}, since the path holds a comma or a colon", mount.source);
    }
    const std::string flags = mount.read_only ? "ro" : replace_all(mount.tmpfs_options, ",", "+");
    mounts.push_back(
        fmt::format("{}:{}{}{}", mount.source, mount.target, flags.empty() ? "" : ":", flags));
  }
  Contained step{
      .command = {.argv = {"env"}, .output = inner.output},
      .step_options = {"--container-image=" + enclosure.image, "--no-container-mount-home",
                       "--no-container-entrypoint", "--container-writable"}};
  if (!mounts.empty()) {
    step.step_options.push_back("--container-mounts=" + join(mounts, ","));
  }
  if (enclosure.needs_root) {
    step.step_options.emplace_back("--container-remap-root");
  }

  // Through `env`, since both the image and Slurm would overrule the step's own variables.
  for (const std::string& name : inner.unset) {
    append(step.command.argv, {"-u", name});
  }
  Variables variables = inner.environment;
  variables.merge(gpu_variables(enclosure, false));
  for (const auto& [name, value] : variables) {
    if (is_private(name, value)) {
      step.command.environment[name] = value;
    } else {
      step.command.argv.push_back(fmt::format("{}={}", name, value));
    }
  }
  append(step.command.argv, inner.argv);
  return step;
}

}  // namespace

Contained contained(const Command& inner, const ContainerSettings& container,
                    const Enclosure& enclosure) {
  const Command command = enclosure.may_have_start_up_file ? after_start_up_file(inner) : inner;
  if (container.detaches()) {
    return in_docker_or_podman(command, container, enclosure);
  }
  return container.runtime == "pyxis" ? in_pyxis(command, enclosure)
                                      : in_apptainer(command, container, enclosure);
}

std::vector<std::string> removal_of(const ContainerSettings& container, const std::string& name) {
  Words argv = container.command;
  append(argv, {"rm", "--force"});
  if (container.runtime == "podman") {
    append(argv, {"--time", "0"});
  }
  argv.push_back(name);
  return argv;
}

std::map<std::string, std::string> container_limits(const ContainerSettings& container) {
  const bool is_docker = container.runtime == "docker";
  if (is_docker ? !is_rootless_docker(container) : podman_may_raise_limits(container)) {
    return {{"memlock", "-1"}, {"stack", std::to_string(stack_bytes)}};
  }
  if (is_docker) {
    return {};  // The hard limits are the daemon's, and it does not tell them.
  }
  const std::optional<std::uint64_t> locked = hard_limit_on(Resource::locked_memory);
  const std::uint64_t stack = hard_limit_on(Resource::stack).value_or(stack_bytes);
  return {{"memlock", locked ? std::to_string(*locked) : "-1"},
          {"stack", std::to_string(std::min(stack, stack_bytes))}};
}

}  // namespace infersweep::runners
