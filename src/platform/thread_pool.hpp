#pragma once

#include <atomic>
#include <cstdint>
#include <thread>
#include <vector>

namespace infersweep {

/// Persistent threads for loops that last microseconds. Workers spin between loops and sleep when
/// none comes. One thread at a time may call run(), and it takes part as thread 0.
class ThreadPool {
 public:
  explicit ThreadPool(int threads);
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  [[nodiscard]] int threads() const { return static_cast<int>(shares_.size()); }

  /// Calls `body(task, thread)` once for each task in [0, tasks), and returns when all are done.
  /// Each thread works through one contiguous share, which suits hardware prefetchers, and then
  /// helps with the others' shares. `body` must not throw. Nothing is allocated.
  template <class Body>
  void run(int tasks, const Body& body) {
    const auto invoke = [](const void* context, int task, int thread) {
      (*static_cast<const Body*>(context))(task, thread);
    };
    run_erased(tasks, invoke, &body);
  }

 private:
  using Invoke = void (*)(const void* context, int task, int thread);

  struct alignas(64) Share {
    std::atomic<int> next{0};
    int end = 0;
  };

  void run_erased(int tasks, Invoke invoke, const void* context);
  void take_tasks(int thread);
  void serve(int thread);
  void announce(std::uint32_t flags);
  std::uint32_t await_loop_after(std::uint32_t last_loop);
  void stop();

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  Invoke invoke_ = nullptr;
  const void* context_ = nullptr;

  // The loop's number, whether it is open to join, and how many workers are in it. The caller
  // waits only for workers that joined, so one that has lost its core holds up nobody.
  alignas(64) std::atomic<std::uint32_t> state_{0};
  alignas(64) std::atomic<int> sleepers_{0};
  std::atomic<bool> stopping_{false};
};

}  // namespace infersweep
