#include "traces/snapshot.hpp"

#include <array>
#include <bit>
#include <limits>

#include <fmt/core.h>

#include "crypto/sha256.hpp"

namespace infersweep::traces {
namespace {

__extension__ using Wide = unsigned __int128;

/// Returns the four words that NumPy's SeedSequence makes of a seed. The constants are those of
/// O'Neill's seed_seq_fe.
std::array<std::uint64_t, 4> spread_seed(std::uint64_t seed) {
  constexpr unsigned shift = 16;
  const auto hash = [](std::uint32_t value, std::uint32_t& state, std::uint32_t factor) {
    value ^= state;
    state *= factor;
    value *= state;
    return value ^ (value >> shift);
  };
  std::array<std::uint32_t, 4> pool = {static_cast<std::uint32_t>(seed),
                                       static_cast<std::uint32_t>(seed >> 32U)};
  std::uint32_t state = 0x43b0d7e5;
  constexpr std::uint32_t pool_factor = 0x931e8875;
  for (std::uint32_t& word : pool) {
    word = hash(word, state, pool_factor);
  }
  for (const std::uint32_t& source : pool) {
    for (std::uint32_t& target : pool) {
      if (&source != &target) {
        target = (0xca01f9dd * target) - (0x4973f715 * hash(source, state, pool_factor));
        target ^= target >> shift;
      }
    }
  }
  std::array<std::uint64_t, 4> words{};
  state = 0x8b51f9dd;
  for (std::size_t half = 0; half < 2 * words.size(); ++half) {
    words.at(half / 2) |= std::uint64_t{hash(pool.at(half % pool.size()), state, 0x58f38ded)}
                          << (32 * (half % 2));
  }
  return words;
}

/// Returns NumPy's `default_rng(seed).random()`, whose generator is PCG64.
double first_uniform_draw(std::uint64_t seed) {
  const auto wide = [](std::uint64_t high, std::uint64_t low) { return Wide{high} << 64U | low; };
  const Wide multiplier = wide(0x2360ed051fc65da4, 0x4385df649fccf645);
  const auto words = spread_seed(seed);
  const Wide increment = wide(words[2], words[3]) << 1U | 1U;
  Wide state = increment + wide(words[0], words[1]);
  state =
      (state * multiplier) + increment;  // Seeding ends with a step, and a draw begins with one.
  state = (state * multiplier) + increment;
  const std::uint64_t bits =
      std::rotr(static_cast<std::uint64_t>(state >> 64U) ^ static_cast<std::uint64_t>(state),
                static_cast<int>(state >> 122U));
  return static_cast<double>(bits >> 11U) * 0x1p-53;
}

}  // namespace

double draw_start_time(const TracePlan& plan, std::uint32_t seed, std::size_t lane) {
  double first = std::numeric_limits<double>::infinity();
  double last = 0;
  for (const Agent& agent : plan.agents) {
    for (const Turn& turn : agent.turns) {
      first = std::min(first, turn.start);
      last = std::max(last, turn.start);
    }
  }
  const std::string digest = sha256_of_text(fmt::format("{}:{}:{}", seed, plan.id(), lane));
  const double draw = first_uniform_draw(std::stoull(digest.substr(0, 16), nullptr, 16));
  return first + ((0.25 + (0.5 * draw)) * (last - first));
}

std::vector<AgentProgress> snapshot_at(const TracePlan& plan, double time) {
  std::vector<AgentProgress> snapshot;
  for (const Agent& agent : plan.agents) {
    const auto next =
        std::ranges::find_if(agent.turns, [&](const Turn& turn) { return turn.start >= time; });
    snapshot.push_back({.is_spawned = snapshot.empty() || agent.group_start <= time ||
                                      agent.spawn_turn < snapshot.front().next_turn,
                        .next_turn = static_cast<std::size_t>(next - agent.turns.begin())});
  }
  return snapshot;
}

}  // namespace infersweep::traces
