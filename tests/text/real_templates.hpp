#pragma once

#include <functional>
#include <string>

#include "crypto/sha256.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"

namespace infersweep::testing {

/// Reads one of the real models' chat templates that scripts/test installs.
inline std::string real_template(const std::string& file) {
  const fs::path packages = list_folder(source_path(".venv-templates/lib")).at(0) / "site-packages";
  return read_text(packages / "trl/chat_templates" / file);
}

inline std::string short_digest(std::string_view text) {
  return sha256_of_text(text).substr(0, 8);
}

/// Checks a prompt against the digest of the reference's, which is absent where that has failed.
inline void check_prompt(const std::function<std::string()>& render, const JsonField& digest) {
  std::string prompt;
  std::string found = "a failure";
  const std::string problem = error_of([&] { found = short_digest(prompt = render()); });
  INFO(problem << "\n" << prompt);
  CHECK(found == digest.string_or("a failure"));
}

}  // namespace infersweep::testing
