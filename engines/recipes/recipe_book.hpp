#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "recipes/recipe.hpp"

namespace infersweep::recipes {

/// The recipes on hand, one FRAMEWORK.yaml for each engine.
class RecipeBook {
 public:
  /// Loads the recipes that come with infersweep, then those in `user_folders`, which replace any
  /// of the same name.
  explicit RecipeBook(const std::vector<std::filesystem::path>& user_folders);

  void replace(const std::string& framework, Recipe recipe);

  [[nodiscard]] bool has(const std::string& framework) const;

  /// Throws if there is none.
  [[nodiscard]] const Recipe& at(const std::string& framework) const;

 private:
  void add_folder(const std::filesystem::path& folder);

  std::map<std::string, Recipe> recipes_;
};

}  // namespace infersweep::recipes
