#pragma once

#include <filesystem>
#include <vector>

#include "base/secrets.hpp"

namespace infersweep {

/// Rewrites those of the files that hold a secret. A value that one of them names is hidden in all.
/// JSON stays JSON. Nobody may still be writing them. Throws if one cannot be rewritten, after it
/// has done the others.
void hide_secrets_in_files(const std::vector<std::filesystem::path>& files, SecretHider hider);

}  // namespace infersweep
