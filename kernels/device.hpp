#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "kernels/comm.hpp"
#include "kernels/problems.hpp"
#include "platform/mapped_memory.hpp"

namespace infersweep::kernels {

class CodedRows;

/// Owns device memory. It must not outlive its device.
using Buffer = OwnedBytes;

struct DeviceInfo {
  std::string name;     ///< This names the processor.
  std::string kernels;  ///< This names the code path that runs on it.
  int threads = 1;
  int page_tokens = 0;    ///< One page of the KV cache has this many tokens.
  int step_tokens = 256;  ///< This is a good limit on the tokens of a step.
  /// It quantises the inputs of int8 weights. Otherwise they are multiplied as bf16.
  bool quantises_inputs = true;
  bool aligns_inputs = false;   ///< It aligns the inputs of 4-bit weights; see aligned_input_group.
  bool fuses_ops = false;       ///< It has kernels of its own for the compound ops.
  bool captures_steps = false;  ///< capture() is quicker than calling the ops.

  // Only a GPU has these.
  std::string architecture;
  std::uint64_t memory_bytes = 0;
  std::string pci_address;
  std::vector<std::string> libraries;  ///< These name the vendor's libraries that it has loaded.
  /// It may heed WeightShape::may_narrow_inputs for these formats, in linear layers and in experts.
  std::vector<WeightFormat> narrow_formats;
  std::vector<WeightFormat> narrow_expert_formats;
  std::vector<std::string> fallbacks;  ///< Each says why something slower than usual runs.
  bool failed_self_test = false;
  bool emulated = false;
};

/// Runs the ops that were captured. It must not outlive its device, or the memory that they use.
using Replay = std::function<void()>;

/// The largest arguments that any op will get.
struct StepLimits {
  int rows = 0;
  int sequences = 0;
  int linear_columns = 0;
  int vocabulary = 0;
  HeadLayout heads;
  ExpertLayout experts;
  LatentLimits latent;
  DeltaLayout delta;

  /// This counts the weights of the largest coded matrix that whole steps go through, with its rows
  /// padded to 64.
  std::size_t coded_weights = 0;

  int reach = 0;          ///< A sequence has at most this many tokens.
  int verified_rows = 1;  ///< One that decodes has at most this many rows, with its draft tokens.
  bool narrows_fp8 = false;  ///< Some FP8 weight has WeightShape::may_narrow_inputs.
  CacheFormat cache_format = CacheFormat::bf16;

  /// Returns the most rows that one sequence has in a step.
  [[nodiscard]] int sequence_rows() const { return std::min(rows, reach); }
  [[nodiscard]] bool has_prompts() const { return sequence_rows() >= least_prompt_rows; }
};

/// What the hardware did just now in loops that do nothing else.
struct MeasuredRates {
  double read_bytes_per_second = 0;
  double bf16_ops_per_second = 0;  ///< A multiply-add counts as two.
  double int8_ops_per_second = 0;

  /// The matrix rates are those of our own tiles, and only a vendor's library shows the chip's.
  bool understates_matrix_rates = false;
};

struct HostCopy {
  std::byte* target;
  const std::byte* source;  ///< It must come from Device::allocate_host.
  std::size_t bytes;
};

inline constexpr int copy_lanes = 2;

/// Everything that a model needs from hardware. One thread at a time may use a device.
///
/// Ops take effect in the order of their calls, never allocate and never read back. Matrix
/// operands are bf16 or narrower, sums and the residual stream are fp32.
class Device {
 public:
  virtual ~Device();

  [[nodiscard]] virtual DeviceInfo info() const = 0;

  /// Returns a device for a second model: the same threads or stream, with a workspace of its own.
  virtual std::unique_ptr<Device> sibling() = 0;

  // Only GPUs have collectives of their own. One rank makes the id, and all join with it. The Comm
  // must not outlive the device.

  virtual std::string new_group_id();
  virtual std::unique_ptr<Comm> join_group(const std::string& id, int rank, int ranks);

  // Only GPUs have these. Siblings share them.

  /// Names the kernels that could solve a problem, the default first. The workspace must be
  /// reserved.
  [[nodiscard]] virtual std::vector<std::string> candidates(const Problem& problem) const;

  /// Replaces the choices for later ops. Any other problem takes its default.
  virtual void choose(const KernelChoices& choices);

  /// From now on, work that takes longer than this is an Error, and the device is then of no use.
  virtual void set_deadline(double seconds);

  // Memory.

  [[nodiscard]] virtual std::uint64_t available_bytes() const = 0;

  /// Returns memory that is zeroed and aligned to 256 bytes.
  virtual Buffer allocate(std::size_t bytes) = 0;
  virtual void upload(void* destination, const void* host_source, std::size_t bytes) = 0;

  /// Waits for the ops before it.
  virtual void download(void* host_destination, const void* source, std::size_t bytes) = 0;

  /// Returns host memory that the device can read by itself.
  virtual Buffer allocate_host(std::size_t bytes) = 0;

  /// The copies wait for the ops before them, and then run beside later ones. Only the ops after
  /// await_copies on the same lane may use their targets. Neither can be captured.
  virtual void start_copies(int lane, std::span<const HostCopy> copies) = 0;
  virtual void await_copies(int lane) = 0;

  [[nodiscard]] virtual std::size_t weight_bytes(const WeightShape& shape) const = 0;

  // These pack rows from host memory, the first for bf16 and int8 and the second for the coded
  // formats. The weight's memory must start out zeroed.

  virtual void write_weight_rows(const Weight& weight, int first_row, Rows<const Bf16> host) = 0;
  virtual void write_coded_rows(const Weight& weight, int first_row, const CodedRows& host) = 0;

  /// A page holds each KV head's bytes in turn, except on the reference device.
  [[nodiscard]] virtual std::size_t kv_page_bytes(const HeadLayout& heads,
                                                  CacheFormat format) const = 0;
  [[nodiscard]] virtual DeltaSlot delta_slot(const DeltaLayout& layout) const = 0;
  [[nodiscard]] virtual std::size_t workspace_bytes(const StepLimits& limits) const = 0;

  /// Sets aside the ops' scratch memory, replacing any earlier reservation.
  virtual void reserve_workspace(const StepLimits& limits) = 0;

  // Ops.

  virtual void move_rows(const RowMove& move) = 0;

  /// output[r] = table[tokens[r]]
  virtual void embed(const Weight& table, const std::int32_t* tokens, Rows<float> output) = 0;

  /// output[r] = scale * x / sqrt(mean(x^2) + epsilon), where x is input[pick[r]], or input[r]
  /// when `pick` is null. The input may be wider than the output.
  virtual void rms_norm(Rows<const float> input, const std::int32_t* pick, const float* scale,
                        float epsilon, Rows<Bf16> output) = 0;

  /// Adds the rows of `addend` to the residual, and then does rms_norm of that.
  virtual void add_and_norm(Rows<float> residual, const Bf16* addend, const float* scale,
                            float epsilon, Rows<Bf16> output) = 0;

  /// output = input * weight^T + bias. The output may be wider than the weight has rows.
  virtual void linear(Rows<const Bf16> input, const Weight& weight, Rows<float> output) = 0;

  /// output += input * weight^T + bias. The output may be wider, as above.
  virtual void linear_add(Rows<const Bf16> input, const Weight& weight, Rows<float> output) = 0;

  /// As linear_add, but each row's product is first multiplied by the sigmoid of its first gate.
  /// The output is at most as wide as an expert's.
  virtual void linear_add_gated(Rows<const Bf16> input, const Weight& weight,
                                Rows<const float> gates, Rows<float> output) = 0;

  /// output = input * weight^T + bias, rounded
  virtual void linear_narrow(Rows<const Bf16> input, const Weight& weight, Rows<Bf16> output) = 0;

  /// output = glu(gate, up), where gate and up are the halves of linear() on a gated weight.
  virtual void linear_swiglu(Rows<const Bf16> input, const Weight& weight, const Glu& glu,
                             Rows<Bf16> output) = 0;

  /// Multiplies each head by a weight of its own. In both views the rows follow without gaps, and
  /// the input's heads are padded to linear_head_multiple.
  virtual void linear_heads(Heads<const Bf16> input, const WeightStack& weights,
                            Heads<Bf16> output) = 0;

  /// values *= sigmoid(gates), by element.
  virtual void apply_gates(Rows<const float> gates, Rows<Bf16> values) = 0;

  /// Chooses experts from the first router.experts logits of each row. A row of `routes` has the
  /// best first.
  virtual void route(Rows<const float> logits, const Router& router, Rows<Route> routes) = 0;

  /// output += the weighted sum of down(glu(gate_up(input))) over each row's routes.
  virtual void experts_add(Rows<const Bf16> input, Rows<const Route> routes, const Experts& experts,
                           Rows<float> output) = 0;

  /// Each row of `angles` becomes `magnitude` times the cosines, then the sines, of its position
  /// times each of the width / 2 frequencies.
  virtual void rope_angles(const Batch& batch, const float* frequencies, float magnitude,
                           Rows<float> angles) = 0;

  /// Normalises the queries in place and rotates their first angles.width features (pairing i with
  /// i + angles.width / 2), does the same to the keys, and stores keys and values in the cache.
  /// Their columns of `qkv` are then spent.
  virtual void rope_and_store(const Batch& batch, Rows<const float> angles, const HeadNorms& norms,
                              Rows<float> qkv, const KvCache& cache) = 0;

  /// Computes causal attention of the queries in `qkv` over the cache.
  virtual void attention(const Batch& batch, Rows<const float> qkv, const KvCache& cache,
                         const Softmax& softmax, Rows<Bf16> output) = 0;

  virtual void rotate_heads(Heads<const float> input, Rows<const float> angles,
                            const Rotation& rotation, Heads<Bf16> output) = 0;

  /// Normalises, rotates and stores each row's one head.
  virtual void store_tokens(const Batch& batch, Heads<const float> input, const TokenNorm& norm,
                            Rows<const float> angles, const Rotation& rotation,
                            const TokenCache& cache) = 0;

  /// Scores each entry that a row sees by the sum over heads of weight * max(query . key, 0), and
  /// lists the numbers of the best selected.width in ascending order; among equals the earliest
  /// win. A row that sees no more than that is left alone. The cache is bf16.
  virtual void select_tokens(const Batch& batch, Heads<const Bf16> queries,
                             Rows<const float> head_weights, const TokenCache& keys,
                             Rows<std::int32_t> selected) = 0;

  /// Computes causal attention in which all heads have the same keys, the cached tokens, and the
  /// same values, their first output.size features. Unless `selected` is null, a row that sees more
  /// tokens than its width attends only to those that it lists.
  virtual void latent_attention(const Batch& batch, Heads<const Bf16> queries,
                                const TokenCache& cache, Rows<const std::int32_t> selected,
                                float scale, Heads<Bf16> output) = 0;

  /// Rotates heads in place, or undoes that rotation.
  virtual void turn_heads(Heads<Bf16> heads, Rows<const float> angles, const Rotation& rotation,
                          bool backwards) = 0;

  /// For each head of each row, scores a block by the highest query . key of the tokens that the
  /// row sees in it, and lists the local blocks and the best others in a row of `selected`, as
  /// select_tokens does. There are at most max_block_index_heads heads.
  virtual void select_blocks(const Batch& batch, Heads<const Bf16> queries, const TokenCache& keys,
                             const BlockChoice& choice, Rows<std::int32_t> selected) = 0;

  /// Keeps each row's values and gates, and stores an entry for each row that ends a run.
  virtual void compress_tokens(const Batch& batch, Rows<const float> inputs,
                               const Compressor& compressor) = 0;

  /// Computes attention with one softmax over the entries and the recent tokens that a row sees.
  virtual void compressed_attention(const Batch& batch, Heads<const Bf16> queries,
                                    const CompressedContext& context, float scale,
                                    Heads<Bf16> output) = 0;

  /// Sums each row's streams, which are as wide as the output, with the weights sigmoid + epsilon.
  /// The weights that write are 2 * sigmoid. The mixing matrix is a softmax over each source's
  /// targets, plus epsilon, whose columns and rows Sinkhorn's method then scales to sums of one.
  virtual void read_streams(Rows<const float> streams, const StreamMix& mix,
                            Rows<float> output) = 0;

  /// Mixes each row's streams and adds the result to each, with the weights of read_streams.
  virtual void write_streams(Rows<const float> result, Rows<const float> weights,
                             const StreamLayout& layout, Rows<float> streams) = 0;

  /// Adds the rows of `addend`, which may be null, to the residual. Then takes a mean of each row
  /// of the blocks and of the residual, weighted by a softmax over query . rms_norm(row). The
  /// output may be the residual.
  virtual void attend_residuals(Rows<float> residual, const Bf16* addend,
                                const ResidualBlocks& blocks, Rows<float> output) = 0;

  /// Computes gated DeltaNet between its two projections. The channels pass a causal convolution
  /// and SiLU; queries and keys are scaled to length one, and queries by 1 / sqrt(key_size). Then,
  /// with each value head's state S and for each token in turn:
  ///
  ///   S *= exp(-exp(log_rate) * softplus(decay + decay_bias))
  ///   S += key * sigmoid(step) * (value - S^T key)^T
  ///   output = rms_norm(S^T query) * silu(gate)
  ///
  /// KDA takes sigmoid(gate), and multiplies the row of S for each feature of the key by
  /// exp(log_decay_floor * sigmoid(exp(log_rate) * (decay + decay_bias))).
  virtual void delta_rule(const Batch& batch, Rows<const float> inputs, const DeltaWeights& weights,
                          const DeltaState& state, Rows<Bf16> output) = 0;

  /// Takes one request and gives one result for each row. A row of `seen` is the set of tokens that
  /// its sequence already has, and is read only if the request penalises them. The logits may
  /// change during the op, and are as they were afterwards.
  virtual void sample(Rows<float> logits, const SampleRequest* requests,
                      Rows<const TokenSetWord> seen, LogitEdits edits, SampleResult* results) = 0;

  // These compound ops are defined by the ops above, which they call unless a device overrides
  // them.

  /// Gives the sum of experts_add and of a shared expert, which may be null.
  virtual void mix_experts(Rows<const Bf16> input, Rows<const Route> routes, const Experts& experts,
                           const SharedExpert* shared, const LayerResult& result);

  /// Stores each row's token, and gives each head's values after latent attention.
  virtual void latent_mix(const Batch& batch, const LatentMix& mix, Heads<Bf16> output);

  // These are parts of those.
  void add_shared_expert(Rows<const Bf16> input, const SharedExpert& shared, Rows<float> output);
  void absorb_queries(const LatentMix& mix, int first_row, int rows);

  /// Makes `ops`, which may only call ops, quick to repeat. Their arguments are frozen, so whatever
  /// varies has to be in device memory. Capturing may run them once.
  virtual Replay capture(const std::function<void()>& ops) { return ops; }

  // Measurement.

  /// Takes under a second. Bandwidth is that of reading `memory`, so that caches help the
  /// measurement exactly as much as they help a model of that size.
  virtual MeasuredRates measure_rates(std::span<const std::byte> memory) = 0;
};

/// Copies a weight of the target's shape within the device. Both have room up to a multiple of four
/// bytes.
void copy_weight(Device& device, const std::byte* source, const Weight& target);

/// A device whose memory is the host's.
class HostDevice : public Device {
 public:
  [[nodiscard]] std::uint64_t available_bytes() const override;
  Buffer allocate(std::size_t bytes) override;
  void upload(void* destination, const void* host_source, std::size_t bytes) override;
  void download(void* host_destination, const void* source, std::size_t bytes) override;
  Buffer allocate_host(std::size_t bytes) override { return allocate(bytes); }
  void start_copies(int lane, std::span<const HostCopy> copies) override;
  void await_copies(int /*lane*/) override {}
  void move_rows(const RowMove& move) override;

  // Ranks on a host sum floats, so no model's step needs these versions, and they may allocate.
  void add_and_norm(Rows<float> residual, const Bf16* addend, const float* scale, float epsilon,
                    Rows<Bf16> output) override;
  void linear_narrow(Rows<const Bf16> input, const Weight& weight, Rows<Bf16> output) override;
  void mix_experts(Rows<const Bf16> input, Rows<const Route> routes, const Experts& experts,
                   const SharedExpert* shared, const LayerResult& result) override;

 protected:
  static void add_bf16(const Bf16* addend, Rows<float> sums);
};

/// Lays arrays out one after another in a single buffer. Run the same code twice: first with no
/// memory, to learn the size, then with a buffer of that size.
class Arena {
 public:
  explicit Arena(std::byte* memory = nullptr) : memory_(memory) {}

  template <class Element>
  Element* take(std::size_t count) {
    return reinterpret_cast<Element*>(take_bytes(count * sizeof(Element)));
  }

  template <class Element>
  Rows<Element> take_rows(int count, int width) {
    return {take<Element>(static_cast<std::size_t>(count) * width), count, width};
  }

  [[nodiscard]] std::size_t bytes() const { return used_; }

 private:
  std::byte* take_bytes(std::size_t count);

  std::byte* memory_;
  std::size_t used_ = 0;
};

}  // namespace infersweep::kernels
