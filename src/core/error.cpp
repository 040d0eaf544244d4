#include "core/error.hpp"

#include <cerrno>
#include <system_error>

namespace infersweep {

void fail_with_errno(std::string_view action, std::string_view subject) {
  const std::error_code code(errno, std::generic_category());
  fail("{} {}: {}", action, subject, code.message());
}

}  // namespace infersweep
