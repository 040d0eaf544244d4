#include "gpu/gpu_device.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "gpu/attention_op.hpp"
#include "gpu/delta_op.hpp"
#include "gpu/expansion_op.hpp"
#include "gpu/experts_op.hpp"
#include "gpu/latent_op.hpp"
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
  ExpertsOp experts;
  AttentionOp attention;
  LatentOp latent;
  ExpansionOp expansion;
  DeltaOp delta;
};

class GpuDevice final : public Device {
 public:
  GpuDevice(std::unique_ptr<Runtime> runtime, const Options& options)
      : shared_queue_(std::make_shared<Queue>(std::move(runtime))), queue_(*shared_queue_) {
    const GpuFacts& facts = queue_.facts();
    info_ = {.name = facts.name,
             .page_tokens = page_tokens,
             .step_tokens = default_step_tokens(facts),
             .quantises_inputs = false,
             .fuses_ops = true,
             .captures_steps = true,
             .architecture = facts.architecture,
             .memory_bytes = facts.memory_bytes,
             .pci_address = facts.pci_address,
             .emulated = facts.name.starts_with(emulated_name)};
    if (options.assumed) {
      tiles_ = options.assumed->tiles;
      info_.narrow_formats = options.assumed->narrow_formats;
    } else {
      tiles_ = choose_tiles(queue_, options.build, info_);
      choose_narrow_formats(queue_, info_);
    }
    open_libraries(queue_, options.libraries, options.trusts_libraries && !options.assumed, info_);
    if (options.trusts_libraries) {
      queue_.chooser().trust_libraries();
    }
  }

  GpuDevice(std::shared_ptr<Queue> queue, DeviceInfo info, Tiles tiles)
      : shared_queue_(std::move(queue)),
        queue_(*shared_queue_),
        info_(std::move(info)),
        tiles_(tiles) {}

  [[nodiscard]] DeviceInfo info() const override {
    DeviceInfo info = info_;
    std::ranges::copy(queue_.chooser().fallbacks(), std::back_inserter(info.fallbacks));
    info.narrow_expert_formats = info.narrow_formats;
    const KernelChoices& choices = queue_.chooser().choices();
    const bool may_run = choices.empty() || queue_.chooser().trusts_libraries() ||
                         std::ranges::any_of(choices, [](const auto& choice) {
                           return choice.second.ends_with("library-fp8");
                         });
    if (may_run && queue_.has(Library::fp8_products)) {
      info.narrow_formats.push_back(WeightFormat::fp8);
    }
    if (may_run && queue_.has(Library::experts)) {
      info.narrow_expert_formats.push_back(WeightFormat::fp8);
    }
    return info;
  }

  [[nodiscard]] std::vector<std::string> candidates(const Problem& problem) const override {
    if (const auto* linear = std::get_if<LinearProblem>(&problem)) {
      return names_of(workspace_.linear.plans(queue_, *linear));
    }
    if (const auto* experts = std::get_if<ExpertProblem>(&problem)) {
      return names_of(workspace_.experts.plans(queue_, *experts));
    }
    if (const auto* latent = std::get_if<LatentProblem>(&problem)) {
      return names_of(workspace_.expansion.plans(queue_, latent->layout));
    }
    return names_of(workspace_.attention.plans(std::get<AttentionProblem>(problem)));
  }

  void choose(const KernelChoices& choices) override { queue_.chooser().set(choices); }
  void set_deadline(double seconds) override { queue_.set_deadline(seconds); }

  std::unique_ptr<Device> sibling() override {
    return std::make_unique<GpuDevice>(shared_queue_, info_, tiles_);
  }

  std::string new_group_id() override { return queue_.new_group_id(); }

  std::unique_ptr<Comm> join_group(const std::string& id, int rank, int ranks) override {
    return queue_.join_group(id, rank, ranks);
  }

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

  Buffer allocate_host(std::size_t bytes) override { return queue_.allocate_pinned(bytes); }

  void start_copies(int lane, std::span<const HostCopy> copies) override {
    queue_.start_copies(lane, copies);
  }

  void await_copies(int lane) override { queue_.await_copies(lane); }

  [[nodiscard]] std::size_t weight_bytes(const WeightShape& shape) const override {
    return gpu::weight_bytes(shape);
  }

  void write_weight_rows(const Weight& weight, int first_row, Rows<const Bf16> host) override {
    gpu::write_weight_rows(queue_, weight, first_row, host);
  }

  void write_coded_rows(const Weight& weight, int first_row, const CodedRows& host) override {
    gpu::write_coded_rows(queue_, weight, first_row, host);
  }

  [[nodiscard]] DeltaSlot delta_slot(const DeltaLayout& layout) const override {
    return DeltaOp::slot_of(layout);
  }

  [[nodiscard]] std::size_t kv_page_bytes(const HeadLayout& heads,
                                          CacheFormat format) const override {
    if (heads.head_size > max_head_size) {
      fail("the GPU kernels take heads of up to {} features, and this model's have {}",
           max_head_size, heads.head_size);
    }
    return head_page_bytes(heads.head_size, format) * heads.kv_heads;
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

  void move_rows(const RowMove& move) override {
    queue_.launch("move_rows", {move.target.count * row_slices(move.width), plain_block_threads},
                  move);
  }

  void embed(const Weight& table, const std::int32_t* tokens, Rows<float> output) override {
    queue_.launch(kernel_for("embed", table.shape.format), {output.count, plain_block_threads},
                  EmbedArguments{view_of(table), tokens, output});
  }

  void rms_norm(Rows<const float> input, const std::int32_t* pick, const float* scale,
                float epsilon, Rows<Bf16> output) override {
    const int threads = threads_for(output.width, norm_batch);
    queue_.launch("rms_norm", {output.count, threads, sizeof(ReductionSlots)},
                  NormArguments{input, pick, scale, epsilon, output, threads});
  }

  void add_and_norm(Rows<float> residual, const Bf16* addend, const float* scale, float epsilon,
                    Rows<Bf16> output) override {
    const int threads = threads_for(output.width, norm_batch);
    queue_.launch("rms_norm", {output.count, threads, sizeof(ReductionSlots)},
                  NormArguments{residual, nullptr, scale, epsilon, output, threads, addend});
  }

  void linear_narrow(Rows<const Bf16> input, const Weight& weight, Rows<Bf16> output) override {
    workspace_.linear.run(queue_, input, weight, {Epilogue::narrow, output.data, output.width});
  }

  void linear(Rows<const Bf16> input, const Weight& weight, Rows<float> output) override {
    workspace_.linear.run(queue_, input, weight, {Epilogue::store, output.data, output.width});
  }

  void linear_add(Rows<const Bf16> input, const Weight& weight, Rows<float> output) override {
    workspace_.linear.run(queue_, input, weight, {Epilogue::add, output.data, output.width});
  }

  void linear_add_gated(Rows<const Bf16> input, const Weight& weight, Rows<const float> gates,
                        Rows<float> output) override {
    workspace_.experts.run_gated(queue_, workspace_.linear, input, weight, gates, output);
  }

  void linear_swiglu(Rows<const Bf16> input, const Weight& weight, const Glu& glu,
                     Rows<Bf16> output) override {
    workspace_.linear.run(queue_, input, weight, {Epilogue::glu, output.data, output.width, glu});
  }

  void linear_heads(Heads<const Bf16> input, const WeightStack& weights,
                    Heads<Bf16> output) override {
    workspace_.linear.run_heads(queue_, input, weights, output);
  }

  void apply_gates(Rows<const float> gates, Rows<Bf16> values) override {
    queue_.launch("apply_gates", {values.count * row_slices(values.width), plain_block_threads},
                  GateArguments{gates, values});
  }

  void route(Rows<const float> logits, const Router& router, Rows<Route> routes) override {
    queue_.launch("route", {routes.count, queue_.threads_in(1), sizeof(RouteShared)},
                  RouteArguments{logits, router, routes});
  }

  void experts_add(Rows<const Bf16> input, Rows<const Route> routes, const Experts& experts,
                   Rows<float> output) override {
    mix_experts(input, routes, experts, nullptr, {output});
  }

  void mix_experts(Rows<const Bf16> input, Rows<const Route> routes, const Experts& experts,
                   const SharedExpert* shared, const LayerResult& result) override {
    workspace_.experts.run(queue_, workspace_.linear, {input, routes, experts, shared}, result);
  }

  void rope_angles(const Batch& batch, const float* frequencies, float magnitude,
                   Rows<float> angles) override {
    queue_.launch("rope_angles", {batch.rows, max_head_size / 2},
                  AngleArguments{batch, frequencies, magnitude, angles});
  }

  void rope_and_store(const Batch& batch, Rows<const float> angles, const HeadNorms& norms,
                      Rows<float> qkv, const KvCache& cache) override {
    const int warps = batch.rows * (cache.heads.query_heads + 2 * cache.heads.kv_heads);
    queue_.launch("rope_and_store", queue_.plain_grid(warps),
                  RopeArguments{batch, angles, norms, qkv, cache});
  }

  void attention(const Batch& batch, Rows<const float> qkv, const KvCache& cache,
                 const Softmax& softmax, Rows<Bf16> output) override {
    workspace_.attention.run(queue_, batch, qkv, cache, softmax, output);
  }

  void rotate_heads(Heads<const float> input, Rows<const float> angles, const Rotation& rotation,
                    Heads<Bf16> output) override {
    launch_rotation(queue_, input, angles, rotation, output);
  }

  void store_tokens(const Batch& batch, Heads<const float> input, const TokenNorm& norm,
                    Rows<const float> angles, const Rotation& rotation,
                    const TokenCache& cache) override {
    queue_.launch("store_tokens", {batch.rows, plain_block_threads, sizeof(ReductionSlots)},
                  TokenArguments{batch, input, norm, angles, rotation, cache});
  }

  void select_tokens(const Batch& batch, Heads<const Bf16> queries, Rows<const float> head_weights,
                     const TokenCache& keys, Rows<std::int32_t> selected) override {
    workspace_.latent.select(queue_, batch, queries, head_weights, keys, selected);
  }

  void latent_attention(const Batch& batch, Heads<const Bf16> queries, const TokenCache& cache,
                        Rows<const std::int32_t> selected, float scale,
                        Heads<Bf16> output) override {
    workspace_.latent.attend(queue_, batch, 0, queries, cache, selected, scale, output);
  }

  void latent_mix(const Batch& batch, const LatentMix& mix, Heads<Bf16> output) override {
    if (workspace_.latent.has_few_rows(batch, mix)) {
      workspace_.latent.mix_few_rows(queue_, batch, mix, output);
      return;
    }
    store_tokens(batch, mix.token, mix.norm, mix.angles, mix.rotation_from(mix.layout.rank),
                 mix.cache);
    int done = 0;
    for (int index = 0; batch.host_sequences != nullptr && index < batch.sequence_count; ++index) {
      const SequenceSpan& sequence = batch.host_sequences[index];
      if (sequence.rows < least_prompt_rows || mix.selected.data != nullptr) {
        continue;
      }
      const ExpansionOp::Plan plan =
          queue_.chooser().pick(LatentProblem{mix.layout, mix.cache.format},
                                workspace_.expansion.plans(queue_, mix.layout));
      if (plan.attention != ExpansionOp::Path::absorbed) {
        mix_absorbed(batch, mix, done, sequence.first_row - done, output);
        workspace_.expansion.run(queue_, workspace_.linear, plan, batch, sequence, mix, output);
        done = sequence.first_row + sequence.rows;
      }
    }
    mix_absorbed(batch, mix, done, batch.rows - done, output);
  }

  void turn_heads(Heads<Bf16> heads, Rows<const float> angles, const Rotation& rotation,
                  bool backwards) override {
    queue_.launch("turn_heads",
                  {heads.rows * divide_up(heads.count * rotation.size / 2, plain_block_threads),
                   plain_block_threads},
                  TurnArguments{heads, angles, rotation, backwards});
  }

  void select_blocks(const Batch& batch, Heads<const Bf16> queries, const TokenCache& keys,
                     const BlockChoice& choice, Rows<std::int32_t> selected) override {
    workspace_.latent.select_blocks(queue_, batch, queries, keys, choice, selected);
  }

  void compress_tokens(const Batch& batch, Rows<const float> inputs,
                       const Compressor& compressor) override {
    queue_.launch("compress_tokens", {batch.rows, plain_block_threads, sizeof(ReductionSlots)},
                  CompressArguments{batch, inputs, compressor});
  }

  void compressed_attention(const Batch& batch, Heads<const Bf16> queries,
                            const CompressedContext& context, float scale,
                            Heads<Bf16> output) override {
    workspace_.latent.attend_compressed(queue_, batch, queries, context, scale, output);
  }

  void read_streams(Rows<const float> streams, const StreamMix& mix, Rows<float> output) override {
    queue_.launch("read_streams", {output.count * row_slices(output.width), plain_block_threads},
                  ReadStreamsArguments{streams, mix, output});
  }

  void write_streams(Rows<const float> result, Rows<const float> weights,
                     const StreamLayout& layout, Rows<float> streams) override {
    queue_.launch("write_streams", {result.count * row_slices(result.width), plain_block_threads},
                  WriteStreamsArguments{result, weights, layout.count, streams});
  }

  void attend_residuals(Rows<float> residual, const Bf16* addend, const ResidualBlocks& blocks,
                        Rows<float> output) override {
    const int threads = threads_for(residual.width, norm_batch);
    queue_.launch("attend_residuals", {residual.count, threads, sizeof(ResidualShared)},
                  ResidualArguments{residual, addend, blocks, output, threads});
  }

  void delta_rule(const Batch& batch, Rows<const float> inputs, const DeltaWeights& weights,
                  const DeltaState& state, Rows<Bf16> output) override {
    workspace_.delta.run(queue_, batch, inputs, weights, state, output);
  }

  void sample(Rows<float> logits, const SampleRequest* requests, Rows<const TokenSetWord> seen,
              LogitEdits edits, SampleResult* results) override {
    const int threads = threads_for(logits.width, 32);
    queue_.launch("sample", {logits.count, threads, sizeof(SampleShared)},
                  SampleArguments{logits, requests, seen, edits, results, threads});
  }

  Replay capture(const std::function<void()>& ops) override {
    // A first run loads kernels and lets the library choose its own, which a capture may forbid.
    ops();
    return queue_.capture(ops);
  }

  MeasuredRates measure_rates(std::span<const std::byte> memory) override {
    return gpu::measure_rates(queue_, memory);
  }

 private:
  void mix_absorbed(const Batch& batch, const LatentMix& mix, int first, int rows,
                    Heads<Bf16> output) {
    if (rows == 0) {
      return;
    }
    const Heads<Bf16> attended = mix.attended.slice(first, rows);
    absorb_queries(mix, first, rows);
    workspace_.latent.attend(queue_, batch, first, mix.absorbed.slice(first, rows), mix.cache,
                             mix.selected.slice(first, rows), mix.scale, attended);
    linear_heads(attended, mix.value_up, output.slice(first, rows));
  }

  Workspace lay_out_workspace(const StepLimits& limits, Arena& arena) const {
    const Products products(limits, info_.narrow_formats, arena);
    return {LinearOp(queue_, limits, products, arena),
            ExpertsOp(queue_, limits, products, tiles_, arena),
            AttentionOp(queue_, limits, tiles_, arena),
            LatentOp(limits, queue_.facts().compute_units, arena),
            ExpansionOp(limits, arena),
            DeltaOp(limits, arena)};
  }

  std::shared_ptr<Queue> shared_queue_;
  Queue& queue_;
  DeviceInfo info_;  ///< Its narrow formats are only those of our own kernels.
  Tiles tiles_;
  Buffer workspace_memory_;
  Workspace workspace_;
};

}  // namespace

std::unique_ptr<Device> make_device(std::unique_ptr<Runtime> runtime, const Options& options) {
  return std::make_unique<GpuDevice>(std::move(runtime), options);
}

}  // namespace infersweep::kernels::gpu
