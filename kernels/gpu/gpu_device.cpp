#include "gpu/gpu_device.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/numbers.hpp"
#include "gpu/attention_op.hpp"
#include "gpu/linear_op.hpp"
#include "gpu/measure.hpp"
#include "gpu/self_test.hpp"
#include "gpu/weights.hpp"

namespace infersweep::kernels::gpu {
namespace {

/// Left to the driver, for graphs and for the kernels that it loads at their first use.
constexpr std::uint64_t driver_headroom = 512 * mebibyte;

/// Long chunks keep the matrix units busy, but their activations would crowd a small card.
int default_step_tokens(const GpuFacts& facts) {
  return facts.memory_bytes >= 32 * 1024 * mebibyte ? 8192 : 2048;
}

/// Whole warps of either width, and at least two of them.
int threads_for(int items, int items_per_thread) {
  return std::clamp(round_up(divide_up(items, items_per_thread), 64), 128, max_block_threads);
}

struct Workspace {
  LinearOp linear;
  AttentionOp attention;
};

class GpuDevice final : public Device {
 public:
  GpuDevice(std::unique_ptr<Runtime> runtime, const Choices& choices) : queue_(std::move(runtime)) {
    const GpuFacts& facts = queue_.facts();
    info_ = {.name = facts.name,
             .page_tokens = page_tokens,
             .step_tokens = default_step_tokens(facts),
             .quantises_inputs = false,
             .captures_steps = true,
             .architecture = facts.architecture,
             .memory_bytes = facts.memory_bytes,
             .pci_address = facts.pci_address,
             .emulated = facts.name.starts_with(emulated_name)};
    choose_tiles(queue_, choices.build, info_);
    if (choices.use_library) {
      choose_library(queue_, info_);
    }
  }

  [[nodiscard]] DeviceInfo info() const override { return info_; }

  [[nodiscard]] std::uint64_t available_bytes() const override {
    const std::uint64_t free = queue_.free_bytes();
    return free - std::min(free, driver_headroom);
  }

  Buffer allocate(std::size_t bytes) override { return queue_.allocate(bytes); }

  void upload(void* destination, const void* host_source, std::size_t bytes) override {
    queue_.upload(destination, host_source, bytes);
  }

  void download(void* host_destination, const void* source, std::size_t bytes) override {
    queue_.download(host_destination, source, bytes);
  }

  [[nodiscard]] std::size_t weight_bytes(const WeightShape& shape) const override {
    return gpu::weight_bytes(shape);
  }

  void write_weight_rows(const Weight& weight, int first_row, Rows<const Bf16> host) override {
    gpu::write_weight_rows(queue_, weight, first_row, host);
  }

  [[nodiscard]] std::size_t kv_page_bytes(const HeadLayout& heads) const override {
    if (heads.head_size > max_head_size) {
      fail("the GPU kernels take heads of up to {} features, and this model's have {}",
           max_head_size, heads.head_size);
    }
    return sizeof(Piece) * 2 * page_key_pieces(padded_head_size(heads.head_size)) * heads.kv_heads;
  }

  [[nodiscard]] std::size_t workspace_bytes(const StepLimits& limits) const override {
    Arena sizer;
    lay_out_workspace(limits, sizer);
    return sizer.bytes();
  }

  void reserve_workspace(const StepLimits& limits) override {
    workspace_memory_.reset();
    workspace_memory_ = allocate(workspace_bytes(limits));
    Arena arena(workspace_memory_.get());
    workspace_ = lay_out_workspace(limits, arena);
  }

  void embed(const Weight& table, const std::int32_t* tokens, Rows<float> output) override {
    queue_.launch(kernel_for("embed", table.shape.format), {output.count, plain_block_threads},
                  EmbedArguments{view_of(table), tokens, output});
  }

  void rms_norm(Rows<const float> input, const std::int32_t* pick, const float* scale,
                float epsilon, Rows<Bf16> output) override {
    const int threads = threads_for(input.width, norm_batch);
    queue_.launch("rms_norm", {output.count, threads, sizeof(ReductionSlots)},
                  NormArguments{input, pick, scale, epsilon, output, threads});
  }

  void linear(Rows<const Bf16> input, const Weight& weight, Rows<float> output) override {
    workspace_.linear.run(queue_, input, weight, Epilogue::store, output.data);
  }

  void linear_add(Rows<const Bf16> input, const Weight& weight, Rows<float> output) override {
    workspace_.linear.run(queue_, input, weight, Epilogue::add, output.data);
  }

  void linear_swiglu(Rows<const Bf16> input, const Weight& weight, Rows<Bf16> output) override {
    workspace_.linear.run(queue_, input, weight, Epilogue::swiglu, output.data);
  }

  void rope_angles(const Batch& batch, const float* frequencies, float magnitude,
                   Rows<float> angles) override {
    queue_.launch("rope_angles", {batch.rows, max_head_size / 2},
                  AngleArguments{batch, frequencies, magnitude, angles});
  }

  void rope_and_store(const Batch& batch, Rows<const float> angles, const HeadNorms& norms,
                      Rows<float> qkv, const KvCache& cache) override {
    const int warps = batch.rows * (cache.heads.query_heads + 2 * cache.heads.kv_heads);
    const int blocks = divide_up(warps, plain_block_threads / queue_.facts().lanes);
    queue_.launch("rope_and_store", {blocks, plain_block_threads},
                  RopeArguments{batch, angles, norms, qkv, cache});
  }

  void attention(const Batch& batch, Rows<const float> qkv, const KvCache& cache, float scale,
                 Rows<Bf16> output) override {
    workspace_.attention.run(queue_, batch, qkv, cache, scale, output);
  }

  void sample(Rows<const float> logits, const SampleRequest* requests,
              SampleResult* results) override {
    const int threads = threads_for(logits.width, 32);
    queue_.launch("sample", {logits.count, threads, sizeof(ReductionSlots)},
                  SampleArguments{logits, requests, results, threads});
  }

  Replay capture(const std::function<void()>& ops) override {
    // A first run loads kernels and lets the library choose its own, which a capture may forbid.
    ops();
    return queue_.capture(ops);
  }

  MeasuredRates measure_rates(std::span<const std::byte> memory) override {
    return gpu::measure_rates(queue_, !info_.library.empty(), memory);
  }

 private:
  Workspace lay_out_workspace(const StepLimits& limits, Arena& arena) const {
    return {LinearOp(limits, !info_.library.empty(), arena),
            AttentionOp(limits, queue_.facts().compute_units, arena)};
  }

  Queue queue_;
  DeviceInfo info_;
  Buffer workspace_memory_;
  Workspace workspace_;
};

}  // namespace

std::unique_ptr<Device> make_device(std::unique_ptr<Runtime> runtime, const Choices& choices) {
  return std::make_unique<GpuDevice>(std::move(runtime), choices);
}

}  // namespace infersweep::kernels::gpu
