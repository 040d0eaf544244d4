#pragma once

// Includes CLI11, which is slow to compile: only each program's main file includes this header.

#include <optional>

#include <CLI/CLI.hpp>

#include "core/error.hpp"
#include "core/version.hpp"
#include "platform/machine.hpp"
#include "terminal/completion.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep {

/// Scripts take the version from the second word.
inline std::string version_line(const std::string& program) {
  const std::string_view commit = source_commit();
  return fmt::format("{} {} (commit {}; back ends: {})", program, version(),
                     commit.empty() ? "unknown" : commit, join(installed_back_ends(), ", "));
}

/// Parses the arguments. Returns an exit code after help, version, completions or wrong usage.
inline std::optional<int> parse_command_line(CLI::App& app, int argc, char** argv) {
  app.set_version_flag("--version", [&app] { return version_line(app.get_name()); });
  if (argc > 1 && argv[1] == completion::argument) {
    for (const std::string& word : completion::candidates(app, {argv + 2, argv + argc})) {
      fmt::print("{}\n", word);
    }
    return 0;
  }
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
