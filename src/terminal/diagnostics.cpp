#include "terminal/diagnostics.hpp"

#include <cstdio>
#include <string>

#include "core/error.hpp"
#include "platform/standard_streams.hpp"
#include "secrets/secrets.hpp"

namespace infersweep {
namespace {

void report(std::string_view program, const char* label, const char* message) {
  print_diagnostic("{}: {}{}\n", program, label, message);
}

}  // namespace

void write_diagnostic(std::string_view text) {
  const std::string shown = SecretHider::of_environment().in_prose(text);
  std::fwrite(shown.data(), 1, shown.size(), stderr);
}

int run_program(std::string_view program, const std::function<int()>& body) noexcept {
  occupy_standard_streams();
  try {
    const int status = body();
    if (std::fflush(stdout) != 0) {
      fail_with_errno("cannot write to", "standard output");
    }
    return status;
  } catch (const Interrupted& interrupt) {
    report(program, "", interrupt.what());
    return exit_interrupted;
  } catch (const UsageError& error) {
    report(program, "error: ", error.what());
    return exit_usage;
  } catch (const std::bad_alloc&) {
    report(program, "error: ", "out of memory");
    return exit_failure;
  } catch (const std::exception& error) {
    report(program, "error: ", error.what());
    return exit_failure;
  }
}

}  // namespace infersweep
