#pragma once

#include <functional>
#include <string_view>

namespace infersweep {

/// The boundary of a program: prints what `body` throws and turns it into an exit code.
int run_program(std::string_view program, const std::function<int()>& body) noexcept;

}  // namespace infersweep
