#pragma once

// NVML comes with NVIDIA's driver and is loaded at run time. Its few calls are declared here, so
// that a build needs no CUDA toolkit.

#include <optional>
#include <string>
#include <vector>

#include "platform/shared_library.hpp"

namespace infersweep::power {

/// The loaded library. Every failure is an Error that names the call.
class Nvml {
 public:
  using Handle = void*;

  Nvml();

  /// Lists the GPUs that this process may use, in NVML's order.
  [[nodiscard]] std::vector<Handle> gpus() const;

  /// Lists the instances of a GPU that is in MIG mode. Any other GPU has none.
  [[nodiscard]] std::vector<Handle> mig_instances(Handle gpu) const;

  /// Finds a GPU by its index, UUID or PCI address.
  [[nodiscard]] Handle find(const std::string& device) const;

  [[nodiscard]] std::string uuid(Handle gpu) const;
  [[nodiscard]] double watts(Handle gpu) const;

  // These return nothing where the driver or the chip does not tell.
  [[nodiscard]] std::optional<double> megahertz(Handle gpu) const;
  [[nodiscard]] std::optional<bool> is_throttled(Handle gpu) const;

  /// Lists the processes that compute on the GPU, by their ids outside any container.
  [[nodiscard]] std::vector<int> processes(Handle gpu) const;

 private:
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const;
  template <class... Arguments>
  bool succeeds(const char* name, Arguments... arguments) const;
  void check(int status, const char* name) const;

  SharedLibrary library_;
};

}  // namespace infersweep::power
