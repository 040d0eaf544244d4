#include "base/error.hpp"

#include <cerrno>
#include <cstdio>
#include <system_error>

namespace infersweep {
namespace {

void report(std::string_view program, const char* label, const char* message) {
  std::fprintf(stderr, "%.*s: %s%s\n", static_cast<int>(program.size()), program.data(), label,
               message);
}

}  // namespace

void fail_with_errno(std::string_view action, std::string_view subject) {
  const std::error_code code(errno, std::generic_category());
  fail("{} {}: {}", action, subject, code.message());
}

int run_program(std::string_view program, const std::function<int()>& body) noexcept {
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
