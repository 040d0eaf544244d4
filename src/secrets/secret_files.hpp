#pragma once

#include <filesystem>
#include <vector>

#include "secrets/secrets.hpp"

namespace infersweep {

/// Rewrites those of the files that hold a secret. A value that one of them names is hidden in all.
/// JSON stays JSON. Nobody may still be writing them. Throws if one cannot be rewritten, after it
/// has done the others.
void hide_secrets_in_files(const std::vector<std::filesystem::path>& files, SecretHider hider);

/// Creates a log that only this user can read, since a process may print its secrets into it.
void start_private_log(const std::filesystem::path& log);

/// Lets those who can read its folder read a log, whose secrets must have been hidden.
void share_log(const std::filesystem::path& log);

}  // namespace infersweep
