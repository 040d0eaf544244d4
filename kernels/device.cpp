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
    } else {
      std::memcpy(target, source, move.width * sizeof(float));
    }
  }
}

std::byte* Arena::take_bytes(std::size_t count) {
  constexpr std::size_t alignment = 256;
  std::byte* start = memory_ == nullptr ? nullptr : memory_ + used_;
  used_ += round_up(count, alignment);
  return start;
}

}  // namespace infersweep::kernels
