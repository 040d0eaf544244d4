#include "platform/network.hpp"

#include <algorithm>
#include <array>
#include <fstream>
#include <memory>
#include <random>
#include <sstream>
#include <utility>

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sys/un.h>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "platform/process_table.hpp"

namespace infersweep {
namespace {

// Below the ports that the kernel gives to outgoing connections, one of which could otherwise take
// ours while an engine loads. They are spaced out, since engines also use the next few.
constexpr int first_port = 20'007;
constexpr int port_spacing = 10;
constexpr int port_count = 990;

/// Returns no descriptor if the address is taken.
template <class Address>
Descriptor bound_socket(int family, const Address& address) {
  Descriptor made(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (!made.is_open()) {
    fail_with_errno("cannot open", "a socket");
  }
  const bool is_bound =
      bind(*made, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0;
  return is_bound ? std::move(made) : Descriptor();
}

bool is_free(int port) {
  sockaddr_in any{};
  any.sin_family = AF_INET;
  any.sin_port = htons(port);
  return bound_socket(AF_INET, any).is_open();
}

/// An abstract socket's name has a port's scope, needs no file, and ends with its process.
Descriptor claim(int port) {
  sockaddr_un name{};
  name.sun_family = AF_UNIX;
  std::ranges::copy(fmt::format("infersweep-port-{}", port), &name.sun_path[1]);
  return bound_socket(AF_UNIX, name);
}

/// Claims each port of the range at which another lease could begin. Returns none unless all of the
/// range is free.
std::vector<Descriptor> claim_range(int first, int count) {
  std::vector<Descriptor> claims;
  for (int offset = 0; offset < count; ++offset) {
    if (!is_free(first + offset) ||
        (offset % port_spacing == 0 && !claims.emplace_back(claim(first + offset)).is_open())) {
      return {};
    }
  }
  return claims;
}

std::string text_of(const sockaddr* address) {
  std::array<char, INET_ADDRSTRLEN> text{};
  inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(address)->sin_addr, text.data(),
            text.size());
  return text.data();
}

std::set<std::string> addresses_of_host_name() {
  addrinfo hints{};
  hints.ai_family = AF_INET;
  addrinfo* found = nullptr;
  std::set<std::string> addresses;
  if (getaddrinfo(host_name().c_str(), nullptr, &hints, &found) == 0) {
    for (const addrinfo* each = found; each != nullptr; each = each->ai_next) {
      addresses.insert(text_of(each->ai_addr));
    }
    freeaddrinfo(found);
  }
  return addresses;
}

bool holds_any(int process, const std::set<std::string>& sockets) {
  std::error_code error;
  for (fs::directory_iterator entry(fmt::format("/proc/{}/fd", process), error), end;
       !error && entry != end; entry.increment(error)) {
    std::error_code closed;
    if (sockets.contains(fs::read_symlink(entry->path(), closed).string())) {
      return true;
    }
  }
  return false;
}

}  // namespace

PortLease::PortLease(int count) {
  const int slots = (count + port_spacing - 1) / port_spacing;
  const int starts = port_count - slots + 1;
  const int start = static_cast<int>(std::random_device()() % port_count);
  for (int tried = 0; tried < starts; ++tried) {
    port_ = first_port + port_spacing * ((start + tried) % starts);
    claims_ = claim_range(port_, count);
    if (!claims_.empty()) {
      return;
    }
  }
  const int last_port = first_port + port_spacing * port_count;
  if (count > 1) {
    fail("no {} consecutive ports from {} to {} are free", count, first_port, last_port);
  }
  fail("no port from {} to {} is free", first_port, last_port);
}

std::string outward_address(const std::string& interface) {
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) {
    fail_with_errno("cannot list", "the network interfaces");
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(list, freeifaddrs);
  std::vector<std::string> candidates;
  for (const ifaddrs* each = list; each != nullptr; each = each->ifa_next) {
    const bool is_outward = (each->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP;
    if (each->ifa_addr != nullptr && each->ifa_addr->sa_family == AF_INET &&
        (interface.empty() ? is_outward : interface == each->ifa_name)) {
      candidates.push_back(text_of(each->ifa_addr));
    }
  }
  if (candidates.empty()) {
    fail("{} has no IPv4 address{}", host_name(), interface.empty() ? "" : " on " + interface);
  }
  const auto named = std::ranges::find_first_of(candidates, addresses_of_host_name());
  return named == candidates.end() ? candidates.front() : *named;
}

std::optional<Listener> listener_on(int port, const std::set<int>& likely) {
  const std::string port_ending = fmt::format(":{:04X}", port);
  constexpr std::string_view listening = "0A";
  Listener listener;
  std::set<std::string> sockets;
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream lines(table);
    std::string line;
    std::getline(lines, line);
    while (std::getline(lines, line)) {
      // Slot, local and remote address, state, queues, timer, retransmits, user, timeout, inode.
      std::array<std::string, 10> fields;
      std::istringstream words(line);
      for (std::string& field : fields) {
        words >> field;
      }
      if (fields[3] != listening) {
        break;  // Listeners come first, and there may be thousands of connections after them.
      }
      if (fields[1].ends_with(port_ending)) {
        listener.user = static_cast<int>(parse_integer(fields[7]).value_or(0));
        sockets.insert(fmt::format("socket:[{}]", fields[9]));
      }
    }
  }
  if (sockets.empty()) {
    return std::nullopt;
  }
  for (const int process : likely) {
    if (holds_any(process, sockets)) {
      listener.processes.insert(process);
      return listener;
    }
  }
  for (const LiveProcess& process : live_processes()) {
    if (holds_any(process.id, sockets)) {
      listener.processes.insert(process.id);
    }
  }
  return listener;
}

}  // namespace infersweep
