#include "gpu/module/vendor_runtime.hpp"

#include <array>
#include <exception>

#include "gpu/module/driver.hpp"
#include "gpu/module/nccl.hpp"

namespace infersweep::kernels::gpu::vendor {
namespace {

/// For releasing things. After a fault every call fails, and the first failure has been reported.
template <class Action>
void ignoring_failure(const Action& action) noexcept {
  try {
    action();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
  }
}

class VendorRuntime final : public Runtime {
 public:
  VendorRuntime(int device, GpuFacts facts, const Images& images)
      : facts_(std::move(facts)), images_(images), context_(device) {
    enter().create_stream(&stream_, non_blocking);
  }

  VendorRuntime(const VendorRuntime&) = delete;
  VendorRuntime& operator=(const VendorRuntime&) = delete;

  ~VendorRuntime() override {
    ignoring_failure([&] {
      enter().wait(stream_);
      library_.reset();
      for (Code code : codes_) {
        if (code != nullptr) {
          driver().unload_code(code);
        }
      }
      for (Stream lane : lanes_) {
        if (lane != nullptr) {
          driver().destroy_stream(lane);
        }
      }
      if (event_ != nullptr) {
        driver().destroy_event(event_);
      }
      driver().destroy_stream(stream_);
    });
  }

  [[nodiscard]] const GpuFacts& facts() const override { return facts_; }

  std::uint64_t free_bytes() override {
    std::size_t free = 0;
    std::size_t total = 0;
    enter().memory_info(&free, &total);
    return free;
  }

  void* allocate(std::size_t bytes) override {
    Address address{};
    enter().allocate(&address, bytes);
    driver().fill(address, 0, bytes, stream_);
    return pointer_to(address);
  }

  void* allocate_pinned(std::size_t bytes) override {
    void* memory = nullptr;
    enter().allocate_pinned(&memory, bytes, 0);
    return memory;
  }

  void release(void* memory) noexcept override {
    ignoring_failure([&] { wait(); });
    ignoring_failure([&] { driver().release(address_of(memory)); });
  }

  void release_pinned(void* memory) noexcept override {
    ignoring_failure([&] { wait(); });
    ignoring_failure([&] { driver().release_pinned(memory); });
  }

  Kernel find_kernel(Build build, const char* name, std::size_t shared_bytes) override {
    Code& code = codes_.at(static_cast<std::size_t>(build));
    if (code == nullptr) {
      enter().load_code(&code, build == Build::native ? images_.native : images_.portable);
    }
    Function function = nullptr;
    enter().find_function(&function, code, name);
    allow_shared_memory(function, shared_bytes);
    return function;
  }

  void copy_to_device(void* target, const void* pinned, std::size_t bytes) override {
    enter().copy_to_device(address_of(target), const_cast<void*>(pinned), bytes, stream_);
  }

  void copy_to_host(void* pinned, const void* source, std::size_t bytes) override {
    enter().copy_to_host(pinned, address_of(source), bytes, stream_);
  }

  void launch(Kernel kernel, const Grid& grid, const void* arguments) override {
    std::array parameters = {const_cast<void*>(arguments)};
    enter().launch(static_cast<Function>(kernel), grid.blocks, 1, 1, grid.threads, 1, 1,
                   grid.shared_bytes, stream_, parameters.data(), nullptr);
  }

  bool multiply_with_library(const DenseProduct& product) override {
    context_.enter();
    return library_->multiply(product);
  }

  void wait() override { enter().wait(stream_); }

  void fork(int lane) override {
    if (lanes_.at(lane) == nullptr) {
      enter().create_stream(&lanes_[lane], non_blocking);
    }
    order(stream_, lanes_[lane]);
  }

  void copy_in_lane(int lane, void* target, const void* pinned, std::size_t bytes) override {
    enter().copy_to_device(address_of(target), const_cast<void*>(pinned), bytes, lanes_.at(lane));
  }

  void join(int lane) override { order(lanes_.at(lane), stream_); }

  std::string new_group_id() override {
    context_.enter();
    return vendor::new_group_id();
  }

  std::unique_ptr<Comm> join_group(const std::string& id, int rank, int ranks) override {
    context_.enter();
    return vendor::join_group(id, rank, ranks, context_, stream_);
  }

  std::function<void()> capture(const std::function<void()>& work) override {
    enter().begin_capture(stream_, capture_this_thread);
    std::exception_ptr failure;
    try {
      work();
    } catch (...) {
      failure = std::current_exception();  // The capture has to end first.
    }
    Graph graph = nullptr;
    const Status ended = driver().end_capture.unchecked(stream_, &graph);
    const std::unique_ptr<std::remove_pointer_t<Graph>, Status (*)(Graph)> owned_graph(
        graph, driver().destroy_graph.unchecked);
    if (failure) {
      std::rethrow_exception(failure);
    }
    check(ended, driver().end_capture.name);

    GraphInstance raw = nullptr;
    driver().instantiate(&raw, graph, 0);
    const std::shared_ptr<std::remove_pointer_t<GraphInstance>> instance(
        raw, [this](GraphInstance done) {
          ignoring_failure([&] { wait(); });
          ignoring_failure([&] { driver().destroy_instance(done); });
        });
    return [this, instance] { enter().launch_graph(instance.get(), stream_); };
  }

  std::string open_library() override {
    context_.enter();
    library_ = open_matrix_library(stream_);
    return library_ ? library_->name() : "";
  }

 private:
  /// The current GPU belongs to a thread, and a model is loaded on one thread and run on another.
  [[nodiscard]] const Driver& enter() const {
    context_.enter();
    return driver();
  }

  /// A wait takes the event as it was last recorded, so one serves for all.
  void order(Stream earlier, Stream later) {
    if (event_ == nullptr) {
      enter().create_event(&event_, untimed);
    }
    enter().record_event(event_, earlier);
    driver().wait_for_event(later, event_, 0);
  }

  GpuFacts facts_;
  Images images_;
  Context context_;
  Stream stream_ = nullptr;
  std::array<Stream, 2> lanes_{};
  Event event_ = nullptr;
  std::array<Code, 2> codes_{};  ///< By Build.
  std::unique_ptr<MatrixLibrary> library_;
};

}  // namespace

std::unique_ptr<Runtime> make_runtime(int device, GpuFacts facts, const Images& images) {
  return std::make_unique<VendorRuntime>(device, std::move(facts), images);
}

}  // namespace infersweep::kernels::gpu::vendor
