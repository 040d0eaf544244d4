#pragma once

#include <functional>
#include <string_view>
#include <utility>

#include <fmt/core.h>

namespace infersweep {

/// Writes to standard error, with any secret hidden. A failed write is ignored, since a sweep must
/// outlive whoever was reading its progress.
void write_diagnostic(std::string_view text);

template <class... Args>
void print_diagnostic(fmt::format_string<Args...> format, Args&&... args) {
  write_diagnostic(fmt::format(format, std::forward<Args>(args)...));
}

/// Runs a program's `body`, prints what it throws and turns that into an exit code.
int run_program(std::string_view program, const std::function<int()>& body) noexcept;

}  // namespace infersweep
