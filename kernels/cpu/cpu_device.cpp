#include "cpu/cpu_device.hpp"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/numbers.hpp"
#include "cpu/attention_plan.hpp"
#include "cpu/latent_op.hpp"
#include "cpu/linear_op.hpp"
#include "cpu/measure.hpp"
#include "cpu/packing.hpp"
#include "cpu/paths.hpp"
#include "cpu/routing.hpp"
#include "cpu/streams.hpp"
#include "platform/machine.hpp"

namespace infersweep::kernels::cpu {
namespace {

struct ThreadScratch {
  AttentionScratch attention;
  float* token_weights;
};

struct Workspace {
  LinearOp linear;
  LatentOp latent;
  float* partials = nullptr;
  float* delta_inputs = nullptr;
  float* delta_decays = nullptr;
  std::vector<ThreadScratch> threads;
};

std::size_t history_floats(const DeltaLayout& layout) {
  return round_up<std::size_t>((layout.conv_width - 1) * layout.channels(), delta_strip);
}

class CpuDevice final : public HostDevice {
 public:
  explicit CpuDevice(std::shared_ptr<Crew> crew)
      : shared_crew_(std::move(crew)), crew_(*shared_crew_) {}

  std::unique_ptr<Device> sibling() override { return std::make_unique<CpuDevice>(shared_crew_); }

  [[nodiscard]] DeviceInfo info() const override {
    return {.name = cpu_name(),
            .kernels = crew_.kernels.name,
            .threads = crew_.pool.threads(),
            .page_tokens = page_tokens,
            .aligns_inputs = crew_.kernels.int8_operand_bytes == sizeof(std::int16_t)};
  }

  [[nodiscard]] std::size_t weight_bytes(const WeightShape& shape) const override {
    return packed_layout(shape).bytes;
  }

  void write_weight_rows(const Weight& weight, int first_row, Rows<const Bf16> host) override {
    crew_.for_rows(host.count, [&](int row) {
      pack_row(weight, first_row + row, host.row(row), crew_.kernels.int8_weight_offset);
    });
  }

  void write_coded_rows(const Weight& weight, int first_row, const CodedRows& host) override {
    crew_.for_rows(host.count(),
                   [&](int row) { pack_coded_row(weight, first_row + row, host, row); });
  }

  [[nodiscard]] std::size_t kv_page_bytes(const HeadLayout& heads,
                                          CacheFormat format) const override {
    return packed_layout(heads, format).page_bytes;
  }

  [[nodiscard]] DeltaSlot delta_slot(const DeltaLayout& layout) const override {
    const std::size_t history_bytes = sizeof(float) * history_floats(layout);
    const std::size_t head_bytes =
        sizeof(float) * layout.key_size * round_up(layout.value_size, delta_strip);
    return {history_bytes + layout.value_heads * head_bytes, 0, history_bytes, head_bytes};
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
    attention_plan_ = AttentionPlan(limits.rows, limits.heads, crew_.pool.threads());
  }

  void embed(const Weight& table, const std::int32_t* tokens, Rows<float> output) override {
    crew_.for_rows(output.count, [&](int row) {
      unpack_row(table, tokens[row], output.row(row), crew_.kernels.int8_weight_offset);
    });
  }

  void rms_norm(Rows<const float> input, const std::int32_t* pick, const float* scale,
                float epsilon, Rows<Bf16> output) override {
    crew_.for_rows(output.count, [&](int row) {
      const float* source = input.row(pick == nullptr ? row : pick[row]);
      crew_.kernels.rms_norm(source, output.width, scale, epsilon, output.row(row));
    });
  }

  void linear(Rows<const Bf16> input, const Weight& weight, Rows<float> output) override {
    workspace_.linear.run(crew_, input, weight, {Epilogue::store, output.data, output.width});
  }

  void linear_add(Rows<const Bf16> input, const Weight& weight, Rows<float> output) override {
    workspace_.linear.run(crew_, input, weight, {Epilogue::add, output.data, output.width});
  }

  void linear_narrow(Rows<const Bf16> input, const Weight& weight, Rows<Bf16> output) override {
    workspace_.linear.run(crew_, input, weight, {Epilogue::narrow, output.data, output.width});
  }

  void linear_add_gated(Rows<const Bf16> input, const Weight& weight, Rows<const float> gates,
                        Rows<float> output) override {
    workspace_.linear.run_gated(crew_, input, weight, gates, output);
  }

  void linear_swiglu(Rows<const Bf16> input, const Weight& weight, const Glu& glu,
                     Rows<Bf16> output) override {
    workspace_.linear.run(crew_, input, weight, {Epilogue::glu, output.data, output.width, glu});
  }

  void linear_heads(Heads<const Bf16> input, const WeightStack& weights,
                    Heads<Bf16> output) override {
    workspace_.linear.run_heads(crew_, input, weights, output);
  }

  void apply_gates(Rows<const float> gates, Rows<Bf16> values) override {
    crew_.for_rows(values.count, [&](int row) {
      crew_.kernels.apply_gates(gates.row(row), values.width, values.row(row));
    });
  }

  void route(Rows<const float> logits, const Router& router, Rows<Route> routes) override {
    crew_.for_rows(routes.count,
                   [&](int row) { route_row(logits.row(row), router, row, routes.row(row)); });
  }

  void experts_add(Rows<const Bf16> input, Rows<const Route> routes, const Experts& experts,
                   Rows<float> output) override {
    workspace_.linear.run_experts(crew_, input, routes, experts, output);
  }

  void rope_angles(const Batch& batch, const float* frequencies, float magnitude,
                   Rows<float> angles) override {
    const int half = angles.width / 2;
    crew_.for_rows(batch.rows, [&](int row) {
      const auto position = static_cast<float>(position_of(batch, row));
      for (int index = 0; index < half; ++index) {
        const float angle = position * frequencies[index];
        angles.row(row)[index] = magnitude * std::cos(angle);
        angles.row(row)[half + index] = magnitude * std::sin(angle);
      }
    });
  }

  void rope_and_store(const Batch& batch, Rows<const float> angles, const HeadNorms& norms,
                      Rows<float> qkv, const KvCache& cache) override {
    const RopeWork work{batch, angles, norms, qkv, cache, packed_layout(cache.heads, cache.format)};
    crew_.for_rows(batch.rows, [&](int row) { crew_.kernels.rope_and_store(work, row); });
  }

  void attention(const Batch& batch, Rows<const float> qkv, const KvCache& cache,
                 const Softmax& softmax, Rows<Bf16> output) override {
    const AttentionWork work{batch,   qkv,   cache, packed_layout(cache.heads, cache.format),
                             softmax, output};
    attention_plan_.plan(work, workspace_.partials);
    const auto tasks = attention_plan_.tasks();
    crew_.pool.run(static_cast<int>(tasks.size()), [&](int task, int thread) {
      crew_.kernels.attend(work, tasks[task], workspace_.threads[thread].attention);
    });
    const auto merges = attention_plan_.merges();
    crew_.pool.run(static_cast<int>(merges.size()), [&](int merge, int thread) {
      crew_.kernels.merge_partials(work, merges[merge], workspace_.threads[thread].attention);
    });
  }

  void rotate_heads(Heads<const float> input, Rows<const float> angles, const Rotation& rotation,
                    Heads<Bf16> output) override {
    crew_.pool.run(input.rows, [&](int row, int /*thread*/) {
      for (int head = 0; head < input.count; ++head) {
        crew_.kernels.rotate_head(input.at(row, head), input.size, angles.row(row), rotation,
                                  output.at(row, head));
      }
    });
  }

  void store_tokens(const Batch& batch, Heads<const float> input, const TokenNorm& norm,
                    Rows<const float> angles, const Rotation& rotation,
                    const TokenCache& cache) override {
    const TokenWork work{batch, input, norm, angles, rotation, cache};
    crew_.for_rows(batch.rows, [&](int row) { crew_.kernels.store_token(work, row); });
  }

  void select_tokens(const Batch& batch, Heads<const Bf16> queries, Rows<const float> head_weights,
                     const TokenCache& keys, Rows<std::int32_t> selected) override {
    workspace_.latent.select(crew_, {batch, queries, keys}, head_weights, selected);
  }

  void latent_attention(const Batch& batch, Heads<const Bf16> queries, const TokenCache& cache,
                        Rows<const std::int32_t> selected, float scale,
                        Heads<Bf16> output) override {
    workspace_.latent.attend(crew_, {{batch, queries, cache}, selected, scale, output});
  }

  void turn_heads(Heads<Bf16> heads, Rows<const float> angles, const Rotation& rotation,
                  bool backwards) override {
    crew_.for_rows(heads.rows, [&](int row) {
      for (int head = 0; head < heads.count; ++head) {
        crew_.kernels.turn_head(heads.at(row, head), angles.row(row), rotation, backwards);
      }
    });
  }

  void select_blocks(const Batch& batch, Heads<const Bf16> queries, const TokenCache& keys,
                     const BlockChoice& choice, Rows<std::int32_t> selected) override {
    workspace_.latent.select_blocks(crew_, {batch, queries, keys}, choice, selected);
  }

  void compress_tokens(const Batch& batch, Rows<const float> inputs,
                       const Compressor& compressor) override {
    const CompressWork work{batch, inputs, compressor};
    crew_.for_rows(batch.rows, [&](int row) { crew_.kernels.keep_compressor_inputs(work, row); });
    crew_.for_rows(batch.rows, [&](int row) {
      if ((position_of(batch, row) + 1) % compressor.entries.rate == 0) {
        crew_.kernels.compress_run(work, row);
      }
    });
  }

  void compressed_attention(const Batch& batch, Heads<const Bf16> queries,
                            const CompressedContext& context, float scale,
                            Heads<Bf16> output) override {
    workspace_.latent.attend(crew_, {{batch, queries, context.entries},
                                     context.selected,
                                     scale,
                                     output,
                                     context.recent,
                                     context.window,
                                     context.sinks});
  }

  void read_streams(Rows<const float> streams, const StreamMix& mix, Rows<float> output) override {
    crew_.for_rows(output.count,
                   [&](int row) { read_row_streams(crew_.kernels, streams, mix, row, output); });
  }

  void write_streams(Rows<const float> result, Rows<const float> weights,
                     const StreamLayout& layout, Rows<float> streams) override {
    crew_.for_rows(result.count, [&](int row) {
      crew_.kernels.write_streams(result.row(row), result.width, weights.row(row), layout.count,
                                  streams.row(row));
    });
  }

  void attend_residuals(Rows<float> residual, const Bf16* addend, const ResidualBlocks& blocks,
                        Rows<float> output) override {
    if (addend != nullptr) {
      add_bf16(addend, residual);
    }
    crew_.for_rows(residual.count, [&](int row) {
      crew_.kernels.attend_residuals(residual, blocks, row, output.row(row));
    });
  }

  void delta_rule(const Batch& batch, Rows<const float> inputs, const DeltaWeights& weights,
                  const DeltaState& state, Rows<Bf16> output) override {
    const DeltaLayout& layout = state.layout;
    const DeltaWork work{batch,
                         inputs,
                         weights,
                         state,
                         history_floats(layout),
                         workspace_.delta_inputs,
                         workspace_.delta_decays,
                         output};
    // Sequences vary fastest, so that each thread's share has some of a long one.
    const int sequences = batch.sequence_count;
    const auto for_heads = [&](int heads, auto kernel) {
      crew_.pool.run(heads * sequences, [&](int task, int /*thread*/) {
        kernel(work, task % sequences, task / sequences);
      });
    };
    for_heads(2 * layout.key_heads + layout.value_heads, crew_.kernels.mix_delta_inputs);
    for_heads(layout.value_heads, crew_.kernels.scan_delta_rule);
  }

  void sample(Rows<float> logits, const SampleRequest* requests, Rows<const TokenSetWord> seen,
              LogitEdits edits, SampleResult* results) override {
    crew_.pool.run(logits.count, [&](int row, int thread) {
      crew_.kernels.sample(logits.row(row), logits.width, requests[row], seen.row(row),
                           edits.of(row), edits.count_of(row),
                           workspace_.threads[thread].token_weights, results[row]);
    });
  }

  MeasuredRates measure_rates(std::span<const std::byte> memory) override {
    return cpu::measure_rates(crew_.kernels, crew_.pool, memory);
  }

 private:
  Workspace lay_out_workspace(const StepLimits& limits, Arena& arena) const {
    const std::size_t head_floats = packed_layout(limits.heads, CacheFormat::bf16).padded_size;
    const std::size_t row_floats = head_floats + softmax_trailer;
    Workspace workspace{LinearOp(limits, crew_, arena),
                        LatentOp(limits, crew_.pool.threads(), arena)};
    for (int thread = 0; thread < crew_.pool.threads(); ++thread) {
      workspace.threads.push_back(
          {.attention = {.queries = arena.take<float>(attention_task_queries * head_floats),
                         .merged = arena.take<float>(attention_task_queries * row_floats),
                         .block = arena.take<float>(attention_tile_queries * row_floats),
                         .scores = arena.take<float>(attention_tile_queries * score_stride),
                         .panels =
                             arena.take<std::byte>(2 * sizeof(Bf16) * key_block * head_floats)},
           .token_weights = arena.take<float>(round_up(limits.vocabulary, 16))});
    }
    workspace.partials = arena.take<float>(AttentionPlan::partial_floats);
    workspace.delta_inputs =
        arena.take<float>(static_cast<std::size_t>(limits.rows) * limits.delta.channels());
    const DeltaLayout& delta = limits.delta;
    workspace.delta_decays =
        arena.take_rows<float>(delta.is_kda() ? limits.rows : 0, delta.value_heads * delta.key_size)
            .data;
    return workspace;
  }

  std::shared_ptr<Crew> shared_crew_;
  Crew& crew_;
  Buffer workspace_memory_;
  Workspace workspace_;
  AttentionPlan attention_plan_;
};

}  // namespace

std::unique_ptr<Device> make_device(int threads, std::string_view path) {
  return make_device(threads, choose_path(path));
}

std::unique_ptr<Device> make_device(int threads, const KernelSet& kernels) {
  return std::make_unique<CpuDevice>(std::make_shared<Crew>(kernels, threads));
}

}  // namespace infersweep::kernels::cpu
