#pragma once

#include "peers/prefix_index.hpp"
#include "peers/remote_engine.hpp"

namespace infersweep::peers {

/// The addresses of the workers' peer ports. There are aggregated workers, or both other kinds.
struct WorkerAddresses {
  std::vector<std::string> prefill;
  std::vector<std::string> decode;
  std::vector<std::string> aggregated;
};

/// Gives each generation to a decode or aggregated worker, and for the former also names a prefill
/// worker, from which the cache passes straight to it. Each choice weighs the prefix that a worker
/// is believed to hold against its load. A worker that is lost or frozen is passed over from then
/// on.
class Router final : public scheduler::Generator {
 public:
  /// Throws an Error unless all workers answer, and can share their caches.
  Router(const WorkerAddresses& addresses, PeerSettings settings);

  /// Returns the workers' vocabulary, and the shortest `max_length` that any of them has.
  [[nodiscard]] const executor::Limits& limits() const { return limits_; }

  std::uint64_t submit(scheduler::Generation generation) override;
  void abort(std::uint64_t id) override;

  /// Counts requests and their tokens as they pass, and adds up the rest from the workers' answers.
  /// It waits briefly for those.
  [[nodiscard]] scheduler::Statistics statistics() const override;
  [[nodiscard]] std::string failure() const override;

  /// Names each worker that is lost or frozen, even while others of its role serve. Returns "" if
  /// none is.
  [[nodiscard]] std::string trouble() const;

 private:
  struct RoutedWorker {
    std::unique_ptr<RemoteEngine> engine;
    PrefixIndex prefixes;
    std::int64_t max_sequences;
    int sequences = 0;               ///< A prefill worker's are not counted.
    std::int64_t queued_tokens = 0;  ///< It is expected to compute these for waiting prompts.
    std::uint64_t last_turn = 0;
  };

  struct Route {
    RoutedWorker* worker;         ///< This one generates.
    RoutedWorker* prompt_worker;  ///< This one runs the prompt. It is null from the first token on.
    std::size_t prompt_tokens;
    std::int64_t uncached_tokens;
    std::uint64_t remote_id = 0;
  };

  void note(std::uint64_t id, const scheduler::TokenEvent& event);

  // These need the lock.
  RoutedWorker& choose(std::vector<RoutedWorker>& workers, std::span<const PrefixMark> marks,
                       std::size_t prompt_tokens);
  static void leave_prompt(Route& route);

  executor::Limits limits_;
  mutable std::mutex mutex_;  ///< It guards the members below, but for the workers' engines.
  std::map<std::uint64_t, Route> routes_;
  std::uint64_t turns_ = 0;
  scheduler::Statistics totals_;

  // Their threads use the members above. Those of `generating_` end first.
  std::vector<RoutedWorker> prefill_;
  std::vector<RoutedWorker> generating_;  ///< These are the decode or the aggregated workers.
};

}  // namespace infersweep::peers
