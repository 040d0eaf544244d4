#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

namespace infersweep::runners {

struct Gpu {
  std::string ordinal;  ///< Selects it in CUDA_VISIBLE_DEVICES or HIP_VISIBLE_DEVICES.

  /// The same for every user: NVIDIA's UUID or AMD's PCI address. Empty if no driver lists it.
  std::string id;

  // AMD's alone.
  std::string render_node;  ///< "/dev/dri/renderD128"
  std::string kernel_id;
  std::string uuid;

  /// How drivers' tools and people know it.
  [[nodiscard]] const std::string& name() const { return id.empty() ? ordinal : id; }
};

/// Those that the *_VISIBLE_DEVICES variables leave, in their order. `device` is "cuda" or "hip".
/// Nothing if neither a driver nor a variable says what there is.
std::optional<std::vector<Gpu>> visible_gpus(const std::string& device);

/// For when nothing says: 0 to count - 1.
std::vector<Gpu> assumed_gpus(int count);

/// The variables with which a child sees just these.
std::map<std::string, std::string> variables_showing(const std::string& device,
                                                     const std::vector<Gpu>& gpus);

/// The processes that compute on it. Throws if that cannot be known.
std::set<int> users_of(const std::string& device, const Gpu& gpu);

}  // namespace infersweep::runners
