#pragma once

#include <chrono>
#include <future>

#include "channel/messages.hpp"
#include "core/error.hpp"
#include "runners/channel.hpp"

namespace infersweep::sweep {

/// Shows the sweep that its worker is alive, whatever the worker's own thread is busy with.
class Heartbeat {
 public:
  /// `channel` must outlive this object.
  Heartbeat(runners::WorkerChannel& channel, double interval_seconds)
      : beating_(
            std::async(std::launch::async, [&channel, interval_seconds, stop = stop_.get_future()] {
              const std::chrono::duration<double> interval(interval_seconds);
              while (stop.wait_for(interval) == std::future_status::timeout) {
                try {
                  channel.send(encode(Message{.kind = Message::Kind::heartbeat}));
                } catch (const Error&) {
                  continue;  // The worker's own next message will show what is wrong.
                }
              }
            })) {}
  Heartbeat(const Heartbeat&) = delete;
  Heartbeat& operator=(const Heartbeat&) = delete;
  ~Heartbeat() { stop_.set_value(); }

 private:
  std::promise<void> stop_;
  std::future<void> beating_;  ///< Its destructor waits for the thread.
};

}  // namespace infersweep::sweep
