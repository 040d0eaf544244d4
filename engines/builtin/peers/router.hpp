#pragma once

#include "peers/remote_engine.hpp"

namespace infersweep::peers {

/// Gives each generation to the decode worker that has the fewest, and names for it the prefill
/// worker with the fewest prompt tokens outstanding. The cache passes straight between those two.
/// A worker that is lost or frozen is passed over from then on.
class Router final : public scheduler::Generator {
 public:
  /// Throws an Error unless all workers answer, and can share their caches.
  Router(const std::vector<std::string>& prefill_addresses,
         const std::vector<std::string>& decode_addresses, PeerSettings settings);

  /// Returns the workers' vocabulary, and the shortest `max_length` that any of them has.
  [[nodiscard]] const executor::Limits& limits() const { return limits_; }

  std::uint64_t submit(scheduler::Generation generation) override;
  void abort(std::uint64_t id) override;
  [[nodiscard]] scheduler::Statistics statistics() const override;
  [[nodiscard]] std::string failure() const override;

  /// Names each worker that is lost or frozen, even while others of its role serve. Returns "" if
  /// none is.
  [[nodiscard]] std::string trouble() const;

 private:
  struct RoutedWorker {
    std::unique_ptr<RemoteEngine> engine;
    std::size_t load = 0;
    std::uint64_t last_turn = 0;  ///< It decides among equals.
  };

  struct Route {
    RoutedWorker* prefill;  ///< It is null from the first token on.
    std::size_t prompt_tokens;
    RoutedWorker* decode;
    std::uint64_t remote_id = 0;
  };

  RoutedWorker& choose(std::vector<RoutedWorker>& workers);
  void note(std::uint64_t id, scheduler::Finish finish);

  /// The lock must be held.
  static void leave_prefill(Route& route);

  executor::Limits limits_;
  mutable std::mutex mutex_;  ///< It guards the members below, but for the workers' engines.
  std::map<std::uint64_t, Route> routes_;
  std::uint64_t turns_ = 0;
  scheduler::Statistics totals_;

  // Their threads use the members above. Those of `decode_` end first.
  std::vector<RoutedWorker> prefill_;
  std::vector<RoutedWorker> decode_;
};

}  // namespace infersweep::peers
