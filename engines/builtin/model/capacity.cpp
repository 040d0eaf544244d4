#include "model/capacity.hpp"

#include <algorithm>
#include <limits>

#include "base/error.hpp"
#include "base/numbers.hpp"
#include "base/strings.hpp"
#include "model/step_buffers.hpp"
#include "model/tensor_table.hpp"

namespace infersweep::model {
namespace {

void size_weights_and_scratch(const Config& config, const kernels::Device& device,
                              Capacity& capacity) {
  kernels::Arena weights;
  capacity.parameters = make_tensor_table(config, capacity.precision, device, weights).parameters();
  capacity.weight_bytes = weights.bytes();

  kernels::Arena buffers;
  lay_out_step_buffers(config, capacity, buffers);
  capacity.scratch_bytes = buffers.bytes() + device.workspace_bytes(step_limits(config, capacity));
}

}  // namespace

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

  Capacity capacity{.precision = options.precision,
                    .max_length = length_is_fixed ? options.max_length : config.trained_context,
                    .max_sequences = options.max_sequences,
                    .max_step_tokens = options.max_step_tokens,
                    .page_tokens = info.page_tokens};
  size_weights_and_scratch(config, device, capacity);

  const std::uint64_t page_bytes = device.kv_page_bytes(config.heads) * config.layers;
  const std::uint64_t sequence_pages = divide_up(capacity.max_length, capacity.page_tokens);
  const std::uint64_t fewest_pages = length_is_fixed ? sequence_pages : 1;
  const std::uint64_t fixed_bytes = capacity.weight_bytes + capacity.scratch_bytes;
  std::uint64_t pages = options.kv_cache_bytes / page_bytes;
  if (options.kv_cache_bytes == 0) {
    const std::uint64_t left = available_bytes - std::min(available_bytes, fixed_bytes);
    pages = std::clamp((is_gpu ? left : left / 2) / page_bytes, fewest_pages,
                       sequence_pages * options.max_sequences);
  } else if (pages < fewest_pages) {
    fail("a KV cache of {} cannot hold one sequence of {} tokens, which needs {}",
         format_bytes(options.kv_cache_bytes), capacity.max_length,
         format_bytes(sequence_pages * page_bytes));
  }
  capacity.pages = static_cast<int>(
      std::min<std::uint64_t>(pages, std::numeric_limits<int>::max() / capacity.page_tokens));
  capacity.max_length = std::min(capacity.max_length, capacity.pages * capacity.page_tokens);
  capacity.kv_cache_bytes = capacity.pages * page_bytes;

  if (fixed_bytes + capacity.kv_cache_bytes > available_bytes) {
    fail(
        "the model is too large for memory: it needs {} ({} of weights, {} of KV cache, {} of "
        "scratch), and {} is available{}",
        format_bytes(fixed_bytes + capacity.kv_cache_bytes), format_bytes(capacity.weight_bytes),
        format_bytes(capacity.kv_cache_bytes), format_bytes(capacity.scratch_bytes),
        format_bytes(available_bytes), limit);
  }
  return capacity;
}

kernels::StepLimits step_limits(const Config& config, const Capacity& capacity) {
  return {.rows = capacity.max_step_tokens,
          .sequences = std::min(capacity.max_sequences, capacity.max_step_tokens),
          .linear_columns = std::max({config.hidden_size, config.query_width(), config.ffn_size}),
          .vocabulary = config.vocabulary,
          .heads = config.heads};
}

}  // namespace infersweep::model
