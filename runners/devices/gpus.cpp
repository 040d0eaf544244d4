#include "runners/devices/gpus.hpp"

#include <algorithm>
#include <fstream>

#include "core/error.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "power/nvml.hpp"

namespace infersweep::runners {
namespace {

using Gpus = std::optional<std::vector<Gpu>>;

Gpus list_nvidia() {
  try {
    const power::Nvml nvml;
    std::vector<Gpu> gpus;
    for (const power::Nvml::Handle gpu : nvml.gpus()) {
      gpus.push_back({.ordinal = std::to_string(gpus.size()), .id = nvml.uuid(gpu)});
    }
    return gpus;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

/// CUDA gives a process one instance of a GPU in MIG mode, never the whole. Each instance therefore
/// counts as a GPU, under its own UUID.
std::vector<Gpu> with_mig_instances(const std::vector<Gpu>& gpus) {
  std::vector<Gpu> devices;
  for (const Gpu& gpu : gpus) {
    const std::size_t earlier = devices.size();
    if (!gpu.id.empty()) {
      const power::Nvml nvml;
      for (const power::Nvml::Handle instance : nvml.mig_instances(nvml.find(gpu.id))) {
        devices.push_back({.ordinal = nvml.uuid(instance)});
      }
    }
    if (devices.size() == earlier) {
      devices.push_back(gpu);
    }
  }
  return devices;
}

fs::path amd_folder() {
  return sysfs_folder() / "class/kfd/kfd";
}

/// 0 if it cannot be read.
std::uint64_t number_in(const fs::path& file) {
  std::uint64_t number = 0;
  std::ifstream(file) >> number;
  return number;
}

/// In the order of ROCm's runtime, which passes over the GPUs that this user may not open.
Gpus list_amd() {
  std::vector<Gpu> gpus;
  const fs::path nodes = amd_folder() / "topology/nodes";
  for (int index = 0; is_folder(nodes / std::to_string(index)); ++index) {
    const fs::path node = nodes / std::to_string(index);
    std::map<std::string, std::uint64_t> facts;
    std::ifstream properties(node / "properties");
    for (std::string name; properties >> name;) {
      properties >> facts[name];
    }
    const std::uint64_t kernel_id = number_in(node / "gpu_id");
    const fs::path render_node =
        sysfs_folder().parent_path() / fmt::format("dev/dri/renderD{}", facts["drm_render_minor"]);
    if (kernel_id != 0 && is_writable(render_node)) {
      const std::uint64_t place = facts["location_id"];
      gpus.push_back({.ordinal = std::to_string(gpus.size()),
                      .id = fmt::format("{:04x}:{:02x}:{:02x}.{}", facts["domain"], place >> 8U,
                                        (place >> 3U) & 31U, place & 7U),
                      .render_node = render_node,
                      .kernel_id = std::to_string(kernel_id),
                      .uuid = fmt::format("GPU-{:016x}", facts["unique_id"])});
    }
  }
  return is_folder(nodes) ? Gpus(gpus) : std::nullopt;
}

std::optional<Gpu> find_gpu(const Gpus& gpus, const std::string& entry) {
  const std::int64_t index = parse_integer(entry).value_or(-1);
  if (entry.starts_with("MIG-") || (!gpus && (index >= 0 || entry.starts_with("GPU-")))) {
    return Gpu{.ordinal = entry};
  }
  if (gpus && index >= 0 && index < std::ssize(*gpus)) {
    return (*gpus)[index];
  }
  if (gpus && entry.starts_with("GPU-")) {
    const auto found = std::ranges::find_if(
        *gpus, [&](const Gpu& gpu) { return gpu.id.starts_with(entry) || gpu.uuid == entry; });
    return found == gpus->end() ? std::nullopt : std::optional(*found);
  }
  return std::nullopt;
}

/// As the runtimes do it: the list ends at its first entry that names nothing.
Gpus narrowed(const Gpus& gpus, const std::string& list) {
  std::vector<Gpu> visible;
  for (const std::string_view entry : split(list, ',')) {
    const std::optional<Gpu> gpu = find_gpu(gpus, std::string(trim(entry)));
    if (!gpu || std::ranges::count(visible, gpu->ordinal, &Gpu::ordinal) > 0) {
      break;
    }
    visible.push_back(*gpu);
  }
  return visible;
}

Gpus visible_amd() {
  Gpus gpus = list_amd();
  // HIP counts within what its lower layer shows, and takes CUDA's variable for want of its own.
  if (const auto lower = environment_variable("ROCR_VISIBLE_DEVICES")) {
    gpus = narrowed(gpus, *lower);
    for (std::size_t index = 0; index < gpus->size(); ++index) {
      Gpu& gpu = (*gpus)[index];
      gpu.id = gpu.name();
      gpu.ordinal = std::to_string(index);
    }
  }
  for (const char* name : {"HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"}) {
    if (const auto list = environment_variable(name)) {
      return narrowed(gpus, *list);
    }
  }
  return gpus;
}

std::set<int> amd_users(const Gpu& gpu) {
  if (gpu.kernel_id.empty() || !is_folder(amd_folder() / "proc")) {
    fail("AMD's driver does not list them");
  }
  std::set<int> users;
  for (const fs::path& process : list_folder(amd_folder() / "proc")) {
    // A process has a file for each GPU that it can see, whether or not it uses it.
    const bool has_queue =
        std::ranges::any_of(list_folder(process / "queues"), [&](const fs::path& queue) {
          return std::to_string(number_in(queue / "gpuid")) == gpu.kernel_id;
        });
    const auto id = parse_integer(process.filename().native());
    if (id && (has_queue || number_in(process / ("vram_" + gpu.kernel_id)) > 0)) {
      users.insert(static_cast<int>(*id));
    }
  }
  return users;
}

}  // namespace

Gpus visible_gpus(const std::string& device) {
  if (device == "hip") {
    return visible_amd();
  }
  // To CUDA, an empty list hides them all.
  const std::map<std::string, std::string> variables = environment_variables();
  const auto list = variables.find("CUDA_VISIBLE_DEVICES");
  const Gpus gpus = list == variables.end() ? list_nvidia() : narrowed(list_nvidia(), list->second);
  return gpus ? Gpus(with_mig_instances(*gpus)) : std::nullopt;
}

std::vector<Gpu> assumed_gpus(int count) {
  std::vector<Gpu> gpus(count);
  for (int index = 0; index < count; ++index) {
    gpus[index].ordinal = std::to_string(index);
  }
  return gpus;
}

std::map<std::string, std::string> variables_showing(const std::string& device,
                                                     const std::vector<Gpu>& gpus) {
  const std::string list = gpus.empty() ? "-1" : join(to_vector(gpus, &Gpu::ordinal), ",");
  if (device == "hip") {
    return {{"HIP_VISIBLE_DEVICES", list}, {"CUDA_VISIBLE_DEVICES", list}};
  }
  // CUDA's own order puts the fastest first, unlike NVML's and Slurm's.
  return {{"CUDA_VISIBLE_DEVICES", list}, {"CUDA_DEVICE_ORDER", "PCI_BUS_ID"}};
}

std::set<int> users_of(const std::string& device, const Gpu& gpu) {
  if (device == "hip") {
    return amd_users(gpu);
  }
  const power::Nvml nvml;
  const std::vector<int> users = nvml.processes(nvml.find(gpu.name()));
  return {users.begin(), users.end()};
}

}  // namespace infersweep::runners
