#pragma once

// Includes CLI11, which is slow to compile: only each program's main file includes this header.

#include <optional>

#include <CLI/CLI.hpp>

#include "base/error.hpp"
#include "base/version.hpp"

namespace infersweep {

/// Parses the arguments. Returns an exit code when that was all there was to do: help, the
/// version, or wrong usage.
inline std::optional<int> parse_command_line(CLI::App& app, int argc, char** argv) {
  app.set_version_flag("--version", app.get_name() + " " + version());
  app.require_subcommand(0, 1);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : exit_usage;
  }
  if (app.get_subcommands().empty()) {
    fmt::print(stderr, "{}", app.help());
    return exit_usage;
  }
  return std::nullopt;
}

}  // namespace infersweep
