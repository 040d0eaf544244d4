#pragma once

// A stopped process keeps its connections open, so only its silence shows that it is frozen.
// Heartbeats have a link and threads of their own, which no step or large message can hold up.

#include <functional>
#include <thread>

#include "link/link.hpp"

namespace infersweep::link {

inline constexpr double default_heartbeat_seconds = 45;

/// Asks the other end of a link, about once a second, whether it is well.
class Heartbeat {
 public:
  /// Gets the end of a sentence about the other process, such as "is frozen: ...".
  using OnTrouble = std::function<void(const std::string& trouble)>;

  /// `on_trouble` is called at most once, on the heartbeat's thread: after `timeout_seconds`
  /// without an answer, or when the answer is a failure. A link that closes is not reported.
  Heartbeat(std::shared_ptr<Link> link, double timeout_seconds, OnTrouble on_trouble);
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;

  /// Closes the link, and waits for the thread.
  ~Heartbeat();

 private:
  void run() const;
  [[nodiscard]] std::string ask() const;

  std::shared_ptr<Link> link_;
  double timeout_seconds_;
  OnTrouble on_trouble_;
  std::thread thread_;
};

/// Answers a Heartbeat until the link ends. `failure`, if given, returns "" while all is well.
void answer_heartbeats(const Link& link, const std::function<std::string()>& failure = {});

}  // namespace infersweep::link
