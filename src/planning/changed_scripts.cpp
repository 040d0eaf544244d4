#include "planning/changed_scripts.hpp"

#include <fmt/core.h>

#include "crypto/sha256.hpp"
#include "platform/files.hpp"

namespace infersweep::sweep {

std::vector<std::string> ChangedScripts::changes_since(
    const std::vector<const recipes::TuningSource*>& sources) {
  std::vector<std::string> changes;
  for (const recipes::TuningSource* source : sources) {
    for (const auto& [path, hash] : source->hashes) {
      const auto [now, is_new] = hashes_.try_emplace(path);
      if (is_new && is_file(path)) {
        now->second = sha256_of(path);
      }
      if (!now->second.empty() && now->second != hash) {
        changes.push_back(
            hash == recipes::absent_file
                ? fmt::format("{} is new, and its tuning follows {}", path, source->script)
                : fmt::format("{} has changed since its tuning was made from it", path));
      }
    }
  }
  return changes;
}

}  // namespace infersweep::sweep
