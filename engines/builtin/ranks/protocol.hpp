#pragma once

// These are the messages from a front process to its ranks and to its followers on other nodes. A
// rank answers each request with `done`, or with `failed` just before it ends. A follower hears one
// of the two when the front ends.

#include "executor/executor.hpp"
#include "link/link.hpp"
#include "model/cache_map.hpp"

namespace infersweep::ranks {

enum class Kind : std::int32_t {
  node_hello,  ///< It carries the node's number and its host's name.
  rank_hello,  ///< It carries the rank's number, and from a GPU's rank 0 the group's id.
  start,       ///< It carries the group's id. The answer is a Ready.
  step,
  read_cache,
  write_cache,
  move_cache,
  start_profile,
  stop_profile,
  done,
  failed,  ///< It carries the cause.
  /// It carries a member's number and where it runs. Only a link::Heartbeat follows.
  heartbeat_hello,
};

/// Returns the cause in a `failed` that is left on a closed link, or "".
std::string last_words_on(const link::Link& link);

struct Ready {
  executor::Limits limits;
  model::CacheMap cache_map;
  std::string description;  ///< This is JSON.
};

void put_ready(link::Writer& message, const Ready& ready);
Ready get_ready(link::Reader& message);

/// One rank's page tables, seen tokens and steered tokens, as both ends remember them. A step sends
/// only what is new of each.
class StepCodec {
 public:
  StepCodec(const executor::Limits& limits, int group);

  void put(link::Writer& message, std::span<const model::StepItem> items);

  /// The result lasts until the next call.
  std::span<const model::StepItem> get(link::Reader& message);

 private:
  void get_cache(link::Reader& message, model::StepItem& item);
  void put_seen_tokens(link::Writer& message, const model::StepItem& item);
  void get_seen_tokens(link::Reader& message, model::StepItem& item);
  void put_steering(link::Writer& message, const model::StepItem& item);
  void get_steering(link::Reader& message, model::StepItem& item);
  std::vector<kernels::TokenSetWord>& seen_tokens_of(const model::StepItem& item);

  executor::Limits limits_;
  int group_;
  std::vector<std::vector<std::int32_t>> page_tables_;           ///< Each ring of slots has one.
  std::vector<std::vector<kernels::TokenSetWord>> seen_tokens_;  ///< Each ring of slots has one.
  std::vector<std::vector<model::SteeredToken>> steered_;        ///< Each ring of slots has one.
  std::vector<model::StepItem> items_;
  std::vector<std::vector<std::int32_t>> tokens_;
  std::vector<std::vector<float>> uniforms_;
};

void put_output(link::Writer& message, const executor::StepOutput& output);

/// Appends one group's output, which must answer to that group's `items`.
void get_output(link::Reader& message, std::span<const model::StepItem> items, int group,
                const executor::Limits& limits, executor::StepOutput& output);

void put_region(link::Writer& message, const executor::CacheRegion& region);

/// Reads a region, whose pages go into `pages`.
executor::CacheRegion get_region(link::Reader& message, const executor::Limits& limits,
                                 std::vector<std::int32_t>& pages);

std::vector<executor::CacheMove> get_moves(link::Reader& message, const executor::Limits& limits);

}  // namespace infersweep::ranks
