#include "peers/remote_engine.hpp"

#include <utility>

#include "base/clock.hpp"
#include "base/utf8.hpp"

namespace infersweep::peers {

using scheduler::Finish;

RemoteEngine::RemoteEngine(std::string address, std::string token, std::string role,
                           std::string cache_kind)
    : address_(std::move(address)),
      token_(std::move(token)),
      role_(std::move(role)),
      cache_kind_(std::move(cache_kind)),
      thread_([this] { run(); }) {}

RemoteEngine::~RemoteEngine() {
  {
    const std::scoped_lock lock(mutex_);
    is_stopping_ = true;
    if (link_) {
      link_->connection().close();
    }
  }
  changed_.notify_all();
  thread_.join();
}

Hello RemoteEngine::hello() const {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return hello_ || !failure_.empty(); });
  if (!hello_) {
    throw Error(failure_);
  }
  return *hello_;
}

std::uint64_t RemoteEngine::submit(scheduler::Generation generation) {
  const std::scoped_lock lock(mutex_);
  const std::uint64_t id = next_id_++;
  pending_[id] = std::make_shared<OnEvent>(std::exchange(generation.on_event, nullptr));
  outbox_.post([id, generation = std::move(generation)] { return submit_message(id, generation); });
  changed_.notify_all();
  return id;
}

void RemoteEngine::abort(std::uint64_t id) {
  std::shared_ptr<OnEvent> dropped;  // What it holds is released outside the lock.
  const std::scoped_lock lock(mutex_);
  if (auto entry = pending_.extract(id)) {
    dropped = std::move(entry.mapped());
    outbox_.post([id] { return link::Writer(Kind::abort).put(id); });
  }
}

scheduler::Statistics RemoteEngine::statistics() const {
  const std::scoped_lock lock(mutex_);
  return {.running = static_cast<int>(pending_.size())};
}

std::string RemoteEngine::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

void RemoteEngine::run() {
  try {
    converse();
  } catch (const Error& error) {
    const std::scoped_lock lock(mutex_);
    failure_ = fmt::format("the {} worker at {} {}: {}", role_, printable(address_),
                           hello_ ? "was lost" : "cannot be used", error.what());
  }
  changed_.notify_all();
  outbox_.close();
  refuse_all();
}

void RemoteEngine::converse() {
  constexpr double hello_seconds = 10;
  const auto link = std::make_shared<link::Link>(address_, token_);
  link::Reader first = link->receive(monotonic_seconds() + hello_seconds);
  link::require(first.get<Kind>() == Kind::hello, "kind");
  const Hello hello = get_hello(first);
  if (hello.role != role_) {
    fail("its --role is {}", printable(hello.role));
  }
  if (!cache_kind_.empty() && hello.cache_kind != cache_kind_) {
    fail("its cache is of {}, and the other workers' of {}", printable(hello.cache_kind, 300),
         cache_kind_);
  }
  {
    const std::scoped_lock lock(mutex_);
    if (is_stopping_) {
      return;
    }
    link_ = link;
    hello_ = hello;
  }
  changed_.notify_all();

  // Its destructor waits for the thread.
  [[maybe_unused]] const auto sender =
      std::async(std::launch::async, [&] { outbox_.send_all(*link); });
  try {
    while (true) {
      dispatch(link->receive(), hello.limits);
    }
  } catch (...) {
    link->connection().close();
    outbox_.close();
    throw;
  }
}

void RemoteEngine::dispatch(link::Reader message, const executor::Limits& limits) {
  const auto kind = message.get<Kind>();
  const auto id = message.get<std::uint64_t>();
  link::require(kind != Kind::cache || role_ == "prefill", "kind");
  const scheduler::TokenEvent event = get_event(kind, message, limits);
  std::unique_lock lock(mutex_);
  const auto found = pending_.find(id);
  if (found == pending_.end()) {
    return;
  }
  const std::shared_ptr<OnEvent> on_event = found->second;
  if (event.finish != Finish::none) {
    pending_.erase(found);
  }
  lock.unlock();
  (*on_event)(event);
}

void RemoteEngine::refuse_all() {
  std::unique_lock lock(mutex_);
  while (!is_stopping_ || !pending_.empty()) {
    changed_.wait(lock, [&] { return is_stopping_ || !pending_.empty(); });
    const auto refused = std::exchange(pending_, {});
    const scheduler::TokenEvent event{.finish = Finish::error, .error = failure_};
    lock.unlock();
    for (const auto& entry : refused) {
      (*entry.second)(event);
    }
    lock.lock();
  }
}

}  // namespace infersweep::peers
