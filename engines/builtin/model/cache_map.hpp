#pragma once

// These types say where a rank's cache lies within that of the undivided model, so that workers
// with different numbers of ranks can pass sequences to each other.

#include "model/capacity.hpp"

namespace infersweep::model {

/// A run of a rank's cache and its place in the undivided one. All three fields are in bytes.
struct Segment {
  std::uint64_t local;
  std::uint64_t whole;
  std::uint64_t bytes;
};

/// The segments of a page, or of a slot of recurrent state.
struct BlockMap {
  std::uint64_t local_bytes = 0;
  std::uint64_t whole_bytes = 0;
  std::vector<Segment> segments;

  /// Adds bytes that every rank has in full.
  void append(std::uint64_t bytes);
};

struct CacheMap {
  BlockMap page;
  BlockMap slot;
};

CacheMap map_cache(const Config& config, const Capacity& capacity, const kernels::Device& device);

}  // namespace infersweep::model
