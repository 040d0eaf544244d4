#pragma once

// These check at start-up that the parts which only real hardware can prove do what we believe.

#include "gpu/arguments.hpp"
#include "gpu/queue.hpp"

namespace infersweep::kernels::gpu {

/// Returns small whole numbers, so that every sum of products is exact in any order.
TileProbeInput tile_probe_input();

/// Leaves the queue on the build to use, and names its tiles in `info`. Where the chip's own tiles
/// differ from the portable ones, it falls back to those. Throws if they are wrong too.
Tiles choose_tiles(Queue& queue, Build wanted, DeviceInfo& info);

/// Lists in `info` the formats whose own matrix instructions the build has and gets right. Each
/// that it gets wrong adds a fallback.
void choose_narrow_formats(Queue& queue, DeviceInfo& info);

/// Names the libraries in `info`, and adds a fallback for each that is missing. If `tests`, one
/// whose product is wrong or fails is dropped.
void open_libraries(Queue& queue, const std::vector<Library>& libraries, bool tests,
                    DeviceInfo& info);

}  // namespace infersweep::kernels::gpu
