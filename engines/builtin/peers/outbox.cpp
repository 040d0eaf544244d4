#include "peers/outbox.hpp"

namespace infersweep::peers {

void Outbox::post(Compose compose) {
  const std::scoped_lock lock(mutex_);
  if (!is_closed_) {
    waiting_.push_back(std::move(compose));
    changed_.notify_one();
  }
}

void Outbox::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  waiting_.clear();
  changed_.notify_one();
}

void Outbox::send_all(const link::Link& link) {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || !waiting_.empty(); });
    if (is_closed_) {
      return;
    }
    const Compose compose = std::move(waiting_.front());
    waiting_.pop_front();
    lock.unlock();
    try {
      link.send(compose());
    } catch (const Error&) {
      link.connection().close();
      close();
    }
  }
}

}  // namespace infersweep::peers
