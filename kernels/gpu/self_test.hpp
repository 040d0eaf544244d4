#pragma once

// Checks at start-up that the parts which only real hardware can prove do what we believe.

#include <string>
#include <vector>

#include "gpu/arguments.hpp"
#include "gpu/queue.hpp"

namespace infersweep::kernels::gpu {

const char* name_of(Tiles tiles);

/// Small whole numbers, so that every sum of products is exact in any order.
TileProbeInput tile_probe_input();

/// Leaves the queue on the build to use, and returns its tiles. Where the chip's own tiles differ
/// from the portable ones, that is the portable build, with a warning. Throws if that is wrong too.
Tiles choose_tiles(Queue& queue, Build wanted, std::vector<std::string>& warnings);

/// Returns the name of the vendor's matrix library, or "" with a warning if it cannot be loaded or
/// gives a wrong product.
std::string choose_library(Queue& queue, std::vector<std::string>& warnings);

}  // namespace infersweep::kernels::gpu
