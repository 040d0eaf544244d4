#include "model/capacity.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "kernels/coded_rows.hpp"
#include "model/cache_layout.hpp"
#include "model/step_buffers.hpp"
#include "model/tensor_table.hpp"
#include "model/window_rings.hpp"

namespace infersweep::model {
namespace {

using kernels::WeightFormat;

/// A prefix cache also holds the conversations that are between turns, and the sub-agents of each.
constexpr std::uint64_t cached_sequences_each = 8;

void note_coded_matrices(const TensorTable& table, const kernels::DeviceInfo& device,
                         Capacity& capacity) {
  for (const MatrixEntry& entry : table.matrices) {
    const kernels::WeightShape& shape = entry.weight.shape;
    const auto& formats =
        entry.use == Use::routed_tokens ? device.narrow_expert_formats : device.narrow_formats;
    if (shape.may_narrow_inputs && std::ranges::count(formats, shape.format) > 0) {
      capacity.narrowed.insert(shape.format);
    }
    if (is_coded(shape.format) && entry.use == Use::all_tokens) {
      const std::size_t columns = round_up(shape.columns, 64);
      capacity.coded_weights = std::max(capacity.coded_weights, shape.rows * columns);
    }
  }
}

void size_shard(const Config& config, const Options& options, const kernels::Device& device,
                Capacity& capacity) {
  capacity.shard = shard_of(config, capacity.conversion.format, options.topology, options.rank);
  kernels::Arena weights;
  kernels::Arena offloaded;
  const TensorTable table =
      make_tensor_table(config, capacity.conversion, device, weights, nullptr,
                        {&capacity.shard, options.offload ? &offloaded : nullptr});
  capacity.weight_bytes = weights.bytes();
  capacity.offloaded_bytes = offloaded.bytes();
  capacity.widened = table.widened;
  note_coded_matrices(table, device.info(), capacity);
  for (const LayerWeights& layer : table.weights.layers) {
    if (layer.routed && options.offload) {
      const kernels::Experts& experts = layer.routed->experts;
      capacity.expert_slot_bytes =
          std::max(capacity.expert_slot_bytes, experts.gate_up.stride + experts.down.stride);
    }
  }
}

void choose_formats(const Config& config, const Options& options, const kernels::Device& device,
                    Capacity& capacity) {
  const bool is_quantised = config.quantization.is_declared();
  capacity.conversion = {
      is_quantised ? WeightFormat::bf16 : options.precision.value_or(WeightFormat::bf16),
      options.narrows_inputs};
  kernels::Arena weights;
  const TensorTable table = make_tensor_table(config, capacity.conversion, device, weights);
  capacity.parameters = table.parameters();
  capacity.formats = table.formats();
  capacity.precision = is_quantised ? main_format(capacity.formats) : capacity.conversion.format;

  const std::string wanted = precision_name(options.precision.value_or(capacity.precision));
  if (wanted != precision_name(capacity.precision)) {
    fail(
        "the checkpoint is {}, and cannot run as --precision {}; only one without a "
        "quantization_config is converted",
        name_of(capacity.precision), wanted);
  }
}

void size_scratch(const Config& config, const kernels::Device& device, Capacity& capacity) {
  kernels::Arena buffers;
  lay_out_step_buffers(config, capacity, buffers);
  capacity.scratch_bytes = buffers.bytes() + device.workspace_bytes(step_limits(config, capacity));
}

/// Gives the pool its least size. Returns how many slots it could use.
int size_offload(const Config& config, const Offload& offload, Capacity& capacity) {
  if (capacity.offloaded_bytes == 0) {
    fail("--offload-experts is set, but the model has no experts");
  }
  const auto layers =
      static_cast<int>(std::ranges::count_if(config.layers, &LayerKind::has_experts));
  const int all = std::max(layers * capacity.shard.experts.count, kernels::copy_lanes);
  capacity.expert_slots = std::clamp(offload.slots, kernels::copy_lanes, all);
  capacity.copied_share = offload.copied_share;
  return offload.slots > 0 ? capacity.expert_slots : all;
}

std::uint64_t less(std::uint64_t bytes, std::uint64_t taken) {
  return bytes - std::min(bytes, taken);
}

/// A model may have no layer that needs pages, so this is at least 1.
std::uint64_t page_bytes_of(const CacheLayout& layout, const Options& options) {
  return std::max<std::uint64_t>(layout.page_bytes + options.companion.page_bytes, 1);
}

/// The tokens of so many pages can still be counted in an int.
int countable_pages(std::uint64_t pages, const Capacity& capacity) {
  return static_cast<int>(
      std::min<std::uint64_t>(pages, std::numeric_limits<int>::max() / capacity.page_tokens));
}

/// Returns the pages that the cache gets if memory allows.
std::uint64_t wanted_pages(const CacheLayout& layout, const Options& options,
                           const Capacity& capacity) {
  if (options.kv_cache_bytes > 0) {
    return options.kv_cache_bytes / page_bytes_of(layout, options);
  }
  return (capacity.caches_prefixes ? cached_sequences_each : 1) * capacity.max_sequences *
         divide_up(capacity.reach(), capacity.page_tokens);
}

/// The sequences' states leave a quarter of `budget` for any pages, unless one sequence needs more.
/// Snapshots past one for each sequence take up to a quarter of what is left.
void size_state(const CacheLayout& layout, const Options& options, std::uint64_t budget,
                Capacity& capacity) {
  if (layout.slot_bytes == 0) {
    return;
  }
  const int snapshots_each = capacity.caches_prefixes ? 1 : 0;
  const int slots_each = capacity.window_pages > 0 ? 1 : capacity.ring();
  const std::uint64_t sequence_bytes = (slots_each + snapshots_each) * layout.slot_bytes;
  const std::uint64_t spare_bytes = capacity.spare_window_pages() * layout.window_page_bytes;
  budget = less(budget, spare_bytes);
  const std::uint64_t room =
      layout.page_bytes + options.companion.page_bytes > 0 ? budget / 4 * 3 : budget;
  capacity.max_sequences =
      static_cast<int>(std::clamp<std::uint64_t>(room / sequence_bytes, 1, capacity.max_sequences));
  if (capacity.caches_prefixes) {
    const std::uint64_t left =
        less(budget, capacity.max_sequences * sequence_bytes + options.kv_cache_bytes);
    // A snapshot belongs to a page, so more snapshots than pages would stay empty.
    const int further = countable_pages(
        std::min(left / 4 / layout.slot_bytes, wanted_pages(layout, options, capacity)), capacity);
    capacity.snapshots =
        options.snapshots > 0 ? options.snapshots : capacity.max_sequences + further;
  }
  capacity.state_bytes = capacity.stored_slot(capacity.slots()) * layout.slot_bytes + spare_bytes;
}

/// Snapshots get a quarter of the host tier, and at least one slot.
void size_host_tier(const CacheLayout& layout, const Options& options, Capacity& capacity) {
  const std::uint64_t bytes = options.host_cache_bytes;
  const std::uint64_t page_bytes = page_bytes_of(layout, options);
  if (bytes < page_bytes + layout.slot_bytes) {
    fail("--kv-offloading-size leaves each rank {}, but one page{} needs {}", format_bytes(bytes),
         layout.slot_bytes > 0 ? " with its state" : "",
         format_bytes(page_bytes + layout.slot_bytes));
  }
  if (layout.slot_bytes > 0) {
    const std::uint64_t slots = std::min(bytes / 4, bytes - page_bytes) / layout.slot_bytes;
    capacity.host_snapshots = std::max(countable_pages(slots, capacity), 1);
  }
  capacity.host_pages =
      countable_pages((bytes - capacity.host_snapshots * layout.slot_bytes) / page_bytes, capacity);
}

void size_pages(const CacheLayout& layout, const Options& options, std::uint64_t budget,
                Capacity& capacity) {
  const std::uint64_t page_bytes = page_bytes_of(layout, options);
  const std::uint64_t sequence_pages = divide_up(capacity.reach(), capacity.page_tokens);
  const std::uint64_t fewest_pages =
      options.max_length > 0 ? sequence_pages : capacity.lookahead() / capacity.page_tokens + 1;
  std::uint64_t pages = wanted_pages(layout, options, capacity);
  if (options.kv_cache_bytes == 0) {
    pages = std::clamp(budget / page_bytes, fewest_pages, pages);
  } else if (pages < fewest_pages) {
    fail("a KV cache of {} cannot hold one sequence of {} tokens, which needs {}",
         format_bytes(options.kv_cache_bytes), capacity.max_length,
         format_bytes(sequence_pages * page_bytes));
  }
  capacity.pages = countable_pages(pages, capacity);
  capacity.max_length =
      std::min(capacity.max_length, capacity.pages * capacity.page_tokens - capacity.lookahead());
  capacity.kv_cache_bytes = capacity.pages * layout.page_bytes;
}

}  // namespace

std::string precision_name(WeightFormat format) {
  return is_fp4(format) ? "fp4" : name_of(format);
}

WeightFormat main_format(const std::map<WeightFormat, std::uint64_t>& formats) {
  return std::ranges::max_element(
             formats, {},
             [](const auto& entry) { return is_coded(entry.first) ? entry.second : 0; })
      ->first;
}

Capacity plan_capacity(const Config& config, const Options& options, const kernels::Device& device,
                       std::uint64_t available_bytes) {
  if (options.max_length > config.trained_context && !options.allow_long_context) {
    fail(
        "a length of {} tokens is past the model's trained context of {}, where its output is "
        "meaningless; to measure it anyway, set 'allow-long-context: true' in the config entry "
        "(the engine's --allow-long-context)",
        options.max_length, config.trained_context);
  }
  const kernels::DeviceInfo info = device.info();
  const bool is_gpu = info.memory_bytes > 0;
  std::string limit = is_gpu ? " on " + info.name : "";
  const auto share =
      static_cast<std::uint64_t>(options.gpu_memory_share * static_cast<double>(info.memory_bytes));
  if (is_gpu && options.kv_cache_bytes == 0 && share < available_bytes) {
    available_bytes = share;
    limit += fmt::format(" at --gpu-memory-utilization {}", options.gpu_memory_share);
  }

  if (!is_gpu && options.host_cache_bytes > 0) {
    available_bytes = less(available_bytes, options.host_cache_bytes);
    limit = " beside --kv-offloading-size";
  }

  const int groups = options.topology.groups();
  Capacity capacity{
      .cache_format = options.cache_format,
      .max_length = options.max_length > 0 ? options.max_length : config.usual_context(),
      .max_sequences = divide_up(options.max_sequences, groups),
      .max_step_tokens = std::max(options.max_step_tokens / groups, options.draft_tokens + 1),
      .page_tokens = info.page_tokens,
      .draft_tokens = options.draft_tokens,
      .caches_prefixes = options.caches_prefixes};
  capacity.window_pages = options.keeps_old_tokens ? 0 : window_ring_pages(config, capacity);
  choose_formats(config, options, device, capacity);
  size_shard(config, options, device, capacity);
  size_scratch(config, device, capacity);
  const int useful_slots = options.offload ? size_offload(config, *options.offload, capacity) : 0;

  const auto weight_bytes = [&] {
    return capacity.weight_bytes + capacity.expert_slots * capacity.expert_slot_bytes +
           options.companion.fixed_bytes;
  };
  const std::uint64_t left = less(available_bytes, weight_bytes() + capacity.scratch_bytes);
  const std::uint64_t budget = is_gpu ? left : left / 2;
  // A pool of experts gets up to three quarters.
  const std::uint64_t pool_bytes =
      (useful_slots - capacity.expert_slots) * capacity.expert_slot_bytes;
  const std::uint64_t cache_budget = std::max(budget / 4, less(budget, pool_bytes));
  const CacheLayout layout(local_config(config, capacity.shard), capacity, device);
  size_state(layout, options, cache_budget, capacity);
  size_pages(layout, options, less(cache_budget, capacity.state_bytes), capacity);
  if (options.host_cache_bytes > 0) {
    size_host_tier(layout, options, capacity);
  }

  const std::uint64_t cache_bytes = capacity.kv_cache_bytes + capacity.state_bytes +
                                    capacity.pages * options.companion.page_bytes;
  if (options.offload) {
    capacity.expert_slots += static_cast<int>(std::min(less(budget, cache_bytes), pool_bytes) /
                                              capacity.expert_slot_bytes);
  }
  if (const std::uint64_t needed = weight_bytes() + capacity.scratch_bytes + cache_bytes;
      needed > available_bytes) {
    fail(
        "the model is too large for memory: it needs {} ({} of weights, {} of KV cache, {} of "
        "scratch), and {} is available{}",
        format_bytes(needed), format_bytes(weight_bytes()), format_bytes(cache_bytes),
        format_bytes(capacity.scratch_bytes), format_bytes(available_bytes), limit);
  }
  return capacity;
}

void agree_on_limits(Capacity& capacity, kernels::Comm& comm, kernels::Device& device) {
  const std::array limits = {&capacity.max_length, &capacity.max_sequences,
                             &capacity.pages,      &capacity.snapshots,
                             &capacity.host_pages, &capacity.host_snapshots};
  using Offer = std::array<int, limits.size()>;
  std::vector<Offer> offers(comm.ranks());
  std::ranges::transform(limits, offers[comm.rank()].begin(),
                         [](const int* limit) { return *limit; });
  std::vector<std::size_t> edges(offers.size() + 1);
  for (std::size_t rank = 0; rank < edges.size(); ++rank) {
    edges[rank] = rank * sizeof(Offer);
  }

  const kernels::Buffer memory = device.allocate(edges.back());
  device.upload(memory.get(), offers.data(), edges.back());
  comm.all_gather(memory.get(), edges);
  device.download(offers.data(), memory.get(), edges.back());
  for (const Offer& offer : offers) {
    for (std::size_t index = 0; index < limits.size(); ++index) {
      *limits[index] = std::min(*limits[index], offer[index]);
    }
  }
}

kernels::StepLimits step_limits(const Config& config, const Capacity& capacity) {
  const Config local = local_config(config, capacity.shard);
  const int latent_heads = local.latent.heads + local.compressed.heads;
  return {.rows = capacity.max_step_tokens * capacity.shard.topology.groups(),
          .sequences = std::min(capacity.max_sequences, capacity.max_step_tokens),
          .linear_columns = std::max(
              {local.hidden_size, local.mixed_width(), local.ffn_size, local.experts.shared_width,
               local.experts.latent_size, local.delta.key_size, local.latent.query_rank,
               local.compressed.query_rank, local.streams.count * local.hidden_size}),
          .vocabulary = local.vocabulary,
          .heads = local.attention.heads,
          .experts = {local.experts.router.experts, local.experts.router.chosen,
                      local.expert_input_size(), local.experts.width},
          .latent = {latent_heads > 0 ? latent_heads : local.indexer.heads,
                     local.indexer.heads > 0 ? capacity.reach() : 0,
                     local.indexer.heads > 0 ? kernels::LatentLayout{} : latent_layout(local),
                     std::max(kernels::max_latent_size, local.compressed.group_width())},
          .delta = local.delta,
          .coded_weights = capacity.coded_weights,
          .reach = capacity.reach(),
          // A draft model catches up on the last draft token beside the next one.
          .verified_rows = std::max(capacity.ring(), capacity.is_draft ? 2 : 1),
          .narrows_fp8 = capacity.narrowed.contains(WeightFormat::fp8),
          .cache_format = capacity.cache_format};
}

}  // namespace infersweep::model
