#include "recorder/recording_runtime.hpp"

#include <deque>

#include "core/numbers.hpp"
#include "gpu/layer_arguments.hpp"

namespace infersweep::recorder {
namespace {

using namespace kernels::gpu;

template <class Arguments>
const Arguments& as(const void* arguments) {
  return *static_cast<const Arguments*>(arguments);
}

/// Returns the sizes that the budgets need, out of a kernel's arguments.
Json sizes_of(std::string_view kernel, const void* arguments) {
  const auto is = [&](auto... stems) { return (kernel.starts_with(stems) || ...); };
  if (is("gemv", "wide_gemv", "stream", "gemm", "narrow_gemm")) {
    const auto& product = as<LinearArguments>(arguments);
    return {{"rows", product.rows},
            {"row_blocks", product.row_blocks},
            {"features", product.weight.rows},
            {"depth", product.weight.groups * group_depth},
            {"splits", divide_up(product.weight.groups, product.split.groups)},
            {"heads", product.stack.heads},
            {"experts", product.stack.routes != nullptr || product.stack.runs != nullptr}};
  }
  if (is("attend_decode", "attend_prefill")) {
    const auto& attention = as<AttentionArguments>(arguments);
    return {{"splits", attention.splits.count}, {"window", attention.softmax.window}};
  }
  if (is("attend_latent")) {
    const auto& attention = as<LatentArguments>(arguments);
    return {{"heads", attention.queries.count},
            {"key_size", attention.cache.width},
            {"value_size", attention.output.size},
            {"splits", attention.splits.count}};
  }
  if (is("attend_expanded")) {
    return {{"heads", as<ExpandedArguments>(arguments).queries.count},
            {"key_size", expanded_key_size},
            {"value_size", expanded_value_size}};
  }
  if (is("delta_scan_chunks") || is("kda_scan_chunks")) {
    return {{"tokens_at_once", delta_chunk_tokens}};
  }
  return is("sample") ? Json{{"cut_off_passes", cut_off_passes}} : Json::object();
}

class RecordingComm final : public kernels::Comm {
 public:
  RecordingComm(int ranks, Log& log) : ranks_(ranks), log_(log) {}

  [[nodiscard]] std::string library() const override { return "a recorder"; }
  [[nodiscard]] int rank() const override { return 0; }
  [[nodiscard]] int ranks() const override { return ranks_; }
  [[nodiscard]] bool sums_bf16() const override { return true; }

  void all_reduce(float* /*values*/, std::size_t count) override {
    add("all_reduce", sizeof(float) * count);
  }
  void all_reduce_bf16(kernels::Bf16* /*values*/, std::size_t count) override {
    add("all_reduce", sizeof(kernels::Bf16) * count);
  }
  void reduce_scatter(float* /*values*/, Edges edges) override {
    add("reduce_scatter", sizeof(float) * edges.back());
  }
  void reduce_scatter_bf16(kernels::Bf16* /*values*/, Edges edges) override {
    add("reduce_scatter", sizeof(kernels::Bf16) * edges.back());
  }
  void all_gather(std::byte* /*bytes*/, Edges edges) override {
    add(has_equal_parts(edges) ? "all_gather" : "broadcasts", edges.back());
  }

 private:
  void add(const char* name, std::size_t bytes) {
    log_.push_back({{"kernel", name}, {"bytes", bytes}});
  }

  int ranks_;
  Log& log_;
};

class RecordingRuntime final : public Runtime {
 public:
  RecordingRuntime(GpuFacts facts, Log& log) : facts_(std::move(facts)), log_(log) {}

  [[nodiscard]] const GpuFacts& facts() const override { return facts_; }
  std::uint64_t free_bytes() override { return facts_.memory_bytes; }

  void* allocate(std::size_t bytes) override {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing reads or writes there.
    return reinterpret_cast<void*>(
        std::exchange(next_address_, next_address_ + round_up<std::size_t>(bytes, 256)));
  }

  void* allocate_pinned(std::size_t bytes) override { return pinned_.emplace_back(bytes).data(); }
  void release(void* /*memory*/) noexcept override {}
  void release_pinned(void* /*memory*/) noexcept override {}

  Kernel find_kernel(Build /*build*/, const char* name, std::size_t /*shared_bytes*/) override {
    return &names_.emplace_back(name);
  }

  void copy_to_device(void* /*target*/, const void* /*pinned*/, std::size_t /*bytes*/) override {}
  void copy_to_host(void* pinned, const void* /*source*/, std::size_t bytes) override {
    std::fill_n(static_cast<char*>(pinned), bytes, 0);
  }

  void launch(Kernel kernel, const Grid& grid, const void* arguments) override {
    const std::string& name = *static_cast<std::string*>(kernel);
    Json entry = sizes_of(name, arguments);
    entry.update(
        {{"kernel", name}, {"blocks", grid.blocks}, {"warps", grid.threads / facts_.lanes}});
    log_.push_back(std::move(entry));
  }

  bool run_library(const DenseProduct& /*product*/) override {
    return add_library("library_product");
  }
  bool run_library(const GroupedProduct& /*product*/) override {
    return add_library("library_experts");
  }
  bool run_library(const DenseAttention& /*attention*/) override {
    return add_library("library_attention");
  }

  void wait(double /*seconds*/) override {}
  void fork(int /*lane*/) override {}
  void copy_in_lane(int /*lane*/, void* /*target*/, const void* /*pinned*/,
                    std::size_t /*bytes*/) override {}
  void join(int /*lane*/) override {}

  std::string new_group_id() override { return ""; }
  std::unique_ptr<kernels::Comm> join_group(const std::string& /*id*/, int /*rank*/,
                                            int ranks) override {
    return std::make_unique<RecordingComm>(ranks, log_);
  }

  std::function<void()> capture(const std::function<void()>& work) override { return work; }

  std::string open_library(Library library) override {
    return library == Library::products || facts_.architecture == "sm_90" ? "a recorder" : "";
  }

 private:
  bool add_library(const char* name) {
    log_.push_back({{"kernel", name}});
    return true;
  }

  GpuFacts facts_;
  Log& log_;
  std::uintptr_t next_address_ = std::uintptr_t{1} << 40U;
  std::deque<std::vector<std::byte>> pinned_;
  std::deque<std::string> names_;
};

}  // namespace

std::unique_ptr<Runtime> make_recording_runtime(GpuFacts facts, Log& log) {
  return std::make_unique<RecordingRuntime>(std::move(facts), log);
}

}  // namespace infersweep::recorder
