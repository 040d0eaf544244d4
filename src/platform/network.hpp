#pragma once

#include <optional>
#include <set>
#include <string>

namespace infersweep {

/// A TCP port that was free, and that no other lease on this machine has meanwhile. A stranger can
/// still take it, so whoever connects must check who answers.
class PortLease {
 public:
  PortLease();
  PortLease(PortLease&& other) noexcept;
  PortLease& operator=(PortLease&&) = delete;
  ~PortLease();

  [[nodiscard]] int port() const { return port_; }

 private:
  int port_ = 0;
  int claim_ = -1;
};

/// The IPv4 address at which other machines reach this one. With no `interface`, that of its host
/// name, or else of its first interface.
std::string outward_address(const std::string& interface);

struct Listener {
  int user = 0;
  std::set<int> processes;  ///< Those that hold its socket, as far as we may look at them.
};

/// Nothing if no socket listens on that TCP port. It looks beyond `likely` only if none of those
/// processes holds it.
std::optional<Listener> listener_on(int port, const std::set<int>& likely);

}  // namespace infersweep
