#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <thread>

#include "scheduler/engine.hpp"

namespace infersweep::scheduler {

/// Runs an Engine on a thread of its own. Submissions and aborts take effect between steps.
class EngineThread final : public Generator {
 public:
  /// Makes the way to the prefill worker at an address. It must not block.
  using Connect = std::function<std::shared_ptr<Generator>(const std::string& address)>;

  explicit EngineThread(executor::Executor& executor, Connect connect = {},
                        const ForcedAcceptance& forced = {});
  EngineThread(const EngineThread&) = delete;
  EngineThread& operator=(const EngineThread&) = delete;
  ~EngineThread() override;

  std::uint64_t submit(Generation generation) override;
  void abort(std::uint64_t id) override;

  /// Returns the statistics as of the last boundary between steps.
  [[nodiscard]] Statistics statistics() const override;
  [[nodiscard]] std::string failure() const override;

  /// Fails the engine as if a step had thrown this cause.
  void fail(const std::string& cause);

 private:
  std::function<void()> prefill(std::uint64_t id, const std::string& address,
                                Generation generation);
  void run();

  /// Waits until there is something to do, unless the engine `can_step`. Returns false when it is
  /// time to stop.
  bool take_orders(bool can_step);

  Engine engine_;

  mutable std::mutex mutex_;  ///< It guards the members from here to `stopping_`.
  std::condition_variable orders_arrived_;
  std::vector<std::pair<std::uint64_t, Generation>> submitted_;
  std::vector<std::uint64_t> aborted_;
  std::vector<std::pair<std::uint64_t, TokenEvent>> prefilled_;
  std::uint64_t next_id_ = 0;
  Statistics statistics_;
  std::string failure_;
  bool has_orders_ = false;
  bool stopping_ = false;

  // Their threads use the members above.
  Connect connect_;
  std::map<std::string, std::shared_ptr<Generator>> prefillers_;

  std::thread thread_;
};

}  // namespace infersweep::scheduler
