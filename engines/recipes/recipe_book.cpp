#include "recipes/recipe_book.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/machine.hpp"
#include "base/strings.hpp"

namespace infersweep::recipes {

RecipeBook::RecipeBook(const std::vector<fs::path>& user_folders) {
  add_folder(data_folder() / "recipes");
  for (const fs::path& folder : user_folders) {
    add_folder(folder);
  }
}

void RecipeBook::add_folder(const fs::path& folder) {
  if (!is_folder(folder)) {
    fail("the recipe folder {} does not exist", folder.string());
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    const fs::path& file = entry.path();
    const std::string framework = file.stem().string();
    // Editors and macOS leave hidden files with the same ending.
    if ((file.extension() == ".yaml" || file.extension() == ".yml") &&
        !framework.starts_with('.')) {
      recipes_[framework] = load_recipe(file);
    }
  }
}

void RecipeBook::replace(const std::string& framework, Recipe recipe) {
  recipes_[framework] = std::move(recipe);
}

bool RecipeBook::has(const std::string& framework) const {
  return recipes_.contains(framework);
}

const Recipe& RecipeBook::at(const std::string& framework) const {
  if (!has(framework)) {
    std::vector<std::string> names;
    names.reserve(recipes_.size());
    for (const auto& known : recipes_) {
      names.push_back(known.first);
    }
    const std::string advice = suggestion(framework, names);
    fail("there is no recipe for the framework '{}'{}", framework,
         advice.empty() ? "; there are recipes for " + join(names, ", ") : advice);
  }
  return recipes_.at(framework);
}

}  // namespace infersweep::recipes
