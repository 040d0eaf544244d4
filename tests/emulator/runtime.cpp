#include "emulator/runtime.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <new>
#include <optional>
#include <stdexcept>
#include <utility>

#include "emulator/image.hpp"
#include "emulator/libraries.hpp"
#include "platform/shared_library.hpp"

namespace infersweep::emulator {
namespace {

namespace gpu = kernels::gpu;

/// The least that any of our targets gives a block.
constexpr std::size_t most_shared_bytes = 64 * 1024;

void require(bool holds, const std::string& problem) {
  if (!holds) {
    throw std::runtime_error(problem);
  }
}

/// Blocks of exactly the size asked for, so that ASan sees an overrun.
class Heap {
 public:
  [[nodiscard]] std::size_t used() const { return used_; }

  void* allocate(std::size_t bytes) {
    auto* memory = static_cast<std::byte*>(::operator new(bytes, alignment));
    std::memset(memory, 0, bytes);
    sizes_[memory] = bytes;
    used_ += bytes;
    return memory;
  }

  void release(void* memory) {
    used_ -= sizes_.extract(static_cast<std::byte*>(memory)).mapped();
    ::operator delete(memory, alignment);
  }

  [[nodiscard]] bool holds(const void* start, std::size_t bytes) const {
    const auto* first = static_cast<const std::byte*>(start);
    auto block = sizes_.upper_bound(first);
    if (block == sizes_.begin()) {
      return false;
    }
    --block;
    return first + bytes <= block->first + block->second;
  }

 private:
  static constexpr std::align_val_t alignment{256};

  std::map<const std::byte*, std::size_t> sizes_;
  std::size_t used_ = 0;
};

class EmulatedRuntime final : public Runtime {
 public:
  EmulatedRuntime(const Chip& chip, Behaviour& behaviour)
      : chip_(chip), facts_(facts_of(chip)), behaviour_(behaviour) {}

  [[nodiscard]] const gpu::GpuFacts& facts() const override { return facts_; }
  std::uint64_t free_bytes() override { return chip_.memory_bytes - device_.used(); }

  void* allocate(std::size_t bytes) override {
    require(!graph_, "an allocation during a capture");
    require(bytes <= free_bytes(), "out of memory");
    return device_.allocate(bytes);
  }

  void* allocate_pinned(std::size_t bytes) override { return pinned_.allocate(bytes); }

  void release(void* memory) noexcept override {
    drain();
    device_.release(memory);
  }

  void release_pinned(void* memory) noexcept override {
    drain();
    pinned_.release(memory);
  }

  Kernel find_kernel(gpu::Build build, const char* name, std::size_t shared_bytes) override {
    require(shared_bytes <= most_shared_bytes, "too much shared memory");
    const std::string flavour =
        build == gpu::Build::native ? chip_.flavour : "portable" + std::to_string(facts_.lanes);
    const SharedLibrary image({IMAGE_FOLDER "/libemulated-" + flavour + ".so"});
    return &kernels_.emplace_back(name, *image.require<const emulator::Kernel*>(name),
                                  shared_bytes);
  }

  void copy_to_device(void* target, const void* pinned, std::size_t bytes) override {
    check_copy(target, pinned, bytes);
    stream_.emplace_back([=] { std::memcpy(target, pinned, bytes); });
  }

  void copy_to_host(void* pinned, const void* source, std::size_t bytes) override {
    check_copy(source, pinned, bytes);
    stream_.emplace_back([=] { std::memcpy(pinned, source, bytes); });
  }

  void launch(Kernel handle, const gpu::Grid& grid, const void* arguments) override {
    const Loaded& loaded = *static_cast<const Loaded*>(handle);
    require(grid.blocks > 0 && grid.threads > 0 && grid.threads % facts_.lanes == 0 &&
                grid.threads <= loaded.kernel.most_threads &&
                grid.shared_bytes == loaded.shared_bytes,
            "an invalid launch configuration");
    const auto* bytes = static_cast<const std::byte*>(arguments);
    queue([this, &loaded, grid, copy = std::vector(bytes, bytes + loaded.kernel.argument_bytes)] {
      require(loaded.name != behaviour_.failing_kernel, "an illegal address");
      behaviour_.paddings += loaded.name == "pad_rows" ? 1 : 0;
      run_grid(loaded.kernel.body, copy.data(), grid, facts_.lanes, behaviour_);
    });
  }

  bool run_library(const gpu::DenseProduct& product) override {
    if (behaviour_.library_declines) {
      return false;
    }
    const auto check_rows = [&](const void* start, std::size_t rows, std::size_t row_bytes) {
      require(device_.holds(start, rows * row_bytes) && row_bytes % 16 == 0 &&
                  reinterpret_cast<std::uintptr_t>(start) % 16 == 0,
              "a library operand is misaligned or out of bounds");
    };
    const std::size_t operand_bytes = product.input_scales == nullptr ? sizeof(kernels::Bf16) : 1;
    const std::size_t output_bytes = product.narrow_output ? sizeof(kernels::Bf16) : sizeof(float);
    check_rows(product.input, product.rows, product.depth * operand_bytes);
    check_rows(product.weights, product.features, product.depth * operand_bytes);
    check_rows(product.output, product.rows - 1, product.output_stride * output_bytes);
    check_rows(static_cast<std::byte*>(product.output) +
                   (product.rows - 1) * product.output_stride * output_bytes,
               1, product.features * output_bytes);
    gpu::DenseProduct computed = product;
    computed.accumulate &= !behaviour_.library_ignores_sums;
    return queue_library(computed);
  }

  bool run_library(const gpu::GroupedProduct& product) override { return queue_library(product); }
  bool run_library(const gpu::DenseAttention& attention) override {
    return queue_library(attention);
  }

  void wait(double /*seconds*/) override {
    require(!graph_, "a wait during a capture");
    drain();
    require(fault_.empty(), fault_);
  }

  void fork(int /*lane*/) override { require(!graph_, "a copy during a capture"); }

  /// It spoils its target as early as it could run, and arrives as late as it may.
  void copy_in_lane(int lane, void* target, const void* pinned, std::size_t bytes) override {
    check_copy(target, pinned, bytes);
    stream_.emplace_back([=] { std::memset(target, 0xFF, bytes); });
    lanes_[lane].emplace_back([=] { std::memcpy(target, pinned, bytes); });
  }

  void join(int lane) override {
    std::ranges::move(std::exchange(lanes_[lane], {}), std::back_inserter(stream_));
  }

  std::string new_group_id() override { throw std::runtime_error("only a stand-in has NCCL"); }

  std::unique_ptr<kernels::Comm> join_group(const std::string& /*id*/, int /*rank*/,
                                            int /*ranks*/) override {
    throw std::runtime_error("only a stand-in has NCCL");
  }

  std::function<void()> capture(const std::function<void()>& work) override {
    begin_capture();
    try {
      work();
    } catch (...) {
      graph_.reset();
      throw;
    }
    return end_capture();
  }

  void begin_capture() override {
    require(!graph_, "a capture inside a capture");
    graph_.emplace();
  }

  std::function<void()> end_capture() override {
    require(graph_.has_value(), "no capture has begun");
    return [this, graph = *std::exchange(graph_, std::nullopt)] {
      ++behaviour_.graph_launches;
      stream_.insert(stream_.end(), graph.begin(), graph.end());
    };
  }

  void queue(std::function<void()> work) override {
    (graph_ ? *graph_ : stream_).push_back(std::move(work));
  }

  std::string open_library(gpu::Library library) override {
    const bool is_fp8 = library == gpu::Library::fp8_products || library == gpu::Library::experts;
    return chip_.has_library && (!is_fp8 || chip_.has_fp8_library) ? "the emulated library" : "";
  }

 private:
  template <class Operands>
  bool queue_library(const Operands& operands) {
    if (!behaviour_.library_declines) {
      queue([this, operands] {
        ++behaviour_.library_calls;
        compute(operands);
      });
    }
    return !behaviour_.library_declines;
  }

  using Work = std::vector<std::function<void()>>;

  struct Loaded {
    std::string name;
    emulator::Kernel kernel;
    std::size_t shared_bytes;
  };

  void check_copy(const void* device, const void* pinned, std::size_t bytes) const {
    require(!graph_, "a copy during a capture");
    require(device_.holds(device, bytes) && pinned_.holds(pinned, bytes),
            "a copy is not between device memory and pinned memory");
  }

  /// After a fault nothing runs any more.
  void drain() noexcept {
    try {
      for (const auto& work : std::exchange(stream_, {})) {
        if (fault_.empty()) {
          work();
        }
      }
    } catch (const std::runtime_error& error) {
      fault_ = error.what();
    }
  }

  Chip chip_;
  gpu::GpuFacts facts_;
  Behaviour& behaviour_;
  Heap device_;
  Heap pinned_;
  std::deque<Loaded> kernels_;
  Work stream_;
  std::map<int, Work> lanes_;
  std::optional<Work> graph_;  ///< The one being captured.
  std::string fault_;
};

}  // namespace

gpu::GpuFacts facts_of(const Chip& chip) {
  const bool is_wide = chip.flavour.starts_with("mfma") || chip.flavour == "portable64";
  return {.name = std::string(gpu::emulated_name) + " GPU",
          .architecture = chip.flavour,
          .memory_bytes = chip.memory_bytes,
          .compute_units = 2,
          .lanes = is_wide ? 64 : 32};
}

std::unique_ptr<Runtime> make_runtime(const Chip& chip, Behaviour& behaviour) {
  return std::make_unique<EmulatedRuntime>(chip, behaviour);
}

}  // namespace infersweep::emulator
