#include "peers/remote_engine.hpp"

#include <utility>

#include "core/utf8.hpp"
#include "platform/clock.hpp"

namespace infersweep::peers {

using scheduler::Finish;

RemoteEngine::RemoteEngine(std::string address, std::string role, PeerSettings settings)
    : address_(std::move(address)),
      role_(std::move(role)),
      settings_(std::move(settings)),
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

bool RemoteEngine::request_statistics() {
  const std::scoped_lock lock(mutex_);
  if (std::exchange(owes_statistics_, true)) {
    return false;
  }
  outbox_.post([] { return link::Writer(Kind::statistics); });
  return true;
}

void RemoteEngine::await_statistics(std::chrono::steady_clock::time_point deadline) const {
  std::unique_lock lock(mutex_);
  changed_.wait_until(lock, deadline, [&] { return !owes_statistics_ || !failure_.empty(); });
}

scheduler::Statistics RemoteEngine::statistics() const {
  const std::scoped_lock lock(mutex_);
  return statistics_;
}

std::string RemoteEngine::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

std::string RemoteEngine::describe_failure(const Error& error) const {
  if (!hello_) {
    return fmt::format("the {} worker at {} cannot be used: {}", role_, printable(address_),
                       error.what());
  }
  return fmt::format("the {} worker at {}:{} {}", role_,
                     printable(address_.substr(0, address_.rfind(':'))), hello_->http_port,
                     trouble_.empty() ? fmt::format("was lost: {}", error.what()) : trouble_);
}

void RemoteEngine::run() {
  try {
    converse();
  } catch (const Error& error) {
    std::unique_lock lock(mutex_);
    const std::string cause = failure_ = describe_failure(error);
    const bool is_news = !is_stopping_ && settings_.on_change;
    lock.unlock();
    if (is_news) {
      settings_.on_change(cause);
    }
  }
  changed_.notify_all();
  outbox_.close();
  refuse_all();
}

Hello RemoteEngine::greet(const link::Link& link) const {
  constexpr double hello_seconds = 10;
  link::Reader first = link.receive(monotonic_seconds() + hello_seconds);
  link::require(first.get<Kind>() == Kind::hello, "kind");
  Hello hello = get_hello(first);
  if (hello.role != role_) {
    fail("its --role is {}", printable(hello.role));
  }
  if (!settings_.cache_kind.empty() && hello.cache_kind != settings_.cache_kind) {
    fail("its cache is of {}, and the other workers' of {}", printable(hello.cache_kind, 300),
         settings_.cache_kind);
  }
  return hello;
}

void RemoteEngine::converse() {
  const auto link = std::make_shared<link::Link>(address_, settings_.token);
  const Hello hello = greet(*link);
  const auto heartbeat_link = std::make_shared<link::Link>(address_, settings_.token);
  greet(*heartbeat_link);
  heartbeat_link->send(link::Writer(Kind::heartbeat));
  {
    const std::scoped_lock lock(mutex_);
    if (is_stopping_) {
      return;
    }
    link_ = link;
    hello_ = hello;
  }
  changed_.notify_all();
  if (settings_.on_change) {
    settings_.on_change("");
  }
  const link::Heartbeat heartbeat(heartbeat_link, settings_.heartbeat_seconds,
                                  [&](const std::string& trouble) {
                                    const std::scoped_lock lock(mutex_);
                                    trouble_ = trouble;
                                    link->connection().close();
                                  });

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
  if (kind == Kind::statistics) {
    const std::scoped_lock lock(mutex_);
    statistics_ = get_statistics(message);
    owes_statistics_ = false;
    changed_.notify_all();
    return;
  }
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
