#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "job/job.hpp"
#include "srt/recipe.hpp"

namespace infersweep::srt {

/// This additional setting names a job's recipe.
inline constexpr const char* recipe_setting = "CONFIG_FILE";

/// Finds the recipes that jobs name. It reads each once, so a sweep never mixes two states of a
/// file. Several threads may use it at a time.
class Library {
 public:
  /// A later folder is searched first. InferenceX's own folder within the present working
  /// folder comes last.
  explicit Library(const std::vector<std::filesystem::path>& folders);

  /// The job must have `recipe_setting`. Throws a Mistake if its recipe is wrong, and an Error if
  /// there is no such file. The result lasts as long as the library.
  const Recipe& recipe_of(const Job& job);

 private:
  [[nodiscard]] std::vector<std::filesystem::path> candidates_for(const std::string& path) const;

  std::filesystem::path working_folder_;
  std::vector<std::filesystem::path> folders_;
  std::mutex mutex_;
  std::map<std::string, Recipe> recipes_;  ///< The keys are the settings' values.
};

}  // namespace infersweep::srt
