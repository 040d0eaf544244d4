#include "runners/site/settings.hpp"

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"

namespace infersweep::runners {

bool matches(const std::string& pattern, const std::string& name) {
  return pattern == name || matches_wildcards(pattern, name);
}

std::optional<std::string> first_match(const Patterns& patterns, const std::string& name) {
  for (const auto& [pattern, value] : patterns) {
    if (matches(pattern, name)) {
      return value;
    }
  }
  return std::nullopt;
}

std::vector<std::string> Settings::cluster_resources() const {
  if (!slurm) {
    return {};
  }
  std::vector<std::string> resources = {slurm->memory, slurm->gres, slurm->partition};
  for (const auto& [name, kind] : slurm->hardware) {
    resources.insert(resources.end(),
                     {name, kind.partition, kind.gres, kind.constraint, join(kind.options, " ")});
  }
  return resources;
}

std::string Settings::venv_for(const std::string& image) const {
  return image.empty() ? "" : first_match(venvs, image).value_or("");
}

std::string Settings::container_image_for(const std::string& image) const {
  if (!container || image.empty() || !venv_for(image).empty()) {
    return "";
  }
  return first_match(images, image).value_or(image);
}

std::string Settings::describe_home_of(const std::string& image) const {
  if (const std::string used = container_image_for(image); !used.empty()) {
    return container->runtime + " " + used;
  }
  const std::string venv = venv_for(image);
  return venv.empty() ? "" : "venv " + venv;
}

std::map<std::string, std::string> Settings::variables() const {
  std::map<std::string, std::string> all = environment;
  if (!interface.empty()) {
    all.insert({{"NCCL_SOCKET_IFNAME", interface}, {"GLOO_SOCKET_IFNAME", interface}});
  }
  if (!rdma_devices.empty()) {
    const auto ports = to_vector(rdma_devices, [](const std::string& name) {
      return contains(name, ":") ? name : name + ":1";
    });
    // Without the '=', NCCL takes mlx5_1 to mean mlx5_10 too.
    all.insert(
        {{"NCCL_IB_HCA", "=" + join(rdma_devices, ",")}, {"UCX_NET_DEVICES", join(ports, ",")}});
  }
  return all;
}

}  // namespace infersweep::runners
