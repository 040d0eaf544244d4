#include "cpu/cpu_device.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/machine.hpp"
#include "base/numbers.hpp"
#include "base/thread_pool.hpp"
#include "cpu/attention_plan.hpp"
#include "cpu/measure.hpp"
#include "cpu/packing.hpp"
#include "cpu/paths.hpp"

namespace infersweep::kernels::cpu {
namespace {

struct ThreadScratch {
  float* sums;
  AttentionScratch attention;
  float* token_weights;
};

struct Workspace {
  std::byte* operands = nullptr;
  float* partials = nullptr;
  std::vector<ThreadScratch> threads;
};

class CpuDevice final : public HostDevice {
 public:
  CpuDevice(int threads, const KernelSet& kernels) : kernels_(kernels), pool_(threads) {}

  [[nodiscard]] DeviceInfo info() const override {
    return {.name = cpu_name(),
            .kernels = kernels_.name,
            .threads = pool_.threads(),
            .page_tokens = page_tokens};
  }

  [[nodiscard]] std::size_t weight_bytes(const WeightShape& shape) const override {
    return packed_layout(shape).bytes;
  }

  void write_weight_rows(const Weight& weight, int first_row, Rows<const Bf16> host) override {
    for_rows(host.count, [&](int row) {
      pack_row(weight, first_row + row, host.row(row), kernels_.int8_weight_offset);
    });
  }

  [[nodiscard]] std::size_t kv_page_bytes(const HeadLayout& heads) const override {
    return packed_layout(heads).page_bytes;
  }

  [[nodiscard]] std::size_t workspace_bytes(const StepLimits& limits) const override {
    Arena sizer;
    lay_out_workspace(limits, sizer);
    return sizer.bytes();
  }

  void reserve_workspace(const StepLimits& limits) override {
    workspace_memory_ = allocate(workspace_bytes(limits));
    Arena arena(workspace_memory_.get());
    workspace_ = lay_out_workspace(limits, arena);
    attention_plan_ = AttentionPlan(limits.rows, limits.sequences, limits.heads, pool_.threads());
  }

  void embed(const Weight& table, const std::int32_t* tokens, Rows<float> output) override {
    for_rows(output.count, [&](int row) {
      unpack_row(table, tokens[row], output.row(row), kernels_.int8_weight_offset);
    });
  }

  void rms_norm(Rows<const float> input, const std::int32_t* pick, const float* scale,
                float epsilon, Rows<Bf16> output) override {
    for_rows(output.count, [&](int row) {
      const float* source = input.row(pick == nullptr ? row : pick[row]);
      kernels_.rms_norm(source, input.width, scale, epsilon, output.row(row));
    });
  }

  void linear(Rows<const Bf16> input, const Weight& weight, Rows<float> output) override {
    multiply(input, weight, Epilogue::store, output.data, output.width);
  }

  void linear_add(Rows<const Bf16> input, const Weight& weight, Rows<float> output) override {
    multiply(input, weight, Epilogue::add, output.data, output.width);
  }

  void linear_swiglu(Rows<const Bf16> input, const Weight& weight, Rows<Bf16> output) override {
    multiply(input, weight, Epilogue::swiglu, output.data, output.width);
  }

  void rope_angles(const Batch& batch, const float* frequencies, float magnitude,
                   Rows<float> angles) override {
    const int half = angles.width / 2;
    for_rows(batch.rows, [&](int row) {
      const SequenceSpan& sequence = batch.sequences[batch.row_sequences[row]];
      const auto position = static_cast<float>(sequence.first_position + row - sequence.first_row);
      for (int index = 0; index < half; ++index) {
        const float angle = position * frequencies[index];
        angles.row(row)[index] = magnitude * std::cos(angle);
        angles.row(row)[half + index] = magnitude * std::sin(angle);
      }
    });
  }

  void rope_and_store(const Batch& batch, Rows<const float> angles, const HeadNorms& norms,
                      Rows<float> qkv, const KvCache& cache) override {
    const RopeWork work{batch, angles, norms, qkv, cache, packed_layout(cache.heads)};
    for_rows(batch.rows, [&](int row) { kernels_.rope_and_store(work, row); });
  }

  void attention(const Batch& batch, Rows<const float> qkv, const KvCache& cache, float scale,
                 Rows<Bf16> output) override {
    const AttentionWork work{batch, qkv, cache, packed_layout(cache.heads), scale, output};
    attention_plan_.plan(work, workspace_.partials);
    const auto tasks = attention_plan_.tasks();
    pool_.run(static_cast<int>(tasks.size()), [&](int task, int thread) {
      kernels_.attend(work, tasks[task], workspace_.threads[thread].attention);
    });
    const auto merges = attention_plan_.merges();
    for_rows(static_cast<int>(merges.size()),
             [&](int merge) { kernels_.merge_partials(work, merges[merge]); });
  }

  void sample(Rows<const float> logits, const SampleRequest* requests,
              SampleResult* results) override {
    pool_.run(logits.count, [&](int row, int thread) {
      kernels_.sample(logits.row(row), logits.width, requests[row],
                      workspace_.threads[thread].token_weights, results[row]);
    });
  }

  MeasuredRates measure_rates(std::span<const std::byte> memory) override {
    return cpu::measure_rates(kernels_, pool_, memory);
  }

 private:
  /// For work of well under a microsecond a row. A small batch stays on the calling thread, and
  /// sixteen rows of a panel are one cache line, so threads do not write to the same one.
  template <class Body>
  void for_rows(int rows, const Body& body) {
    constexpr int rows_per_task = 16;
    pool_.run(divide_up(rows, rows_per_task), [&](int task, int /*thread*/) {
      const int end = std::min(rows, (task + 1) * rows_per_task);
      for (int row = task * rows_per_task; row < end; ++row) {
        body(row);
      }
    });
  }

  [[nodiscard]] std::size_t operand_stride(WeightFormat format, int depth) const {
    constexpr std::size_t line = 64;
    const std::size_t bytes = format == WeightFormat::int8
                                  ? depth + depth / int8_input_group * sizeof(Int8Group)
                                  : static_cast<std::size_t>(depth) * kernels_.bf16_operand_bytes;
    // An odd number of lines keeps the rows of a tile from competing for the same cache sets.
    return (divide_up(bytes, line) | 1U) * line;
  }

  Workspace lay_out_workspace(const StepLimits& limits, Arena& arena) const {
    const int depth = round_up(limits.linear_columns, int8_input_group);
    const std::size_t head_floats = packed_layout(limits.heads).padded_size;
    const std::size_t row_floats = head_floats + softmax_trailer;
    Workspace workspace;
    for (int thread = 0; thread < pool_.threads(); ++thread) {
      workspace.threads.push_back(
          {.sums = arena.take<float>(linear_task_rows * panel_columns),
           .attention = {.queries = arena.take<float>(attention_task_queries * head_floats),
                         .merged = arena.take<float>(attention_task_queries * row_floats),
                         .block = arena.take<float>(attention_tile_queries * row_floats),
                         .scores = arena.take<float>(attention_tile_queries * key_block),
                         .weights = arena.take<float>(attention_tile_queries * key_block)},
           .token_weights = arena.take<float>(round_up(limits.vocabulary, 16))});
    }
    workspace.operands =
        arena.take<std::byte>(limits.rows * operand_stride(WeightFormat::bf16, depth));
    workspace.partials = arena.take<float>(AttentionPlan::partial_floats);
    return workspace;
  }

  void multiply(Rows<const Bf16> input, const Weight& weight, Epilogue epilogue, void* output,
                int output_width) {
    const PackedWeight packed = packed_layout(weight.shape);
    const LinearWork work{.input = input,
                          .weight = weight,
                          .packed = packed,
                          .operands = workspace_.operands,
                          .operand_stride = operand_stride(weight.shape.format, packed.depth),
                          .epilogue = epilogue,
                          .output = output,
                          .output_width = output_width};
    for_rows(input.count, [&](int row) { kernels_.prepare_operand(work, row); });

    const int blocks = divide_up(input.count, linear_task_rows);
    pool_.run(blocks * packed.panels, [&](int task, int thread) {
      const int block = task / packed.panels;
      const int first_row = block * input.count / blocks;
      const int end_row = (block + 1) * input.count / blocks;
      kernels_.linear(work, first_row, end_row - first_row, task % packed.panels,
                      workspace_.threads[thread].sums);
    });
  }

  const KernelSet kernels_;
  ThreadPool pool_;
  Buffer workspace_memory_;
  Workspace workspace_;
  AttentionPlan attention_plan_;
};

}  // namespace

std::unique_ptr<Device> make_device(int threads, std::string_view path) {
  return make_device(threads, choose_path(path));
}

std::unique_ptr<Device> make_device(int threads, const KernelSet& kernels) {
  return std::make_unique<CpuDevice>(threads, kernels);
}

}  // namespace infersweep::kernels::cpu
