#pragma once

#include "model/host_experts.hpp"
#include "model/slot_cache.hpp"

namespace infersweep::model {

/// The rates of copying and of computing missed experts, in bytes of experts a second. Each is
/// measured while the other runs.
struct MissRates {
  double copying = 0;
  double computing = 0;
};

/// Counts of the experts that steps of few rows have needed, once for each layer and step.
struct ExpertCounts {
  std::uint64_t lookups = 0;
  std::uint64_t hits = 0;
};

/// Runs routed experts that lie in host memory, through one pool of slots on the device.
///
/// A step of few rows reads each layer's routes back. An expert that is not in the pool replaces
/// the least recently used one, or is computed on the CPU. A step of many rows needs nearly all
/// experts, so it streams them through two buffers within the pool, each of which fills while the
/// other works.
class ExpertPool {
 public:
  /// The stacks of `weights` point into host memory. `slots` has Capacity::expert_slots.
  ExpertPool(const Config& config, const Capacity& capacity, const Weights& weights,
             kernels::Buffer slots, kernels::Device& device);

  /// Sends only `copied_share` of the misses to the device from now on.
  void share_misses(std::unique_ptr<HostExperts> host, double copied_share);

  MissRates measure(HostExperts& host);

  /// `layers` will be asked for in this order.
  void begin_step(std::span<const int> layers, int rows);

  /// Does what Device::experts_add does, for one layer's offloaded experts.
  void add(int layer, kernels::Rows<const kernels::Bf16> input,
           kernels::Rows<const kernels::Route> routes, kernels::Rows<float> output);

  [[nodiscard]] const ExpertCounts& counts() const { return counts_; }

 private:
  /// Some of a layer's experts, which fit in one buffer.
  struct Chunk {
    int layer;
    Range experts;
  };

  struct Operands {
    int layer;
    kernels::Rows<const kernels::Bf16> input;
    kernels::Rows<const kernels::Route> routes;
    kernels::Rows<float> output;
  };

  [[nodiscard]] const kernels::Experts& experts_of(int layer) const;
  [[nodiscard]] int key_of(int layer, int expert) const { return layer * count_ + expert; }

  void plan_copy(int layer, int expert, int slot);
  void start_copies(int lane);

  /// Runs the experts that have a slot in `places_`, and then clears it.
  void run_placed(const Operands& operands);

  void fetch_chunk(std::size_t index);
  void add_streamed(const Operands& operands);

  /// Places the hits and lists the misses. Returns the number of hits.
  int look_up(const Operands& operands);
  void add_on_demand(const Operands& operands);
  void add_from_host(const Operands& operands, std::span<const int> experts);

  const Config& config_;
  const Capacity& capacity_;
  const Weights& weights_;
  kernels::Device& device_;
  int count_;         ///< A layer has this many experts.
  int buffer_slots_;  ///< Each of the two buffers has this many slots. They are the first slots.
  kernels::Buffer slots_;
  kernels::Buffer device_places_;
  SlotCache cache_;
  ExpertCounts counts_;

  std::vector<Chunk> chunks_;  ///< These are this step's chunks, if it streams.
  std::size_t next_chunk_ = 0;

  std::unique_ptr<HostExperts> host_;
  kernels::Buffer host_sums_;  ///< This buffer is on the device.
  double copied_share_ = 1;
  /// It keeps a fraction of a miss, so that single misses are shared too.
  double owed_to_host_ = 0;

  // These are scratch space.
  std::vector<std::int32_t> places_;
  std::vector<kernels::HostCopy> copies_;
  std::vector<kernels::Route> routes_;
  std::vector<kernels::Bf16> inputs_;
  std::vector<bool> is_needed_;
  std::vector<int> misses_;
};

}  // namespace infersweep::model
