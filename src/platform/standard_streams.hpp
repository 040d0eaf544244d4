#pragma once

#include <cstdio>
#include <optional>
#include <string>

namespace infersweep {

/// Returns what has come within `seconds`, which may be "", or nothing once the input has ended.
std::optional<std::string> read_standard_input(double seconds);

/// Fills any closed standard stream, or a file that we open would take its number and its output.
void occupy_standard_streams();

bool is_terminal(std::FILE* stream);

/// Returns the width of the terminal on standard error, or 80 if that is not known.
std::size_t terminal_columns();

}  // namespace infersweep
