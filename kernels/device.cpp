#include "kernels/device.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "core/numbers.hpp"
#include "platform/machine.hpp"

namespace infersweep::kernels {

Device::~Device() = default;

std::string Device::new_group_id() {
  throw std::logic_error("this device has no collectives");
}

std::unique_ptr<Comm> Device::join_group(const std::string& /*id*/, int /*rank*/, int /*ranks*/) {
  throw std::logic_error("this device has no collectives");
}

std::vector<std::string> Device::candidates(const Problem& /*problem*/) const {
  return {};
}

void Device::choose(const KernelChoices& /*choices*/) {}

void Device::set_deadline(double /*seconds*/) {}

void Device::mix_experts(Rows<const Bf16> input, Rows<const Route> routes, const Experts& experts,
                         const SharedExpert* shared, const LayerResult& result) {
  experts_add(input, routes, experts, result.residual);
  if (shared != nullptr) {
    add_shared_expert(input, *shared, result.residual);
  }
}

void Device::add_shared_expert(Rows<const Bf16> input, const SharedExpert& shared,
                               Rows<float> output) {
  const Rows<Bf16> activated{shared.activated, input.count, shared.down.shape.columns};
  linear_swiglu(input, shared.gate_up, shared.glu, activated);
  if (shared.gates.data == nullptr) {
    linear_add(activated, shared.down, output);
  } else {
    linear_add_gated(activated, shared.down, shared.gates, output);
  }
}

void Device::latent_mix(const Batch& batch, const LatentMix& mix, Heads<Bf16> output) {
  store_tokens(batch, mix.token, mix.norm, mix.angles, mix.rotation_from(mix.layout.rank),
               mix.cache);
  absorb_queries(mix, 0, batch.rows);
  latent_attention(batch, mix.absorbed, mix.cache, mix.selected, mix.scale, mix.attended);
  linear_heads(mix.attended, mix.value_up, output);
}

void Device::absorb_queries(const LatentMix& mix, int first_row, int rows) {
  const LatentLayout& layout = mix.layout;
  const Heads<const float> queries = mix.queries.slice(first_row, rows);
  const Rows<const float> angles = mix.angles.slice(first_row, rows);
  const Heads<Bf16> plain = mix.plain.slice(first_row, rows);
  const Heads<Bf16> absorbed = mix.absorbed.slice(first_row, rows);
  rotate_heads(queries.features(0, layout.plain_size), angles, {}, plain);
  linear_heads(plain, mix.key_up, absorbed.features(0, layout.rank));
  rotate_heads(queries.features(layout.plain_size, layout.rope_size), angles, mix.rotation_from(0),
               absorbed.features(layout.rank, layout.rope_size));
}

void copy_weight(Device& device, const std::byte* source, const Weight& target) {
  const auto floats = static_cast<int>(divide_up(device.weight_bytes(target.shape), sizeof(float)));
  device.move_rows(
      {RowMove::Kind::copy, {reinterpret_cast<float*>(target.data), 1, floats}, floats, source});
}

std::uint64_t HostDevice::available_bytes() const {
  return available_memory();
}

Buffer HostDevice::allocate(std::size_t bytes) {
  return map_memory(bytes);
}

void HostDevice::upload(void* destination, const void* host_source, std::size_t bytes) {
  if (bytes > 0) {
    std::memcpy(destination, host_source, bytes);
  }
}

void HostDevice::download(void* host_destination, const void* source, std::size_t bytes) {
  upload(host_destination, source, bytes);
}

void HostDevice::start_copies(int /*lane*/, std::span<const HostCopy> copies) {
  for (const HostCopy& copy : copies) {
    upload(copy.target, copy.source, copy.bytes);
  }
}

void HostDevice::move_rows(const RowMove& move) {
  using enum RowMove::Kind;
  for (int row = 0; row < move.target.count; ++row) {
    float* target = move.target.row(row);
    const std::size_t start = static_cast<std::size_t>(row) * move.source_stride;
    if (move.kind == zero) {
      std::memset(target, 0, move.width * sizeof(float));
    } else if (move.kind == widen) {
      const Bf16* source = static_cast<const Bf16*>(move.source) + start;
      std::transform(source, source + move.width, target, to_float);
    } else if (const float* source = static_cast<const float*>(move.source) + start;
               move.kind == add) {
      std::transform(source, source + move.width, target, target, std::plus());
    } else if (move.kind == scale) {
      std::transform(source, source + move.width, target,
                     [&](float value) { return value * move.factor; });
    } else {
      std::memcpy(target, source, move.width * sizeof(float));
    }
  }
}

void HostDevice::add_bf16(const Bf16* addend, Rows<float> sums) {
  std::transform(sums.data, sums.row(sums.count), addend, sums.data,
                 [](float value, Bf16 added) { return value + to_float(added); });
}

void HostDevice::add_and_norm(Rows<float> residual, const Bf16* addend, const float* scale,
                              float epsilon, Rows<Bf16> output) {
  add_bf16(addend, residual);
  rms_norm(residual, nullptr, scale, epsilon, output);
}

void HostDevice::linear_narrow(Rows<const Bf16> input, const Weight& weight, Rows<Bf16> output) {
  std::vector<float> sums(static_cast<std::size_t>(output.count) * output.width);
  linear(input, weight, {sums.data(), output.count, output.width});
  std::ranges::transform(sums, output.data, to_bf16);
}

void HostDevice::mix_experts(Rows<const Bf16> input, Rows<const Route> routes,
                             const Experts& experts, const SharedExpert* shared,
                             const LayerResult& result) {
  if (result.share == nullptr) {
    Device::mix_experts(input, routes, experts, shared, result);
    return;
  }
  std::vector<float> sums(static_cast<std::size_t>(input.count) * input.width);
  Device::mix_experts(input, routes, experts, shared, {{sums.data(), input.count, input.width}});
  std::ranges::transform(sums, result.share, to_bf16);
}

std::byte* Arena::take_bytes(std::size_t count) {
  constexpr std::size_t alignment = 256;
  std::byte* start = memory_ == nullptr ? nullptr : memory_ + used_;
  used_ += round_up(count, alignment);
  return start;
}

}  // namespace infersweep::kernels
