#include "gpu/module/vendor_runtime.hpp"

#include <array>
#include <chrono>
#include <exception>
#include <limits>
#include <sstream>
#include <thread>

#include "gpu/module/driver.hpp"
#include "gpu/module/nccl.hpp"
#include "gpu/module/vendor_library.hpp"

namespace infersweep::kernels::gpu::vendor {
namespace {

/// NVIDIA recommends this much for cuBLASLt on Hopper and later.
constexpr std::size_t library_workspace_bytes = 32 * 1024 * 1024;

/// A wait spins for this long, since a decode step should not lose a time slice. Then it sleeps.
constexpr std::chrono::milliseconds spinning_time{100};
constexpr std::chrono::microseconds sleeping_time{100};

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
      : facts_(std::move(facts)),
        images_(images),
        context_(device),
        overlaps_(overlaps_kernels(facts_.architecture)) {
    enter().create_stream(&stream_, non_blocking);
  }

  VendorRuntime(const VendorRuntime&) = delete;
  VendorRuntime& operator=(const VendorRuntime&) = delete;

  ~VendorRuntime() override {
    // A library's destructor might wait for a kernel that never ends.
    if (!hang_.empty()) {
      std::ignore = std::tuple(products_.release(), experts_.release(), attention_.release());
    }
    ignoring_failure([&] {
      wait(patience_);
      products_.reset();
      experts_.reset();
      attention_.reset();
      if (library_workspace_ != nullptr) {
        release(library_workspace_);
      }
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
    release_when_idle([&] { driver().release(address_of(memory)); });
  }

  void release_pinned(void* memory) noexcept override {
    release_when_idle([&] { driver().release_pinned(memory); });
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
    context_.enter();
    launch_kernel(static_cast<Function>(kernel), grid, parameters.data(), stream_, overlaps_);
  }

  bool run_library(const DenseProduct& product) override {
    context_.enter();
    return products_->run(product);
  }

  bool run_library(const GroupedProduct& product) override {
    context_.enter();
    return experts_->run(product);
  }

  bool run_library(const DenseAttention& attention) override {
    context_.enter();
    return attention_->run(attention);
  }

  /// It polls, because the driver's own wait has no limit and knows nothing of the collectives.
  void wait(double seconds) override {
    patience_ = seconds;
    const auto start = std::chrono::steady_clock::now();
    while (hang_.empty()) {
      if (const Status status = enter().query.unchecked(stream_); status != not_ready) {
        check(status, driver().query.name);
        return;
      }
      const std::chrono::duration<double> waited = std::chrono::steady_clock::now() - start;
      if (waited > spinning_time) {
        hang_ = cause_of_hang(waited.count());
        std::this_thread::sleep_for(sleeping_time);
      }
    }
    throw std::runtime_error(hang_);
  }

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
    JoinedGroup group = vendor::join_group(id, rank, ranks, context_, stream_);
    check_collectives_ = std::move(group.check_for_error);
    return std::move(group.comm);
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
          release_when_idle([&] { driver().destroy_instance(done); });
        });
    return [this, instance] { enter().launch_graph(instance.get(), stream_); };
  }

  std::string open_library(Library library) override {
    context_.enter();
    const std::string& architecture = facts_.architecture;
    const auto name_of = [](const auto& opened) { return opened ? opened->name() : ""; };
    switch (library) {
      case Library::products:
        return name_of(products_ = open_product_library(library_place()));
      case Library::fp8_products:
        return products_ && has_fp8_products(architecture) ? products_->name() : "";
      case Library::experts:
        return name_of(experts_ = open_expert_library(library_place(), architecture));
      case Library::attention:
        return name_of(attention_ = open_attention_library(library_place(), architecture));
    }
    return "";
  }

 private:
  LibraryPlace library_place() {
    if (library_workspace_ == nullptr) {
      library_workspace_ = allocate(library_workspace_bytes);
    }
    return {stream_, library_workspace_, library_workspace_bytes, facts_.compute_units};
  }

  /// Returns "" while the work may still end.
  [[nodiscard]] std::string cause_of_hang(double waited_seconds) const {
    try {
      check_collectives_();
    } catch (const std::runtime_error& error) {
      return error.what();
    }
    if (waited_seconds < patience_) {
      return "";
    }
    std::ostringstream cause;
    cause << "it did not end within " << patience_ << " s (--step-timeout)";
    return cause.str();
  }

  /// The driver would wait for a kernel that never ends, so after a hang nothing is released.
  template <class Release>
  void release_when_idle(const Release& release_it) noexcept {
    ignoring_failure([&] { wait(patience_); });
    if (hang_.empty()) {
      ignoring_failure(release_it);
    }
  }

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
  bool overlaps_;
  Stream stream_ = nullptr;
  std::array<Stream, 2> lanes_{};
  Event event_ = nullptr;
  std::array<Code, 2> codes_{};  ///< By Build.

  void* library_workspace_ = nullptr;
  std::unique_ptr<VendorLibrary<DenseProduct>> products_;
  std::unique_ptr<VendorLibrary<GroupedProduct>> experts_;
  std::unique_ptr<VendorLibrary<DenseAttention>> attention_;

  std::function<void()> check_collectives_ = [] {};
  double patience_ = std::numeric_limits<double>::infinity();  ///< The last wait had these seconds.
  std::string hang_;  ///< Once a wait has given up, this says why.
};

}  // namespace

std::unique_ptr<Runtime> make_runtime(int device, GpuFacts facts, const Images& images) {
  return std::make_unique<VendorRuntime>(device, std::move(facts), images);
}

}  // namespace infersweep::kernels::gpu::vendor
