#include "platform/mapped_memory.hpp"

#include <algorithm>

#include <sys/mman.h>

#include "core/error.hpp"
#include "core/strings.hpp"

namespace infersweep {

OwnedBytes map_memory(std::size_t bytes) {
  const std::size_t length = std::max<std::size_t>(bytes, 1);
  void* address = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) {
    fail_with_errno("out of memory: cannot allocate", format_bytes(bytes));
  }
  madvise(address, length, MADV_HUGEPAGE);  // Only a hint, so failure does not matter.
  return {static_cast<std::byte*>(address), [length](std::byte* start) { munmap(start, length); }};
}

}  // namespace infersweep
