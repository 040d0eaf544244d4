#pragma once

#include <future>
#include <map>
#include <thread>

#include "peers/outbox.hpp"
#include "peers/protocol.hpp"

namespace infersweep::peers {

/// The engine of another worker. It connects in the background. If that fails, or the link ends, it
/// has failed for good.
class RemoteEngine final : public scheduler::Generator {
 public:
  /// The worker must have this role, and unless it is empty, this kind of cache.
  RemoteEngine(std::string address, std::string token, std::string role,
               std::string cache_kind = "");
  RemoteEngine(const RemoteEngine&) = delete;
  RemoteEngine& operator=(const RemoteEngine&) = delete;
  ~RemoteEngine() override;

  [[nodiscard]] const std::string& address() const { return address_; }

  /// Waits for the connection, and throws an Error if there is none.
  Hello hello() const;

  std::uint64_t submit(scheduler::Generation generation) override;
  void abort(std::uint64_t id) override;

  /// Only `running`, which counts the generations of ours that it has.
  [[nodiscard]] scheduler::Statistics statistics() const override;
  [[nodiscard]] std::string failure() const override;

 private:
  using OnEvent = std::function<void(const scheduler::TokenEvent&)>;

  void run();
  void converse();
  void dispatch(link::Reader message, const executor::Limits& limits);

  /// Until we are destroyed.
  void refuse_all();

  std::string address_;
  std::string token_;
  std::string role_;
  std::string cache_kind_;
  Outbox outbox_;

  mutable std::mutex mutex_;  ///< Guards the members from here to `is_stopping_`.
  mutable std::condition_variable changed_;
  std::shared_ptr<link::Link> link_;
  std::optional<Hello> hello_;
  std::map<std::uint64_t, std::shared_ptr<OnEvent>> pending_;
  std::uint64_t next_id_ = 0;
  std::string failure_;
  bool is_stopping_ = false;

  std::thread thread_;
};

}  // namespace infersweep::peers
