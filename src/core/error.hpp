#pragma once

#include <stdexcept>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace infersweep {

inline constexpr int exit_failure = 1;
inline constexpr int exit_usage = 2;
inline constexpr int exit_interrupted = 130;

/// Bad data or a failed operation. The message is written for the user and names the cause.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A wrong command line.
class UsageError : public Error {
 public:
  using Error::Error;
};

/// The user asked us to stop. It is no Error, so code that carries on after errors lets it pass.
class Interrupted : public std::runtime_error {
 public:
  Interrupted() : std::runtime_error("interrupted") {}
};

template <class Exception = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Exception(fmt::format(format, std::forward<Args>(args)...));
}

/// Throws "`action` `subject`: <text of errno>".
[[noreturn]] void fail_with_errno(std::string_view action, std::string_view subject);

}  // namespace infersweep
