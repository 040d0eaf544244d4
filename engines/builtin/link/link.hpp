#pragma once

#include "link/message.hpp"
#include "platform/connection.hpp"

namespace infersweep::link {

inline constexpr std::size_t max_message_bytes = std::size_t{1} << 30U;

/// Returns the job's token from the environment. Throws an Error that names `purpose` if there is
/// none.
std::string require_token(std::string_view purpose);

/// Messages between two processes that have proved to each other that they hold the job's token and
/// run one version. The token itself is never sent. Nothing is encrypted.
class Link {
 public:
  enum class Side { caller, listener };

  /// Throws an Error if the peer fails the proof, or takes more than a few seconds over it.
  Link(std::shared_ptr<Connection> connection, Side side, const std::string& token);

  /// Connects, and takes the caller's side.
  Link(const std::string& address, const std::string& token);

  void send(Writer& message) const;
  void send(Writer&& message) const { send(message); }

  /// Waits for a message, until a `deadline` on the monotonic clock if there is one.
  [[nodiscard]] Reader receive(std::optional<double> deadline = {}) const;

  [[nodiscard]] const Connection& connection() const { return *connection_; }

 private:
  std::shared_ptr<Connection> connection_;
};

}  // namespace infersweep::link
