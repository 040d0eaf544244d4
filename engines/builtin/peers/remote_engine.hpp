#pragma once

#include <future>
#include <map>
#include <thread>

#include "link/heartbeat.hpp"
#include "peers/outbox.hpp"
#include "peers/protocol.hpp"

namespace infersweep::peers {

struct PeerSettings {
  std::string token;
  std::string cache_kind;  ///< If it is not empty, the worker must have this kind of cache.
  double heartbeat_seconds = link::default_heartbeat_seconds;

  /// If set, it gets "" once the worker is reached, and the cause once it has failed.
  std::function<void(const std::string& failure)> on_change;
};

/// The engine of another worker. It connects in the background. If that fails, the link ends, or
/// the worker freezes or reports a failure, it has failed for good.
class RemoteEngine final : public scheduler::Generator {
 public:
  /// The worker must have this role.
  RemoteEngine(std::string address, std::string role, PeerSettings settings);
  RemoteEngine(const RemoteEngine&) = delete;
  RemoteEngine& operator=(const RemoteEngine&) = delete;
  ~RemoteEngine() override;

  [[nodiscard]] const std::string& address() const { return address_; }

  /// Waits for the connection, and throws an Error if there is none.
  Hello hello() const;

  std::uint64_t submit(scheduler::Generation generation) override;
  void abort(std::uint64_t id) override;

  /// Asks the worker for its statistics. Returns false, and asks nothing, while it owes an answer.
  bool request_statistics();

  /// Waits for that answer, but not past `deadline`.
  void await_statistics(std::chrono::steady_clock::time_point deadline) const;

  /// Returns the worker's last answer.
  [[nodiscard]] scheduler::Statistics statistics() const override;
  [[nodiscard]] std::string failure() const override;

 private:
  using OnEvent = std::function<void(const scheduler::TokenEvent&)>;

  void run();
  void converse();
  Hello greet(const link::Link& link) const;
  [[nodiscard]] std::string describe_failure(const Error& error) const;
  void dispatch(link::Reader message, const executor::Limits& limits);

  /// Ends every generation with the failure, until this object is destroyed.
  void refuse_all();

  std::string address_;
  std::string role_;
  PeerSettings settings_;
  Outbox outbox_;

  mutable std::mutex mutex_;  ///< It guards the members from here to `is_stopping_`.
  mutable std::condition_variable changed_;
  std::shared_ptr<link::Link> link_;
  std::optional<Hello> hello_;
  std::map<std::uint64_t, std::shared_ptr<OnEvent>> pending_;
  std::uint64_t next_id_ = 0;
  scheduler::Statistics statistics_;
  bool owes_statistics_ = false;
  std::string trouble_;  ///< This is what the heartbeat has found.
  std::string failure_;
  bool is_stopping_ = false;

  std::thread thread_;
};

}  // namespace infersweep::peers
