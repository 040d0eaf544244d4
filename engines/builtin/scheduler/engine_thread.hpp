#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "scheduler/engine.hpp"

namespace infersweep::scheduler {

/// Runs an Engine on a thread of its own. Any thread may call these methods; submissions and
/// aborts take effect between steps.
class EngineThread {
 public:
  explicit EngineThread(model::Model& model);
  EngineThread(const EngineThread&) = delete;
  EngineThread& operator=(const EngineThread&) = delete;
  ~EngineThread();

  /// The generation must pass check_generation. Returns an id for abort().
  std::uint64_t submit(Generation generation);

  /// Events of the step under way may still arrive.
  void abort(std::uint64_t id);

  /// As of the last boundary between steps.
  [[nodiscard]] Statistics statistics() const;

  /// Empty while the engine works. After a step has thrown, this is why, and every generation
  /// ends with this error.
  [[nodiscard]] std::string failure() const;

 private:
  void run();
  bool take_orders();

  Engine engine_;

  mutable std::mutex mutex_;  ///< Guards the members from here to `stopping_`.
  std::condition_variable orders_arrived_;
  std::vector<std::pair<std::uint64_t, Generation>> submitted_;
  std::vector<std::uint64_t> aborted_;
  std::uint64_t next_id_ = 0;
  Statistics statistics_;
  std::string failure_;
  bool stopping_ = false;

  std::thread thread_;
};

}  // namespace infersweep::scheduler
