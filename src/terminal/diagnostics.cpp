#include "terminal/diagnostics.hpp"

#include <cstdio>
#include <string>

#include "secrets/secrets.hpp"

namespace infersweep {

void write_diagnostic(std::string_view text) {
  const std::string shown = SecretHider::of_environment().in_prose(text);
  std::fwrite(shown.data(), 1, shown.size(), stderr);
}

}  // namespace infersweep
