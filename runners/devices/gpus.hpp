#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace infersweep::runners {

struct Gpu {
  std::string ordinal;  ///< It selects it in CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES.

  /// It is NVIDIA's UUID or AMD's PCI address, the same for all users, or "" if no driver lists it.
  std::string id;

  // Only AMD's GPUs have these.
  std::string render_node;  ///< It is a path such as "/dev/dri/renderD128".
  std::string kernel_id;
  std::string uuid;

  /// Returns the name by which drivers' tools and people know it.
  [[nodiscard]] const std::string& name() const { return id.empty() ? ordinal : id; }
};

/// Returns the GPUs that the *_VISIBLE_DEVICES variables leave, in their order, or nothing if
/// neither a driver nor a variable says what there is. `device` is "cuda" or "hip".
std::optional<std::vector<Gpu>> visible_gpus(const std::string& device);

/// Returns the GPUs 0 to count - 1, for when nothing says what there is.
std::vector<Gpu> assumed_gpus(int count);

/// Returns the variables with which a child sees just these GPUs.
std::map<std::string, std::string> variables_showing(const std::string& device,
                                                     const std::vector<Gpu>& gpus);

/// Returns the processes that compute on the GPU. Throws if that cannot be known.
std::set<int> users_of(const std::string& device, const Gpu& gpu);

}  // namespace infersweep::runners
