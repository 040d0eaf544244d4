#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <future>
#include <mutex>
#include <utility>
#include <vector>

namespace infersweep {

/// Makes items on a thread of its own, a batch or two ahead of the one that takes them.
template <class Item>
class ReadAhead {
 public:
  using Emit = std::function<void(Item)>;

  explicit ReadAhead(std::function<void(const Emit&)> produce)
      : producer_(std::async(std::launch::async,
                             [this, produce = std::move(produce)] { run(produce); })) {}

  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

  ~ReadAhead() { close(); }

  /// Returns the next items, or none at the end. Throws what the producer threw.
  std::vector<Item> next_batch() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !ready_.empty() || closed_; });
    if (ready_.empty() && producer_.valid()) {
      lock.unlock();
      producer_.get();
      return {};
    }
    changed_.notify_all();
    return std::exchange(ready_, {});
  }

 private:
  static constexpr std::size_t batch_size = 64;

  /// Unwinds a producer whose items nobody wants. It is no std::exception, so nothing catches it.
  struct Abandoned {};

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_all();
  }

  void hand_over(std::vector<Item>& batch) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return ready_.empty() || closed_; });
    if (closed_) {
      throw Abandoned();
    }
    ready_.swap(batch);
    changed_.notify_all();
  }

  void run(const std::function<void(const Emit&)>& produce) {
    try {
      std::vector<Item> batch;
      produce([&](Item item) {
        batch.push_back(std::move(item));
        if (batch.size() == batch_size) {
          hand_over(batch);
        }
      });
      hand_over(batch);
    } catch (...) {
      close();
      throw;
    }
    close();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Item> ready_;
  bool closed_ = false;
  std::future<void> producer_;  // It is last, so its thread ends before the rest is destroyed.
};

}  // namespace infersweep
