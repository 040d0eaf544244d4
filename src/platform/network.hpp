#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "platform/descriptor.hpp"

namespace infersweep {

/// Consecutive TCP ports below 32768 that were free, and that no other lease on this machine has
/// meanwhile. A foreign process can still take one, so whoever connects must check who answers.
class PortLease {
 public:
  PortLease() : PortLease(1) {}
  explicit PortLease(int count);

  /// Returns the first of them.
  [[nodiscard]] int port() const { return port_; }

 private:
  int port_ = 0;
  std::vector<Descriptor> claims_;
};

/// Returns the IPv4 address at which other machines reach this one. With no `interface`, that is
/// the address of its host name, or else of its first interface.
std::string outward_address(const std::string& interface);

struct Listener {
  int user = 0;
  std::set<int> processes;  ///< These hold its socket. Any that we may not see are left out.
};

/// Returns nothing if no socket listens on the TCP port. It stops at a holder among `likely`.
std::optional<Listener> listener_on(int port, const std::set<int>& likely);

}  // namespace infersweep
