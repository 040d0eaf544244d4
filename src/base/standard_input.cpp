#include "base/standard_input.hpp"

#include <array>

#include <poll.h>
#include <unistd.h>

namespace infersweep {

std::optional<std::string> read_standard_input(double seconds) {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  if (poll(&input, 1, static_cast<int>(seconds * 1000)) <= 0) {
    return "";
  }
  std::array<char, 4096> bytes{};
  const ssize_t count = read(STDIN_FILENO, bytes.data(), bytes.size());
  return count > 0 ? std::optional(std::string(bytes.data(), count)) : std::nullopt;
}

}  // namespace infersweep
