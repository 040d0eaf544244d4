#pragma once

#include <csignal>
#include <map>
#include <string>
#include <vector>

#include "core/ranges.hpp"

namespace infersweep {

/// Returns "NAME=value" for each variable.
inline std::vector<std::string> environment_entries(
    const std::map<std::string, std::string>& variables) {
  return to_vector(variables, [](const auto& named) { return named.first + "=" + named.second; });
}

/// Returns pointers into `strings`, followed by a null.
inline std::vector<char*> c_strings(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) {
    pointers.push_back(text.data());
  }
  pointers.push_back(nullptr);
  return pointers;
}

/// A program inherits the mask of blocked signals, and few reset it.
inline void unblock_signals() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
}

}  // namespace infersweep
