#include "base/error.hpp"

#include <cerrno>
#include <cstdio>
#include <system_error>

#include <fcntl.h>
#include <unistd.h>

#include "base/diagnostics.hpp"

namespace infersweep {
namespace {

void report(std::string_view program, const char* label, const char* message) {
  print_diagnostic("{}: {}{}\n", program, label, message);
}

/// The first files that we open would otherwise take the numbers of closed standard streams, and
/// get all that is printed.
void occupy_standard_streams() {
  int descriptor = 0;
  do {
    descriptor = open("/dev/null", O_RDWR);
  } while (descriptor >= 0 && descriptor <= STDERR_FILENO);
  if (descriptor >= 0) {
    close(descriptor);
  }
}

}  // namespace

void fail_with_errno(std::string_view action, std::string_view subject) {
  const std::error_code code(errno, std::generic_category());
  fail("{} {}: {}", action, subject, code.message());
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
