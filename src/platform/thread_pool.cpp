#include "platform/thread_pool.hpp"

#include <system_error>

#include "core/error.hpp"

namespace infersweep {
namespace {

// The fields of state_. The loop's number may wrap: a worker that mistakes a new loop for one it
// has seen merely sits that one out.
constexpr std::uint32_t joined_mask = 0x7FF;
constexpr std::uint32_t open_flag = 0x800;
constexpr std::uint32_t loop_unit = 0x1000;
constexpr std::uint32_t loop_mask = ~(loop_unit - 1);

// Spinning for about a millisecond bridges the gap between two steps of a model. Yielding now and
// then lets a server or load generator on the same cores run.
constexpr int spins_per_yield = 64;
constexpr int spins_before_yield = 512;
constexpr int spins_before_sleep = 32768;

void spin(int count) {
  if (count >= spins_before_yield && count % spins_per_yield == spins_per_yield - 1) {
    std::this_thread::yield();
    return;
  }
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

int checked_thread_count(int threads) {
  if (threads < 1 || threads > static_cast<int>(joined_mask)) {
    fail("the number of threads must be from 1 to {}, not {}", joined_mask, threads);
  }
  return threads;
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(checked_thread_count(threads)) {
  try {
    for (int thread = 1; thread < threads; ++thread) {
      workers_.emplace_back([this, thread] { serve(thread); });
    }
  } catch (const std::system_error& error) {
    stop();
    fail("cannot start {} threads: {}", threads, error.what());
  }
}

ThreadPool::~ThreadPool() {
  stop();
}

void ThreadPool::stop() {
  stopping_.store(true);
  announce(0);
  for (std::thread& worker : workers_) {
    worker.join();
  }
}

void ThreadPool::announce(std::uint32_t flags) {
  state_.store(((state_.load() & loop_mask) + loop_unit) | flags);
  if (sleepers_.load() > 0) {
    state_.notify_all();
  }
}

void ThreadPool::run_erased(int tasks, Invoke invoke, const void* context) {
  if (tasks <= 1 || workers_.empty()) {
    for (int task = 0; task < tasks; ++task) {
      invoke(context, task, 0);
    }
    return;
  }
  invoke_ = invoke;
  context_ = context;
  int first = 0;
  for (int thread = 0; thread < threads(); ++thread) {
    Share& share = shares_[thread];
    share.next.store(first, std::memory_order_relaxed);
    share.end = first + tasks / threads() + (thread < tasks % threads() ? 1 : 0);
    first = share.end;
  }
  announce(open_flag);
  take_tasks(0);

  state_.fetch_and(~open_flag);
  for (int count = 0; (state_.load() & joined_mask) != 0;
       count = (count + 1) % spins_before_sleep) {
    spin(count);
  }
}

void ThreadPool::take_tasks(int thread) {
  for (int offset = 0; offset < threads(); ++offset) {
    Share& share = shares_[(thread + offset) % threads()];
    while (share.next.load(std::memory_order_relaxed) < share.end) {
      const int task = share.next.fetch_add(1, std::memory_order_relaxed);
      if (task < share.end) {
        invoke_(context_, task, thread);
      }
    }
  }
}

std::uint32_t ThreadPool::await_loop_after(std::uint32_t last_loop) {
  for (int count = 0;; ++count) {
    const std::uint32_t state = state_.load();
    if ((state & loop_mask) != last_loop || stopping_.load()) {
      return state;
    }
    if (count < spins_before_sleep) {
      spin(count);
    } else {
      sleepers_.fetch_add(1);
      state_.wait(state);
      sleepers_.fetch_sub(1);
    }
  }
}

void ThreadPool::serve(int thread) {
  std::uint32_t last_loop = 0;
  while (!stopping_.load()) {
    std::uint32_t state = await_loop_after(last_loop);
    bool joined = false;
    while (!joined && (state & open_flag) != 0) {
      joined = state_.compare_exchange_weak(state, state + 1);
    }
    last_loop = state & loop_mask;
    if (joined) {
      take_tasks(thread);
      state_.fetch_sub(1);
    }
  }
}

}  // namespace infersweep
