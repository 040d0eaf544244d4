#pragma once

#include <functional>
#include <future>
#include <list>
#include <thread>

#include "link/link.hpp"

namespace infersweep::link {

/// A port that takes links. Each gets a thread of its own, so a foreign process that says nothing
/// holds up nobody.
class Listener {
 public:
  /// Runs on the link's thread. An Error ends only that link.
  using Serve = std::function<void(std::shared_ptr<Link>)>;

  /// Binds at once, but accepts nothing until start().
  Listener(const std::string& host, int port, std::string token);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;

  /// Closes the links that are still being served, and waits for their threads.
  ~Listener();

  [[nodiscard]] int port() const { return acceptor_.port(); }
  void start(Serve serve);

  /// Accepts no more, and lets each `Serve` that has begun run to its end.
  void finish();

 private:
  struct Guest {
    std::weak_ptr<Connection> connection;
    std::atomic<bool> is_known = false;
    std::future<void> thread;
  };

  void accept_all();
  void stop_accepting();
  void make_room();

  Acceptor acceptor_;
  std::string token_;
  Serve serve_;
  std::list<Guest> guests_;  ///< The oldest comes first.
  std::thread thread_;
};

}  // namespace infersweep::link
