#pragma once

#include <cstdio>
#include <optional>
#include <string>

namespace infersweep {

/// What has come within `seconds`, which may be "". Nothing once the input has ended.
std::optional<std::string> read_standard_input(double seconds);

/// The first files that we open would otherwise take the numbers of closed standard streams, and
/// get all that is printed.
void occupy_standard_streams();

bool is_terminal(std::FILE* stream);

/// Returns the width of the terminal on standard error, or 80 if that is not known.
std::size_t terminal_columns();

}  // namespace infersweep
