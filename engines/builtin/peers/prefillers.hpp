#pragma once

#include "peers/remote_engine.hpp"

namespace infersweep::peers {

/// Connects a decode worker to prefill workers, and remembers which of them have failed it. Any
/// thread may call it. It must outlive the connections.
class Prefillers {
 public:
  explicit Prefillers(PeerSettings settings) : settings_(std::move(settings)) {}

  std::shared_ptr<scheduler::Generator> connect(const std::string& address);

  /// Says which worker is lost or frozen and has not been reached since, or returns "".
  [[nodiscard]] std::string trouble() const;

  /// A router that has just started brings its own list of workers, so old ones no longer count.
  void forget();

 private:
  void note(const std::string& address, const std::string& failure);

  PeerSettings settings_;
  mutable std::mutex mutex_;
  std::map<std::string, std::string> failures_;  ///< The key is the worker's address.
};

}  // namespace infersweep::peers
