#include "support/program.hpp"

#include <fstream>
#include <stdexcept>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "platform/clock.hpp"
#include "platform/machine.hpp"

namespace infersweep::testing {
namespace {

constexpr double finish_seconds = 300;
constexpr double condition_seconds = 60;

Arguments with_built_program(Arguments argv) {
  if (argv.front().starts_with("infersweep")) {
    argv.front() = program_folder() / argv.front();
  }
  return argv;
}

/// Keeps a program from the user's site file, and from waiting for other tests' cores.
Environment apart(Environment environment, const fs::path& own_folder) {
  static const TempFolder state;  // A test's programs all belong to one user.
  environment.insert({{"INFERSWEEP_LOCK_DIR", own_folder},
                      {"XDG_STATE_HOME", state.path()},
                      {"INFERSWEEP_SITE", ""},
                      {"XDG_CONFIG_HOME", own_folder}});
  return environment;
}

}  // namespace

Program::Program(Arguments argv, const fs::path& folder, Environment environment)
    : process_({.argv = with_built_program(std::move(argv)),
                .environment = apart(std::move(environment), streams_.path()),
                .output = streams_ / "output",
                .errors = streams_ / "errors",
                .folder = folder}) {}

std::string Program::errors() const {
  return read_text(streams_ / "errors");
}

Finished Program::finish() {
  const std::optional<ExitStatus> status = process_.wait(finish_seconds);
  if (!status) {
    fail<std::runtime_error>("the program did not end; it wrote: {}", errors());
  }
  // A sanitizer exits with 1, which many tests expect for another reason.
  if (contains(errors(), "Sanitizer") || contains(errors(), "runtime error:")) {
    throw std::runtime_error(errors());
  }
  return {status->signal != 0 ? 128 + status->signal : status->code, read_text(streams_ / "output"),
          errors()};
}

Finished run_to_end(Arguments argv, const fs::path& folder, Environment environment) {
  return Program(std::move(argv), folder, std::move(environment)).finish();
}

void wait_until(std::string_view what, const std::function<bool()>& condition) {
  const double deadline = monotonic_seconds() + condition_seconds;
  while (!condition()) {
    if (monotonic_seconds() > deadline) {
      fail<std::runtime_error>("gave up waiting until {}", what);
    }
    sleep_seconds(0.005);
  }
}

bool is_running(int process_id) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", process_id)), line);
  return !line.empty() && !contains(line, ") Z ");
}

}  // namespace infersweep::testing
