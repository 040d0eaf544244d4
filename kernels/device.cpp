#include "kernels/device.hpp"

#include <cstring>

#include "base/machine.hpp"
#include "base/numbers.hpp"

namespace infersweep::kernels {

Device::~Device() = default;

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

std::byte* Arena::take_bytes(std::size_t count) {
  constexpr std::size_t alignment = 256;
  std::byte* start = memory_ == nullptr ? nullptr : memory_ + used_;
  used_ += round_up(count, alignment);
  return start;
}

}  // namespace infersweep::kernels
