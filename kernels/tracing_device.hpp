#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "kernels/device.hpp"

namespace infersweep::kernels {

/// Passes every call on, and while it traces, times each op. It then waits for each, and replays no
/// captured step, so a traced step is slower than a real one.
class TracingDevice final : public Device {
 public:
  static constexpr std::size_t max_events = 500'000;

  explicit TracingDevice(std::unique_ptr<Device> inner);

  // Any thread may call these two.

  void start();

  /// Returns the ops, within the steps that they make up, in Chrome's trace format, which Perfetto
  /// opens.
  std::string stop();

  [[nodiscard]] DeviceInfo info() const override { return inner_->info(); }
  std::unique_ptr<Device> sibling() override { return inner_->sibling(); }
  std::string new_group_id() override { return inner_->new_group_id(); }
  std::unique_ptr<Comm> join_group(const std::string& id, int rank, int ranks) override {
    return inner_->join_group(id, rank, ranks);
  }
  [[nodiscard]] std::vector<std::string> candidates(const Problem& problem) const override {
    return inner_->candidates(problem);
  }
  void choose(const KernelChoices& choices) override { inner_->choose(choices); }
  void set_deadline(double seconds) override { inner_->set_deadline(seconds); }
  Buffer allocate_host(std::size_t bytes) override { return inner_->allocate_host(bytes); }
  void start_copies(int lane, std::span<const HostCopy> copies) override {
    inner_->start_copies(lane, copies);
  }
  void await_copies(int lane) override { inner_->await_copies(lane); }
  [[nodiscard]] std::uint64_t available_bytes() const override { return inner_->available_bytes(); }
  Buffer allocate(std::size_t bytes) override { return inner_->allocate(bytes); }
  void upload(void* destination, const void* host_source, std::size_t bytes) override;
  void download(void* host_destination, const void* source, std::size_t bytes) override;
  [[nodiscard]] std::size_t weight_bytes(const WeightShape& shape) const override;
  void write_weight_rows(const Weight& weight, int first_row, Rows<const Bf16> host) override;
  void write_coded_rows(const Weight& weight, int first_row, const CodedRows& host) override;
  [[nodiscard]] std::size_t kv_page_bytes(const HeadLayout& heads,
                                          CacheFormat format) const override;
  [[nodiscard]] DeltaSlot delta_slot(const DeltaLayout& layout) const override;
  [[nodiscard]] std::size_t workspace_bytes(const StepLimits& limits) const override;
  void reserve_workspace(const StepLimits& limits) override;

  void move_rows(const RowMove& move) override;
  void embed(const Weight& table, const std::int32_t* tokens, Rows<float> output) override;
  void rms_norm(Rows<const float> input, const std::int32_t* pick, const float* scale,
                float epsilon, Rows<Bf16> output) override;
  void linear(Rows<const Bf16> input, const Weight& weight, Rows<float> output) override;
  void linear_add(Rows<const Bf16> input, const Weight& weight, Rows<float> output) override;
  void linear_add_gated(Rows<const Bf16> input, const Weight& weight, Rows<const float> gates,
                        Rows<float> output) override;
  void linear_swiglu(Rows<const Bf16> input, const Weight& weight, const Glu& glu,
                     Rows<Bf16> output) override;
  void rope_angles(const Batch& batch, const float* frequencies, float magnitude,
                   Rows<float> angles) override;
  void rope_and_store(const Batch& batch, Rows<const float> angles, const HeadNorms& norms,
                      Rows<float> qkv, const KvCache& cache) override;
  void attention(const Batch& batch, Rows<const float> qkv, const KvCache& cache,
                 const Softmax& softmax, Rows<Bf16> output) override;
  void linear_heads(Heads<const Bf16> input, const WeightStack& weights,
                    Heads<Bf16> output) override;
  void apply_gates(Rows<const float> gates, Rows<Bf16> values) override;
  void route(Rows<const float> logits, const Router& router, Rows<Route> routes) override;
  void experts_add(Rows<const Bf16> input, Rows<const Route> routes, const Experts& experts,
                   Rows<float> output) override;
  void rotate_heads(Heads<const float> input, Rows<const float> angles, const Rotation& rotation,
                    Heads<Bf16> output) override;
  void store_tokens(const Batch& batch, Heads<const float> input, const TokenNorm& norm,
                    Rows<const float> angles, const Rotation& rotation,
                    const TokenCache& cache) override;
  void select_tokens(const Batch& batch, Heads<const Bf16> queries, Rows<const float> head_weights,
                     const TokenCache& keys, Rows<std::int32_t> selected) override;
  void latent_attention(const Batch& batch, Heads<const Bf16> queries, const TokenCache& cache,
                        Rows<const std::int32_t> selected, float scale,
                        Heads<Bf16> output) override;
  void turn_heads(Heads<Bf16> heads, Rows<const float> angles, const Rotation& rotation,
                  bool backwards) override;
  void select_blocks(const Batch& batch, Heads<const Bf16> queries, const TokenCache& keys,
                     const BlockChoice& choice, Rows<std::int32_t> selected) override;
  void compress_tokens(const Batch& batch, Rows<const float> inputs,
                       const Compressor& compressor) override;
  void compressed_attention(const Batch& batch, Heads<const Bf16> queries,
                            const CompressedContext& context, float scale,
                            Heads<Bf16> output) override;
  void read_streams(Rows<const float> streams, const StreamMix& mix, Rows<float> output) override;
  void write_streams(Rows<const float> result, Rows<const float> weights,
                     const StreamLayout& layout, Rows<float> streams) override;
  void attend_residuals(Rows<float> residual, const Bf16* addend, const ResidualBlocks& blocks,
                        Rows<float> output) override;
  void delta_rule(const Batch& batch, Rows<const float> inputs, const DeltaWeights& weights,
                  const DeltaState& state, Rows<Bf16> output) override;
  void sample(Rows<float> logits, const SampleRequest* requests, Rows<const TokenSetWord> seen,
              LogitEdits edits, SampleResult* results) override;
  void add_and_norm(Rows<float> residual, const Bf16* addend, const float* scale, float epsilon,
                    Rows<Bf16> output) override;
  void linear_narrow(Rows<const Bf16> input, const Weight& weight, Rows<Bf16> output) override;
  void mix_experts(Rows<const Bf16> input, Rows<const Route> routes, const Experts& experts,
                   const SharedExpert* shared, const LayerResult& result) override;
  void latent_mix(const Batch& batch, const LatentMix& mix, Heads<Bf16> output) override;
  Replay capture(const std::function<void()>& ops) override;
  MeasuredRates measure_rates(std::span<const std::byte> memory) override;

 private:
  struct Event {
    const char* name;
    int rows;
    int columns;
    double start;  ///< This time is on the monotonic clock.
    double end = 0;
  };

  /// `shape` has the rows and columns that the op works on.
  template <class Element, class Op>
  void timed(const char* name, Rows<Element> shape, const Op& op);
  void record(Event event);

  std::unique_ptr<Device> inner_;
  bool fuses_ops_;  ///< Otherwise a compound op is traced as its parts.
  Buffer probe_;    ///< Reading it waits for the ops before.
  std::optional<Event> step_;

  std::atomic<bool> is_tracing_ = false;
  std::mutex mutex_;  ///< It guards `events_`.
  std::vector<Event> events_;
};

}  // namespace infersweep::kernels
