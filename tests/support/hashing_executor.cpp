#include "support/hashing_executor.hpp"

#include <algorithm>
#include <stdexcept>

#include "core/numbers.hpp"
#include "executor/checks.hpp"
#include "kernels/layer_views.hpp"

namespace infersweep::testing {

HashingExecutor::HashingExecutor(const executor::Limits& limits) : limits_(limits) {
  const auto tier = [&](std::size_t pages, std::size_t slots) {
    return Tier{std::vector<std::uint64_t>(pages * limits.page_tokens),
                std::vector<std::uint64_t>(slots)};
  };
  devices_.assign(limits.groups, tier(limits.pages, limits.slots()));
  hosts_.assign(limits.groups, tier(limits.host_pages, limits.host_snapshots));
  limits_.page_bytes = limits.page_tokens * sizeof(std::uint64_t);
  limits_.slot_bytes = limits.slot_bytes > 0 ? sizeof(std::uint64_t) : 0;
  limits_.lookahead = 2 * limits.draft_tokens;
}

std::span<std::uint64_t> HashingExecutor::page(Tier& tier, int number) const {
  return std::span(tier.tokens).subspan(number * limits_.page_tokens, limits_.page_tokens);
}

const executor::StepOutput& HashingExecutor::step(std::span<const model::StepItem> items) {
  output_ = {};
  // As in a real model, all states are loaded before any is saved.
  for (const model::StepItem& item : items) {
    std::vector<std::uint64_t>& states = devices_.at(item.group).states;
    if (item.load_slot != model::no_slot) {
      states.at(item.state_slot) = states.at(item.load_slot);
    }
  }
  for (const model::StepItem& item : items) {
    run(item);
    std::vector<std::uint64_t>& states = devices_[item.group].states;
    if (item.save_slot != model::no_slot) {
      states.at(item.save_slot) = states[item.state_slot];
    }
  }
  return output_;
}

void HashingExecutor::run(const model::StepItem& item) {
  Tier& device = devices_[item.group];
  const int size = limits_.page_tokens;
  const auto cell = [&](int position) -> std::uint64_t& {
    return device.tokens.at(item.pages[position / size] * size + position % size);
  };
  std::uint64_t state = item.first_position > 0 ? device.states[item.state_slot] : 0;
  int position = item.first_position;
  int samples = 0;
  bool is_accepted = item.sample.has_value();
  for (int row = 0; row < std::ssize(item.tokens); ++row, ++position) {
    cell(position) = random_bits(position > 0 ? cell(position - 1) : 0, item.tokens[row]);
    state = limits_.slot_bytes > 0 ? random_bits(state, item.tokens[row]) : 0;
    const int later = item.draft_tokens > 0 ? row : 0;
    device.states[kernels::later_slot(item.state_slot, later, limits_.ring())] = state;
    if (!is_accepted || row + 1 + item.draft_tokens < std::ssize(item.tokens)) {
      continue;
    }
    std::uint64_t hash = state + cell(position);
    for (int earlier = 0; earlier < position; earlier += size) {
      hash = random_bits(hash, cell(earlier));
    }
    const auto token = static_cast<std::int32_t>(hash % limits_.vocabulary);
    output_.samples.push_back({.chosen = {token, -unit_interval(hash)}});
    ++samples;
    is_accepted = row + 1 < std::ssize(item.tokens) && item.tokens[row + 1] == token;
  }
  if (item.sample) {
    output_.counts.push_back(samples);
    output_.drafts.insert(output_.drafts.end(), limits_.draft_tokens, 0);
  }
}

std::vector<std::span<std::byte>> HashingExecutor::blocks_of(const executor::CacheRegion& region) {
  Tier& device = devices_.at(region.group);
  if (region.pages.empty()) {
    return {std::as_writable_bytes(std::span(&device.states.at(region.slot), 1))};
  }
  std::vector<std::span<std::byte>> blocks;
  for (const std::int32_t number : region.pages) {
    blocks.push_back(std::as_writable_bytes(page(device, number)));
  }
  return blocks;
}

void HashingExecutor::read_cache(const executor::CacheRegion& region, std::span<std::byte> bytes) {
  for (const std::span<std::byte> block : blocks_of(region)) {
    std::ranges::copy(block, bytes.begin());
    bytes = bytes.subspan(block.size());
  }
}

void HashingExecutor::write_cache(const executor::CacheRegion& region,
                                  std::span<const std::byte> bytes) {
  for (const std::span<std::byte> block : blocks_of(region)) {
    std::ranges::copy(bytes.first(block.size()), block.begin());
    bytes = bytes.subspan(block.size());
  }
}

void HashingExecutor::move_cache(int group, std::span<const executor::CacheMove> moves) {
  for (const executor::CacheMove& move : moves) {
    if (!executor::is_sound(move, limits_)) {
      throw std::logic_error("a move names a page or a slot that does not exist");
    }
    const auto block = [&](Tier& tier, int number) {
      return move.is_of_page() ? page(tier, number) : std::span(&tier.states[number], 1);
    };
    const auto on_device = block(devices_.at(group), move.on_device);
    const auto on_host = block(hosts_.at(group), move.on_host);
    std::ranges::copy(move.is_to_host() ? on_device : on_host,
                      (move.is_to_host() ? on_host : on_device).begin());
  }
}

}  // namespace infersweep::testing
