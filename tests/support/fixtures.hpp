#pragma once

#include <optional>
#include <string>

#include "json/json.hpp"
#include "platform/files.hpp"

namespace infersweep::testing {

fs::path source_path(const std::string& relative);
fs::path fixture(const std::string& name);

/// A file of tests/fixtures/expected, which outside libraries wrote.
JsonField expected(const std::string& name);

/// Nothing, having skipped the test, if it is absent.
std::optional<fs::path> reference_data();

/// The folder of SmolLM2-135M-Instruct, downloaded if need be. Nothing, having skipped the test, if
/// the hub does not have it for us.
std::optional<fs::path> real_model();

fs::path test_python();

std::string read_text(const fs::path& path);

class TempFolder : public TemporaryFolder {
 public:
  fs::path write(const std::string& name, std::string_view text) const;

  /// Copies a model of tests/fixtures here, so that a test can damage it.
  fs::path copy_fixture(const std::string& name) const;
};

/// Replaces text that must be in the file.
void edit_file(const fs::path& path, std::string_view from, std::string_view to);

}  // namespace infersweep::testing
