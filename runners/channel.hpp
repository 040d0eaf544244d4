#pragma once

// All that a sweep's controller and a launch's worker say to each other passes through one channel.

#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

namespace infersweep::runners {

/// The controller's end of the channel.
class Channel {
 public:
  virtual ~Channel() = default;

  /// The worker can read each message for as long as the launch lasts, even after a restart.
  virtual void send(const std::string& bytes) = 0;

  /// Passes on the worker's messages in order. Each is acknowledged once `handle` has returned.
  virtual void receive(const std::function<void(const std::string&)>& handle) = 0;
};

/// Its messages are files in the launch's work folder, which is the one thing that a login node and
/// a compute node are sure to share.
std::unique_ptr<Channel> make_folder_channel(const std::filesystem::path& work_folder);

/// The worker's end of that channel.
class WorkerChannel {
 public:
  explicit WorkerChannel(std::filesystem::path work_folder);

  /// Returns the controller's message of that number, from 0, or nothing if it has not come.
  [[nodiscard]] std::optional<std::string> read(std::size_t number) const;

  /// Any thread may call this.
  void send(const std::string& bytes);

  /// Returns once the controller has acknowledged every message. An interrupt ends the wait.
  void wait_for_acknowledgement() const;

  /// A cluster may start the worker again, which then goes on after the jobs that it has done.
  void save_jobs_done(std::size_t count) const;
  [[nodiscard]] std::size_t jobs_done() const;

 private:
  std::filesystem::path folder_;
  std::mutex mutex_;
  std::int64_t next_number_;
};

}  // namespace infersweep::runners
