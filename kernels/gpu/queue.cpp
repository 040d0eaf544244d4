#include "gpu/queue.hpp"

#include <algorithm>
#include <cstring>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "gpu/arguments.hpp"

namespace infersweep::kernels::gpu {
namespace {

/// All the host memory that weights pass through on their way to the device.
constexpr std::size_t pinned_bytes = 16 * mebibyte;

}  // namespace

template <class Action>
auto Queue::attempt(std::string_view operation, std::string_view subject,
                    const Action& action) const {
  try {
    return action();
  } catch (const Error&) {
    throw;  // An inner attempt has named its operation.
  } catch (const std::runtime_error& error) {
    fail_in(fmt::format("{} {}", operation, subject), error.what());
  }
}

Queue::Queue(std::unique_ptr<Runtime> runtime) : runtime_(std::move(runtime)) {
  pinned_ = allocate_pinned(pinned_bytes);
}

void Queue::fail_in(std::string_view operation, std::string_view reason) const {
  fail("{} ({}): {} failed: {}", facts().name, facts().architecture, operation, reason);
}

Grid Queue::plain_grid(int warps) const {
  return {divide_up(warps, plain_block_threads / facts().lanes), plain_block_threads};
}

std::uint64_t Queue::free_bytes() const {
  return attempt("asking for", "the free memory", [&] { return runtime_->free_bytes(); });
}

Buffer Queue::allocate(std::size_t bytes) {
  void* memory = attempt("allocating", format_bytes(bytes),
                         [&] { return runtime_->allocate(std::max<std::size_t>(bytes, 1)); });
  return {static_cast<std::byte*>(memory),
          [runtime = runtime_.get()](std::byte* device) { runtime->release(device); }};
}

Buffer Queue::allocate_pinned(std::size_t bytes) {
  void* memory = attempt("allocating", format_bytes(bytes) + " of pinned host memory",
                         [&] { return runtime_->allocate_pinned(bytes); });
  return {static_cast<std::byte*>(memory),
          [runtime = runtime_.get()](std::byte* pinned) { runtime->release_pinned(pinned); }};
}

std::byte* Queue::take_pinned(std::size_t bytes) {
  if (pinned_used_ + bytes > pinned_bytes) {
    wait();
  }
  std::byte* start = pinned_.get() + pinned_used_;
  pinned_used_ += round_up<std::size_t>(bytes, 256);
  return start;
}

void Queue::upload(void* target, const void* host_source, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes; done += pinned_bytes) {
    const std::size_t count = std::min(pinned_bytes, bytes - done);
    std::byte* pinned = take_pinned(count);
    std::memcpy(pinned, static_cast<const std::byte*>(host_source) + done, count);
    attempt("copying to", "the device", [&] {
      runtime_->copy_to_device(static_cast<std::byte*>(target) + done, pinned, count);
    });
  }
}

void Queue::download(void* host_target, const void* source, std::size_t bytes) {
  for (std::size_t done = 0; done < bytes; done += pinned_bytes) {
    const std::size_t count = std::min(pinned_bytes, bytes - done);
    std::byte* pinned = take_pinned(count);
    attempt("reading back after", last_work_, [&] {
      runtime_->copy_to_host(pinned, static_cast<const std::byte*>(source) + done, count);
    });
    wait();
    std::memcpy(static_cast<std::byte*>(host_target) + done, pinned, count);
  }
}

void Queue::wait() {
  attempt("the work up to", last_work_, [&] { runtime_->wait(deadline_seconds_); });
  pinned_used_ = 0;
}

void Queue::start_copies(int lane, std::span<const HostCopy> copies) {
  attempt("copying to", "the device", [&] {
    runtime_->fork(lane);
    for (const HostCopy& copy : copies) {
      runtime_->copy_in_lane(lane, copy.target, copy.source, copy.bytes);
    }
  });
}

void Queue::await_copies(int lane) {
  attempt("copying to", "the device", [&] { runtime_->join(lane); });
}

std::string Queue::new_group_id() {
  return attempt("making", "a group of ranks", [&] { return runtime_->new_group_id(); });
}

std::unique_ptr<Comm> Queue::join_group(const std::string& id, int rank, int ranks) {
  return attempt("joining", "the other ranks",
                 [&] { return runtime_->join_group(id, rank, ranks); });
}

void Queue::use(Build build) {
  build_ = build;
  kernels_.clear();
}

void Queue::launch_with(std::string_view kernel, const Grid& grid, const void* arguments) {
  if (grid.blocks == 0) {
    return;
  }
  auto found = kernels_.find(kernel);
  if (found == kernels_.end()) {
    const std::string name(kernel);
    Runtime::Kernel handle = attempt("loading", kernel, [&] {
      return runtime_->find_kernel(build_, name.c_str(), grid.shared_bytes);
    });
    found = kernels_.emplace(name, handle).first;
  }
  attempt("launching", kernel, [&] { runtime_->launch(found->second, grid, arguments); });
  last_work_ = kernel;
}

std::string Queue::open_library(Library library) {
  std::string name =
      attempt("loading", "a library", [&] { return runtime_->open_library(library); });
  if (!name.empty()) {
    libraries_.insert(library);
  }
  return name;
}

bool Queue::run_library(const DenseProduct& product) {
  last_work_ = "a library's product";
  return attempt("launching", last_work_, [&] { return runtime_->run_library(product); });
}

bool Queue::run_library(const GroupedProduct& product) {
  last_work_ = "a library's experts";
  return attempt("launching", last_work_, [&] { return runtime_->run_library(product); });
}

bool Queue::run_library(const DenseAttention& attention) {
  last_work_ = "a library's attention";
  return attempt("launching", last_work_, [&] { return runtime_->run_library(attention); });
}

Replay Queue::capture(const std::function<void()>& work) {
  return [this, graph = attempt("capturing", "a step", [&] { return runtime_->capture(work); })] {
    last_work_ = "a captured step";
    attempt("launching", last_work_, graph);
  };
}

}  // namespace infersweep::kernels::gpu
