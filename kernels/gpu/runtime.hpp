#pragma once

// What the engine needs from a vendor's driver. The CUDA and HIP modules implement it, and so does
// the tests' emulator. Failures throw std::runtime_error with the driver's own words.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gpu/libraries.hpp"
#include "kernels/comm.hpp"

namespace infersweep::kernels::gpu {

struct GpuFacts {
  std::string name;
  std::string architecture;  ///< It is a name such as "sm_90" or "gfx942".
  std::uint64_t memory_bytes = 0;
  int compute_units = 0;
  int lanes = 0;
  std::string pci_address;  ///< It has the form "0000:3b:00.0".
};

/// The emulator's name begins with this, and no result may come from such a device.
inline constexpr const char* emulated_name = "Emulated";

/// The two builds of the kernels that a module holds for each target.
enum class Build { native, portable };

struct Grid {
  int blocks = 1;
  int threads = 0;
  std::size_t shared_bytes = 0;  ///< It is the same at every launch of a kernel.
};

/// One GPU and one stream on it, with two lanes for copies beside that. Any thread may use it, one
/// at a time.
class Runtime {
 public:
  using Kernel = void*;

  virtual ~Runtime() = default;

  [[nodiscard]] virtual const GpuFacts& facts() const = 0;
  virtual std::uint64_t free_bytes() = 0;

  /// Returns device memory that is zeroed before any later work runs.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void* allocate_pinned(std::size_t bytes) = 0;

  /// These first wait for the stream.
  virtual void release(void* memory) noexcept = 0;
  virtual void release_pinned(void* memory) noexcept = 0;

  virtual Kernel find_kernel(Build build, const char* name, std::size_t shared_bytes) = 0;

  // These queue work on the stream. Its failures may show only in a later call.

  virtual void copy_to_device(void* target, const void* pinned, std::size_t bytes) = 0;
  virtual void copy_to_host(void* pinned, const void* source, std::size_t bytes) = 0;

  /// The kernel's argument struct is copied at once.
  virtual void launch(Kernel kernel, const Grid& grid, const void* arguments) = 0;

  // These need an open library. They return false, having done nothing, if it has no kernel for
  // the shape.

  virtual bool run_library(const DenseProduct& product) = 0;
  virtual bool run_library(const GroupedProduct& product) = 0;
  virtual bool run_library(const DenseAttention& attention) = 0;

  /// Waits for the stream. It throws after `seconds`, or as soon as a collective has failed.
  virtual void wait(double seconds) = 0;

  /// The lane's later copies wait for what is queued so far.
  virtual void fork(int lane) = 0;
  virtual void copy_in_lane(int lane, void* target, const void* pinned, std::size_t bytes) = 0;

  /// Later work waits for the lane's copies so far.
  virtual void join(int lane) = 0;

  virtual std::string new_group_id() = 0;
  virtual std::unique_ptr<Comm> join_group(const std::string& id, int rank, int ranks) = 0;

  /// Records the launches of `work` as a graph, without running them. The result queues that graph,
  /// and must not outlive the runtime.
  virtual std::function<void()> capture(const std::function<void()>& work) = 0;

  /// Loads a library and returns its name and version, or "" if this chip has no use for one of the
  /// kind. It throws if the library is missing. None of the library's kernels runs yet.
  virtual std::string open_library(Library library) = 0;
};

/// What a module's one exported function returns.
struct Module {
  /// This changes with anything in this file or in the kernels' arguments and layouts.
  static constexpr int current_interface = 4;
  static constexpr const char* entry_point = "infersweep_gpu_module";

  int interface;
  std::vector<std::string> (*targets)();

  // These load the driver.
  std::string (*driver)();
  std::vector<GpuFacts> (*gpus)();
  std::unique_ptr<Runtime> (*open)(int index);
};

}  // namespace infersweep::kernels::gpu
