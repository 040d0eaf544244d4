#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>

#include "kernels/device.hpp"
#include "model/conversion.hpp"
#include "model/shard.hpp"

namespace infersweep::model {

struct Offload {
  int slots = 0;  ///< 0 means as many as fit beside the KV cache.

  /// This share of the missed experts goes to the device and not to the CPU. If it is unset, it is
  /// measured.
  std::optional<double> copied_share;
};

/// Another model on the device, whose pages go with this one's.
struct Companion {
  std::uint64_t fixed_bytes = 0;
  std::uint64_t page_bytes = 0;
};

/// What the user asks for.
struct Options {
  /// A plain checkpoint's linear modules take this format. A quantised one is never converted, and
  /// must have weights of this width. If it is unset, the checkpoint's own format is used.
  std::optional<kernels::WeightFormat> precision;

  /// This limits prompt plus output. 0 means the trained context, or as much of it as the cache can
  /// hold.
  int max_length = 0;
  bool allow_long_context = false;

  // These limits apply to all groups of ranks together.
  int max_sequences = 256;
  int max_step_tokens = 256;

  /// Each rank's KV cache has this size. 0 means enough for max_sequences at max_length, or eight
  /// times that with `caches_prefixes`. On a GPU that is within `gpu_memory_share` of its memory,
  /// counting weights and scratch, and on a CPU within half of what they leave.
  std::uint64_t kv_cache_bytes = 0;
  double gpu_memory_share = 0.9;
  kernels::CacheFormat cache_format = kernels::CacheFormat::bf16;

  /// This lets a GPU use its FP8 and FP4 matrix instructions, which round the inputs as well.
  bool narrows_inputs = true;

  Topology topology;
  int rank = 0;
  int draft_tokens = 0;
  bool caches_prefixes = false;

  /// The layers with a window keep all tokens in pages, as the others do, and need no slot.
  bool keeps_old_tokens = false;

  /// Each group of ranks keeps this many snapshots of recurrent state on its devices. 0 means as
  /// many as fit in a quarter of the cache's memory.
  int snapshots = 0;

  /// Each rank keeps what the prefix cache evicts in this much host memory.
  std::uint64_t host_cache_bytes = 0;

  std::optional<Offload> offload;
  Companion companion;
};

/// What the device can give to one rank.
struct Capacity {
  Shard shard;
  Conversion conversion;
  kernels::CacheFormat cache_format = kernels::CacheFormat::bf16;

  // These describe the whole model.
  /// It is the conversion's format, or the checkpoint's.
  kernels::WeightFormat precision = kernels::WeightFormat::bf16;
  std::map<kernels::WeightFormat, std::uint64_t> formats;  ///< This is TensorTable::formats().
  std::uint64_t parameters = 0;

  /// The inputs of some large products may take these formats.
  std::set<kernels::WeightFormat> narrowed;
  std::size_t coded_weights = 0;  ///< This becomes StepLimits::coded_weights.
  std::uint64_t widened = 0;      ///< This is TensorTable::widened.

  // These limits apply to one group of ranks.
  int max_length = 0;
  int max_sequences = 0;  ///< It is lower than was asked for if the recurrent state would not fit.
  int max_step_tokens = 0;
  int page_tokens = 0;
  int pages = 0;  ///< Each page spans all layers. There are enough for at least one sequence.

  /// A sequence's slot has a ring of this many pages for the layers with a window. It is 0 if they
  /// use the ordinary pages, as they do where no sequence is longer than two such rings.
  int window_pages = 0;

  int draft_tokens = 0;
  bool is_draft = false;  ///< The model drafts tokens for another one.
  bool caches_prefixes = false;
  /// These slots follow the sequences' own, and hold the state at a prefix's end.
  int snapshots = 0;

  // The prefix cache's host tier has room for these.
  int host_pages = 0;
  int host_snapshots = 0;

  int expert_slots = 0;  ///< It is 0 unless experts are offloaded.
  std::optional<double> copied_share;

  std::uint64_t weight_bytes = 0;
  std::uint64_t kv_cache_bytes = 0;
  std::uint64_t state_bytes = 0;
  std::uint64_t scratch_bytes = 0;
  std::uint64_t expert_slot_bytes = 0;
  std::uint64_t offloaded_bytes = 0;  ///< These bytes are in host memory.

  /// Returns the number of slots that one sequence has.
  [[nodiscard]] int ring() const { return draft_tokens + 1; }
  [[nodiscard]] int slots() const { return max_sequences * ring() + snapshots; }

  /// Returns where a slot lies in memory. A window needs no copies for taking draft tokens back, so
  /// all of a sequence's slots are then the same one.
  [[nodiscard]] int stored_slot(int slot) const {
    const int spare_slots = window_pages > 0 ? draft_tokens : 0;
    return slot < max_sequences * ring() ? slot / (spare_slots + 1)
                                         : slot - max_sequences * spare_slots;
  }

  /// These window pages follow the slots, and take those of a step's tokens that overflow a ring.
  [[nodiscard]] int spare_window_pages() const {
    return window_pages > 0 ? max_step_tokens / page_tokens : 0;
  }

  /// A step verifies draft tokens past a sequence's end, and then drafts past those.
  [[nodiscard]] int lookahead() const { return 2 * draft_tokens; }
  [[nodiscard]] int reach() const { return max_length + lookahead(); }
};

/// Returns "bf16", "int8", "fp8", "fp4" or "int4".
std::string precision_name(kernels::WeightFormat format);

/// A checkpoint that mixes formats goes by the quantised one with the most weights.
kernels::WeightFormat main_format(const std::map<kernels::WeightFormat, std::uint64_t>& formats);

/// Needs only the config, so a model that cannot fit is refused before its weights are fetched.
Capacity plan_capacity(const Config& config, const Options& options, const kernels::Device& device,
                       std::uint64_t available_bytes);

/// Lowers the limits to the least that any rank has. All ranks call it.
void agree_on_limits(Capacity& capacity, kernels::Comm& comm, kernels::Device& device);

kernels::StepLimits step_limits(const Config& config, const Capacity& capacity);

}  // namespace infersweep::model
