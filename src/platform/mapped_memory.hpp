#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace infersweep {

/// Owns a block of memory together with the way to release it.
using OwnedBytes = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

/// Returns zeroed, page-aligned memory straight from the operating system, on huge pages where it
/// offers them. Pages become resident only when first touched.
OwnedBytes map_memory(std::size_t bytes);

}  // namespace infersweep
