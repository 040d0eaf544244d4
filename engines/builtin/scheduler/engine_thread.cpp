#include "scheduler/engine_thread.hpp"

namespace infersweep::scheduler {

EngineThread::EngineThread(model::Model& model) : engine_(model), thread_([this] { run(); }) {}

EngineThread::~EngineThread() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  orders_arrived_.notify_one();
  thread_.join();
}

std::uint64_t EngineThread::submit(Generation generation) {
  const std::scoped_lock lock(mutex_);
  submitted_.emplace_back(next_id_, std::move(generation));
  orders_arrived_.notify_one();
  return next_id_++;
}

void EngineThread::abort(std::uint64_t id) {
  const std::scoped_lock lock(mutex_);
  aborted_.push_back(id);
  orders_arrived_.notify_one();
}

Statistics EngineThread::statistics() const {
  const std::scoped_lock lock(mutex_);
  Statistics statistics = statistics_;
  statistics.waiting += static_cast<int>(submitted_.size());
  return statistics;
}

std::string EngineThread::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

/// Waits until there is something to do. False when it is time to stop.
bool EngineThread::take_orders() {
  std::unique_lock lock(mutex_);
  statistics_ = engine_.statistics();
  orders_arrived_.wait(lock, [&] {
    return stopping_ || !engine_.idle() || !submitted_.empty() || !aborted_.empty();
  });
  for (auto& [id, generation] : submitted_) {
    engine_.add(id, std::move(generation));
  }
  for (const std::uint64_t id : aborted_) {
    engine_.abort(id);
  }
  submitted_.clear();
  aborted_.clear();
  statistics_ = engine_.statistics();
  return !stopping_;
}

void EngineThread::run() {
  while (take_orders()) {
    // Only this thread writes failure_, so it may read it without the lock.
    if (!failure_.empty()) {
      engine_.fail_all(failure_);
      continue;
    }
    try {
      engine_.step([this] {
        const std::scoped_lock lock(mutex_);
        statistics_ = engine_.statistics();
      });
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      failure_ = std::string("the engine failed: ") + error.what();
    }
  }
}

}  // namespace infersweep::scheduler
