#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "recipes/recipe.hpp"
#include "srt/library.hpp"

namespace infersweep::recipes {

/// The recipes on hand: in each folder a FRAMEWORK.yaml for each engine, tunings in tuned/, in srt/
/// the recipes that launch srt-slurm's, and in imported/ those that imported tunings rest on.
/// Copies are cheap.
class RecipeBook {
 public:
  /// Loads those that come with infersweep, then those in `user_folders`, which replace any of the
  /// same name. Throws, with the file and line, for any mistake that shows without a job.
  explicit RecipeBook(const std::vector<std::filesystem::path>& user_folders);

  void replace(const std::string& framework, Recipe recipe);

  /// If this is set, it stands for `${bin}`, so that another build of our engine is launched.
  std::string engine_folder;

  [[nodiscard]] bool has(const std::string& framework) const;

  [[nodiscard]] bool has_imported_tunings() const;

  [[nodiscard]] const Recipe& at(const std::string& framework) const;

  /// Returns the srt-slurm recipes of the same folders. Copies of a book share them.
  [[nodiscard]] srt::Library& srt_recipes() const { return *srt_recipes_; }

 private:
  std::map<std::string, std::shared_ptr<const Recipe>> recipes_;  ///< Other names are keys too.
  std::shared_ptr<srt::Library> srt_recipes_;
};

}  // namespace infersweep::recipes
