#include "model/capacity.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "base/numbers.hpp"
#include "base/strings.hpp"
#include "kernels/coded_rows.hpp"
#include "model/cache_layout.hpp"
#include "model/step_buffers.hpp"
#include "model/tensor_table.hpp"

namespace infersweep::model {
namespace {

using kernels::WeightFormat;

/// A checkpoint that mixes formats goes by the quantised one with the most weights.
WeightFormat main_format(const std::map<WeightFormat, std::uint64_t>& formats) {
  return std::ranges::max_element(
             formats, {},
             [](const auto& entry) { return is_coded(entry.first) ? entry.second : 0; })
      ->first;
}

void note_coded_matrices(const TensorTable& table, const kernels::DeviceInfo& device,
                         Capacity& capacity) {
  for (const MatrixEntry& entry : table.matrices) {
    const kernels::WeightShape& shape = entry.weight.shape;
    if (shape.may_narrow_inputs && std::ranges::count(device.narrow_formats, shape.format) > 0) {
      capacity.narrowed.insert(shape.format);
    } else if (is_coded(shape.format) && entry.use == Use::all_tokens) {
      const std::size_t columns = round_up(shape.columns, 64);
      capacity.coded_weights = std::max(capacity.coded_weights, shape.rows * columns);
    }
  }
}

void size_weights(const Config& config, const Options& options, const kernels::Device& device,
                  Capacity& capacity) {
  const bool is_quantised = config.quantization.is_declared();
  capacity.conversion = {
      is_quantised ? WeightFormat::bf16 : options.precision.value_or(WeightFormat::bf16),
      options.narrows_inputs};
  kernels::Arena weights;
  const TensorTable table = make_tensor_table(config, capacity.conversion, device, weights);
  capacity.parameters = table.parameters();
  capacity.formats = table.formats();
  capacity.weight_bytes = weights.bytes();
  capacity.precision = is_quantised ? main_format(capacity.formats) : capacity.conversion.format;
  note_coded_matrices(table, device.info(), capacity);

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

}  // namespace

std::string precision_name(WeightFormat format) {
  return is_fp4(format) ? "fp4" : name_of(format);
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
  const bool length_is_fixed = options.max_length > 0;
  const kernels::DeviceInfo info = device.info();
  const bool is_gpu = info.memory_bytes > 0;
  std::string limit = is_gpu ? " on " + info.name : "";
  const auto share =
      static_cast<std::uint64_t>(options.gpu_memory_share * static_cast<double>(info.memory_bytes));
  if (is_gpu && options.kv_cache_bytes == 0 && share < available_bytes) {
    available_bytes = share;
    limit += fmt::format(" at --gpu-memory-utilization {}", options.gpu_memory_share);
  }

  Capacity capacity{.cache_format = options.cache_format,
                    .max_length = length_is_fixed ? options.max_length : config.trained_context,
                    .max_sequences = options.max_sequences,
                    .max_step_tokens = options.max_step_tokens,
                    .page_tokens = info.page_tokens};
  size_weights(config, options, device, capacity);
  size_scratch(config, device, capacity);

  const std::uint64_t fixed_bytes = capacity.weight_bytes + capacity.scratch_bytes;
  const std::uint64_t left = available_bytes - std::min(available_bytes, fixed_bytes);
  const std::uint64_t cache_budget = is_gpu ? left : left / 2;
  const CacheLayout layout(config, options.cache_format, device);
  if (layout.slot_bytes > 0) {
    // Pages keep at least a quarter.
    capacity.max_sequences = static_cast<int>(std::clamp<std::uint64_t>(
        cache_budget / 4 * 3 / layout.slot_bytes, 1, options.max_sequences));
    capacity.state_bytes = capacity.max_sequences * layout.slot_bytes;
  }

  // A model may have no layer that needs pages.
  const std::uint64_t page_bytes = std::max<std::uint64_t>(layout.page_bytes, 1);
  const std::uint64_t sequence_pages = divide_up(capacity.max_length, capacity.page_tokens);
  const std::uint64_t fewest_pages = length_is_fixed ? sequence_pages : 1;
  std::uint64_t pages = options.kv_cache_bytes / page_bytes;
  if (options.kv_cache_bytes == 0) {
    pages = std::clamp((cache_budget - std::min(cache_budget, capacity.state_bytes)) / page_bytes,
                       fewest_pages, sequence_pages * capacity.max_sequences);
  } else if (pages < fewest_pages) {
    fail("a KV cache of {} cannot hold one sequence of {} tokens, which needs {}",
         format_bytes(options.kv_cache_bytes), capacity.max_length,
         format_bytes(sequence_pages * page_bytes));
  }
  capacity.pages = static_cast<int>(
      std::min<std::uint64_t>(pages, std::numeric_limits<int>::max() / capacity.page_tokens));
  capacity.max_length = std::min(capacity.max_length, capacity.pages * capacity.page_tokens);
  capacity.kv_cache_bytes = capacity.pages * page_bytes;

  const std::uint64_t cache_bytes = capacity.kv_cache_bytes + capacity.state_bytes;
  if (fixed_bytes + cache_bytes > available_bytes) {
    fail(
        "the model is too large for memory: it needs {} ({} of weights, {} of KV cache, {} of "
        "scratch), and {} is available{}",
        format_bytes(fixed_bytes + cache_bytes), format_bytes(capacity.weight_bytes),
        format_bytes(cache_bytes), format_bytes(capacity.scratch_bytes),
        format_bytes(available_bytes), limit);
  }
  return capacity;
}

kernels::StepLimits step_limits(const Config& config, const Capacity& capacity) {
  return {.rows = capacity.max_step_tokens,
          .sequences = std::min(capacity.max_sequences, capacity.max_step_tokens),
          .linear_columns = std::max({config.hidden_size, config.mixed_width(), config.ffn_size,
                                      config.experts.shared_width, config.latent.query_rank}),
          .vocabulary = config.vocabulary,
          .heads = config.attention.heads,
          .experts = {config.experts.router.experts, config.experts.router.chosen,
                      config.hidden_size, config.experts.width},
          .latent = {config.latent.heads, config.indexer.heads > 0 ? capacity.max_length : 0},
          .delta = config.delta,
          .coded_weights = capacity.coded_weights};
}

}  // namespace infersweep::model
