#include "scheduler/engine_thread.hpp"

#include <utility>

#include "platform/clock.hpp"

namespace infersweep::scheduler {

EngineThread::EngineThread(executor::Executor& executor, Connect connect,
                           const ForcedAcceptance& forced)
    : engine_(executor, std::bind_front(&EngineThread::prefill, this), forced),
      statistics_(engine_.statistics()),
      connect_(std::move(connect)),
      thread_([this] { run(); }) {}

EngineThread::~EngineThread() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  orders_arrived_.notify_one();
  thread_.join();
}

std::uint64_t EngineThread::submit(Generation generation) {
  generation.arrival = monotonic_seconds();
  const std::scoped_lock lock(mutex_);
  submitted_.emplace_back(next_id_, std::move(generation));
  has_orders_ = true;
  orders_arrived_.notify_one();
  return next_id_++;
}

void EngineThread::abort(std::uint64_t id) {
  const std::scoped_lock lock(mutex_);
  aborted_.push_back(id);
  has_orders_ = true;
  orders_arrived_.notify_one();
}

void EngineThread::fail(const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (failure_.empty()) {
    failure_ = "the engine failed: " + cause;
  }
  has_orders_ = true;
  orders_arrived_.notify_one();
}

Statistics EngineThread::statistics() const {
  const std::scoped_lock lock(mutex_);
  Statistics statistics = statistics_;
  statistics.waiting += std::ssize(submitted_);
  return statistics;
}

std::string EngineThread::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

std::function<void()> EngineThread::prefill(std::uint64_t id, const std::string& address,
                                            Generation generation) {
  std::shared_ptr<Generator>& prefiller = prefillers_[address];
  if (!prefiller || !prefiller->failure().empty()) {
    prefiller = connect_(address);
  }
  generation.on_event = [this, id](const TokenEvent& event) {
    const std::scoped_lock lock(mutex_);
    prefilled_.emplace_back(id, event);
    has_orders_ = true;
    orders_arrived_.notify_one();
  };
  return [weak = std::weak_ptr(prefiller), remote_id = prefiller->submit(std::move(generation))] {
    if (const auto alive = weak.lock()) {
      alive->abort(remote_id);
    }
  };
}

bool EngineThread::take_orders(bool can_step) {
  std::unique_lock lock(mutex_);
  statistics_ = engine_.statistics();
  orders_arrived_.wait(lock, [&] { return stopping_ || can_step || has_orders_; });
  has_orders_ = false;
  for (auto& [id, generation] : submitted_) {
    engine_.add(id, std::move(generation));
  }
  submitted_.clear();
  statistics_ = engine_.statistics();
  const auto aborted = std::exchange(aborted_, {});
  const auto prefilled = std::exchange(prefilled_, {});
  const bool goes_on = !stopping_;
  lock.unlock();

  for (const std::uint64_t id : aborted) {
    engine_.abort(id);
  }
  for (const auto& [id, event] : prefilled) {
    engine_.take_prefill(id, event);
  }
  return goes_on;
}

void EngineThread::run() {
  for (bool can_step = false;;) {
    try {
      if (!take_orders(std::exchange(can_step, false))) {
        return;
      }
      if (const std::string cause = failure(); !cause.empty()) {
        engine_.fail_all(cause);
        continue;
      }
      can_step = engine_.step([this] {
        const std::scoped_lock lock(mutex_);
        statistics_ = engine_.statistics();
      });
    } catch (const std::exception& error) {
      fail(error.what());
    }
  }
}

}  // namespace infersweep::scheduler
