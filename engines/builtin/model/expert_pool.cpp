#include "model/expert_pool.hpp"

#include <algorithm>
#include <atomic>
#include <future>
#include <numeric>

#include "kernels/rates.hpp"
#include "platform/clock.hpp"

namespace infersweep::model {
namespace {

using kernels::Bf16;
using kernels::Route;
using kernels::Rows;

constexpr int nowhere = SlotCache::nowhere;

/// With this many routes for each expert, seven in eight of the experts are needed.
constexpr int streaming_routes_per_expert = 2;

}  // namespace

ExpertPool::ExpertPool(const Config& config, const Capacity& capacity, const Weights& weights,
                       kernels::Buffer slots, kernels::Device& device)
    : config_(config),
      capacity_(capacity),
      weights_(weights),
      device_(device),
      count_(capacity.shard.experts.count),
      buffer_slots_(std::clamp(capacity.expert_slots / 4, 1, count_)),
      slots_(std::move(slots)),
      device_places_(device.allocate(count_ * sizeof(std::int32_t))),
      cache_(static_cast<int>(weights.layers.size()) * count_, capacity.expert_slots),
      places_(count_, nowhere) {}

void ExpertPool::share_misses(std::unique_ptr<HostExperts> host, double copied_share) {
  const kernels::Router& router = config_.experts.router;
  const std::size_t most_rows = streaming_routes_per_expert * router.experts / router.chosen;
  host_sums_ = device_.allocate(most_rows * config_.expert_input_size() * sizeof(float));
  host_ = std::move(host);
  copied_share_ = copied_share;
}

MissRates ExpertPool::measure(HostExperts& host) {
  const auto layer = static_cast<int>(
      std::ranges::find_if(config_.layers, &LayerKind::has_experts) - config_.layers.begin());
  const kernels::Experts& experts = experts_of(layer);
  const auto expert_bytes = static_cast<double>(experts.gate_up.stride + experts.down.stride);

  std::atomic<bool> is_copying = true;
  auto computing = std::async(std::launch::async, [&] {
    const std::vector<Bf16> input(config_.expert_input_size(), kernels::to_bf16(1));
    const double start = monotonic_seconds();
    int done = 0;
    do {
      const Route route{experts.map.first + done++ % count_, 1};
      host.compute(layer, {input.data(), 1, config_.expert_input_size()}, {&route, 1, 1}, nullptr);
    } while (is_copying);
    return done * expert_bytes / (monotonic_seconds() - start);
  });
  // Also if a copy throws, since the future's end waits for the thread.
  std::shared_ptr<void> stopper(nullptr, [&](void* /*nothing*/) { is_copying = false; });
  int next = 0;
  const double copying = kernels::best_rate([&](int copies) {
    for (int copy = 0; copy < copies; ++copy, ++next) {
      plan_copy(layer, next % count_, next % capacity_.expert_slots);
    }
    start_copies(0);
    device_.await_copies(0);
    std::byte waited_for{};
    device_.download(&waited_for, slots_.get(), 1);
    return copies * expert_bytes;
  });
  stopper.reset();
  return {copying, computing.get()};
}

const kernels::Experts& ExpertPool::experts_of(int layer) const {
  return weights_.layers[layer].routed->experts;
}

void ExpertPool::plan_copy(int layer, int expert, int slot) {
  const kernels::Experts& experts = experts_of(layer);
  std::byte* target = slots_.get() + slot * capacity_.expert_slot_bytes;
  copies_.push_back({target, experts.gate_up[expert].data, experts.gate_up.stride});
  copies_.push_back(
      {target + experts.gate_up.stride, experts.down[expert].data, experts.down.stride});
}

void ExpertPool::start_copies(int lane) {
  device_.start_copies(lane, copies_);
  copies_.clear();
}

void ExpertPool::run_placed(const Operands& operands) {
  kernels::Experts experts = experts_of(operands.layer);
  experts.gate_up.first.data = slots_.get();
  experts.down.first.data = slots_.get() + experts.gate_up.stride;
  experts.gate_up.stride = experts.down.stride = capacity_.expert_slot_bytes;
  experts.map.places = reinterpret_cast<const std::int32_t*>(device_places_.get());
  device_.upload(device_places_.get(), places_.data(), std::span(places_).size_bytes());
  device_.experts_add(operands.input, operands.routes, experts, operands.output);
  std::ranges::fill(places_, nowhere);
}

void ExpertPool::begin_step(std::span<const int> layers, int rows) {
  const kernels::Router& router = config_.experts.router;
  chunks_.clear();
  next_chunk_ = 0;
  if (rows * router.chosen <= streaming_routes_per_expert * router.experts) {
    return;
  }
  for (const int layer : layers) {
    for (int first = 0; first < count_; first += buffer_slots_) {
      chunks_.push_back({layer, {first, std::min(buffer_slots_, count_ - first)}});
    }
  }
  for (int slot = 0; slot < kernels::copy_lanes * buffer_slots_; ++slot) {
    cache_.vacate(slot);
  }
  for (int lane = 0; lane < kernels::copy_lanes; ++lane) {
    fetch_chunk(lane);
  }
}

void ExpertPool::add(int layer, Rows<const Bf16> input, Rows<const Route> routes,
                     Rows<float> output) {
  const Operands operands{layer, input, routes, output};
  if (chunks_.empty()) {
    add_on_demand(operands);
  } else {
    add_streamed(operands);
  }
}

void ExpertPool::fetch_chunk(std::size_t index) {
  if (index >= chunks_.size()) {
    return;
  }
  const auto& [layer, experts] = chunks_[index];
  const auto lane = static_cast<int>(index % kernels::copy_lanes);
  for (int offset = 0; offset < experts.count; ++offset) {
    if (cache_.slot_of(key_of(layer, experts.first + offset)) == nowhere) {
      plan_copy(layer, experts.first + offset, lane * buffer_slots_ + offset);
    }
  }
  start_copies(lane);
}

void ExpertPool::add_streamed(const Operands& operands) {
  for (; next_chunk_ < chunks_.size() && chunks_[next_chunk_].layer == operands.layer;
       ++next_chunk_) {
    const Range experts = chunks_[next_chunk_].experts;
    const auto lane = static_cast<int>(next_chunk_ % kernels::copy_lanes);
    for (int offset = 0; offset < experts.count; ++offset) {
      const int slot = cache_.slot_of(key_of(operands.layer, experts.first + offset));
      places_[experts.first + offset] = slot == nowhere ? lane * buffer_slots_ + offset : slot;
    }
    device_.await_copies(lane);
    run_placed(operands);
    fetch_chunk(next_chunk_ + kernels::copy_lanes);
  }
}

int ExpertPool::look_up(const Operands& operands) {
  routes_.resize(static_cast<std::size_t>(operands.routes.count) * operands.routes.width);
  device_.download(routes_.data(), operands.routes.data, std::span(routes_).size_bytes());
  const kernels::ExpertMap& map = experts_of(operands.layer).map;
  is_needed_.assign(count_, false);
  misses_.clear();
  int hits = 0;
  for (const Route& route : routes_) {
    const int expert = route.expert - map.first;
    if (!map.holds(route.expert) || is_needed_[expert]) {
      continue;
    }
    is_needed_[expert] = true;
    places_[expert] = cache_.slot_of(key_of(operands.layer, expert));
    if (places_[expert] == nowhere) {
      misses_.push_back(expert);
    } else {
      cache_.touch(places_[expert]);
      ++hits;
    }
  }
  counts_.hits += hits;
  counts_.lookups += hits + misses_.size();
  return hits;
}

void ExpertPool::add_on_demand(const Operands& operands) {
  int placed = look_up(operands);
  owed_to_host_ += (1 - copied_share_) * static_cast<double>(misses_.size());
  const std::size_t computed = std::min(static_cast<std::size_t>(owed_to_host_), misses_.size());
  owed_to_host_ -= static_cast<double>(computed);
  if (computed > 0) {
    inputs_.resize(static_cast<std::size_t>(operands.input.count) * operands.input.width);
    device_.download(inputs_.data(), operands.input.data, std::span(inputs_).size_bytes());
  }

  // A pool that is too small for one layer's experts takes them in rounds.
  const auto run_round = [&] {
    if (!copies_.empty()) {
      start_copies(0);
      device_.await_copies(0);
    }
    run_placed(operands);
    placed = 0;
  };
  for (const int expert : std::span(misses_).subspan(computed)) {
    if (placed == capacity_.expert_slots) {
      run_round();
    }
    places_[expert] = cache_.claim(key_of(operands.layer, expert));
    plan_copy(operands.layer, expert, places_[expert]);
    ++placed;
  }
  if (placed > 0) {
    run_round();
  }
  if (computed > 0) {
    add_from_host(operands, std::span(misses_).first(computed));
  }
}

/// The device is busy with its own share meanwhile.
void ExpertPool::add_from_host(const Operands& operands, std::span<const int> experts) {
  for (const int expert : experts) {
    places_[expert] = expert;
  }
  const int rows = operands.input.count;
  const Rows<const float> sums =
      host_->compute(operands.layer, {inputs_.data(), rows, operands.input.width},
                     {routes_.data(), rows, operands.routes.width}, places_.data());
  std::ranges::fill(places_, nowhere);
  device_.upload(host_sums_.get(), sums.data, inputs_.size() * sizeof(float));
  device_.move_rows({kernels::RowMove::Kind::add, operands.output, sums.width, host_sums_.get()});
}

}  // namespace infersweep::model
