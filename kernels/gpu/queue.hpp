#pragma once

#include <limits>
#include <map>
#include <string_view>

#include "gpu/chooser.hpp"
#include "gpu/runtime.hpp"
#include "kernels/device.hpp"

namespace infersweep::kernels::gpu {

/// A Runtime as the ops use it: with owned memory, copies from any host memory, kernels by name,
/// and errors that name the device and the operation.
class Queue {
 public:
  explicit Queue(std::unique_ptr<Runtime> runtime);

  [[nodiscard]] const GpuFacts& facts() const { return runtime_->facts(); }
  [[nodiscard]] int threads_in(int warps) const { return warps * facts().lanes; }

  /// Returns a grid with enough plain blocks for so many warps.
  [[nodiscard]] Grid plain_grid(int warps) const;

  [[nodiscard]] std::uint64_t free_bytes() const;

  Buffer allocate(std::size_t bytes);
  Buffer allocate_pinned(std::size_t bytes);

  /// The source may change as soon as this returns.
  void upload(void* target, const void* host_source, std::size_t bytes);
  void download(void* host_target, const void* source, std::size_t bytes);
  void wait();
  void set_deadline(double seconds) { deadline_seconds_ = seconds; }

  void start_copies(int lane, std::span<const HostCopy> copies);
  void await_copies(int lane);

  std::string new_group_id();
  std::unique_ptr<Comm> join_group(const std::string& id, int rank, int ranks);

  /// Chooses the kernels of later launches.
  void use(Build build);

  template <class Arguments>
  void launch(std::string_view kernel, const Grid& grid, const Arguments& arguments) {
    launch_with(kernel, grid, &arguments);
  }

  /// Does as Runtime::open_library. The ops then offer the library, until it is dropped.
  std::string open_library(Library library);
  void drop_library(Library library) { libraries_.erase(library); }
  [[nodiscard]] bool has(Library library) const { return libraries_.contains(library); }

  bool run_library(const DenseProduct& product);
  bool run_library(const GroupedProduct& product);
  bool run_library(const DenseAttention& attention);

  Chooser& chooser() { return chooser_; }

  Replay capture(const std::function<void()>& work);

  /// Throws an Error that names the device.
  [[noreturn]] void fail_in(std::string_view operation, std::string_view reason) const;

 private:
  template <class Action>
  auto attempt(std::string_view operation, std::string_view subject, const Action& action) const;

  void launch_with(std::string_view kernel, const Grid& grid, const void* arguments);

  /// Returns pinned memory that no queued copy uses.
  std::byte* take_pinned(std::size_t bytes);

  std::unique_ptr<Runtime> runtime_;
  Buffer pinned_;
  std::size_t pinned_used_ = 0;  ///< This counts the bytes taken since the last wait.
  Build build_ = Build::native;
  std::map<std::string, Runtime::Kernel, std::less<>> kernels_;
  std::set<Library> libraries_;
  Chooser chooser_;
  double deadline_seconds_ = std::numeric_limits<double>::infinity();
  std::string last_work_ = "the start";
};

}  // namespace infersweep::kernels::gpu
