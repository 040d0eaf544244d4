#include "recipes/recipe_book.hpp"

#include <algorithm>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "recipes/recipe_reader.hpp"
#include "recipes/trial.hpp"
#include "yaml/yaml_reader.hpp"

namespace infersweep::recipes {
namespace {

std::vector<fs::path> yaml_files_in(const fs::path& folder) {
  std::vector<fs::path> files = list_folder(folder);
  std::erase_if(files, [](const fs::path& file) {
    // Editors and macOS leave hidden files with the same ending.
    return !is_among(file.extension().native(), {".yaml", ".yml"}) ||
           file.filename().native().starts_with('.');
  });
  return files;
}

/// A folder may also hold srt-slurm's recipes, or be a checkout of it with files of its own.
bool belongs_to_srt_slurm(const fs::path& file) {
  Problems ignored;
  const YamlPointer root = read_yaml(file, ignored);
  const auto has = [&](const char* key) { return root != nullptr && root->find(key) != nullptr; };
  return has("resources") || has("base") || is_folder(file.parent_path() / "src/srtctl") ||
         file.filename() == "srtslurm.yaml";
}

struct Shelf {
  std::map<std::string, std::shared_ptr<Recipe>> recipes;
  std::vector<Tuning> tunings;

  void add_folder(const fs::path& folder) {
    if (!is_folder(folder)) {
      fail("the recipe folder {} does not exist", folder.string());
    }
    const bool is_bundled = recipes.empty();
    std::map<std::string, std::shared_ptr<Recipe>> found;
    for (const fs::path& file : yaml_files_in(folder / "srt")) {
      if (is_bundled || !belongs_to_srt_slurm(file)) {
        found["srt/" + file.stem().string()] = std::make_shared<Recipe>(read_recipe(file, folder));
      }
    }
    for (const fs::path& file : yaml_files_in(folder / "imported")) {
      found["imported/" + file.stem().string()] =
          std::make_shared<Recipe>(read_recipe(file, folder));
    }
    for (const fs::path& file : yaml_files_in(folder)) {
      if (!is_bundled && belongs_to_srt_slurm(file)) {
        continue;
      }
      const auto recipe = found[file.stem()] = std::make_shared<Recipe>(read_recipe(file, folder));
      for (const std::string& name : recipe->other_names) {
        found.try_emplace(name, recipe);
      }
    }
    // What is replaced takes its tunings with it, since they rest on its variables.
    std::erase_if(tunings, [&](const Tuning& tuning) {
      return found.contains(tuning.framework) && !tuning.recipe;
    });
    found.merge(recipes);
    recipes = std::move(found);
    for (const fs::path& file : yaml_files_in(folder / "tuned")) {
      std::erase_if(tunings, [&](const Tuning& tuning) { return tuning.name == file.stem(); });
      tunings.push_back(read_tuning(file, [&](const std::string& framework) {
        const auto recipe = recipes.find("imported/" + framework);
        return recipe == recipes.end() ? nullptr : recipe->second.get();
      }));
      tunings.back().is_bundled = is_bundled;
    }
  }
};

/// A user's other tunings go over an imported one. The bundled ones would change its script's
/// launch.
void finish_imported_tunings(const Recipe& recipe, Problems& problems) {
  for (const Tuning& imported : recipe.imported_tunings) {
    try_out(*imported.recipe, {}, problems);
    std::ranges::copy_if(recipe.tunings, std::back_inserter(imported.recipe->tunings),
                         [](const Tuning& tuning) { return !tuning.is_bundled; });
  }
}

}  // namespace

RecipeBook::RecipeBook(const std::vector<fs::path>& user_folders)
    : srt_recipes_(std::make_shared<srt::Library>(user_folders)) {
  Shelf shelf;
  shelf.add_folder(data_folder() / "recipes");
  for (const fs::path& folder : user_folders) {
    shelf.add_folder(folder);
  }
  recipes_.insert(shelf.recipes.begin(), shelf.recipes.end());
  std::ranges::stable_sort(shelf.tunings, {}, &Tuning::rank);
  for (Tuning& tuning : shelf.tunings) {
    if (!has(tuning.framework)) {
      fail("{}: there is no recipe for the framework '{}'", tuning.location,
           printable(tuning.framework));
    }
    Recipe& recipe = *shelf.recipes.at(tuning.framework);
    (tuning.recipe ? recipe.imported_tunings : recipe.tunings).push_back(std::move(tuning));
  }
  Problems problems;
  for (const auto& [name, recipe] : recipes_) {
    if (std::ranges::count(recipe->other_names, name) == 0) {
      try_out(*recipe, {}, problems);
      finish_imported_tunings(*recipe, problems);
    }
  }
  problems.throw_if_any();
}

void RecipeBook::replace(const std::string& framework, Recipe recipe) {
  recipes_[framework] = std::make_shared<Recipe>(std::move(recipe));
}

bool RecipeBook::has(const std::string& framework) const {
  return recipes_.contains(framework);
}

bool RecipeBook::has_imported_tunings() const {
  return std::ranges::any_of(
      recipes_, [](const auto& named) { return !named.second->imported_tunings.empty(); });
}

const Recipe& RecipeBook::at(const std::string& framework) const {
  if (!has(framework)) {
    auto names = keys_of(recipes_);
    std::erase_if(names, [](const std::string& name) { return contains(name, "/"); });
    const std::string advice = suggestion(framework, names);
    fail("there is no recipe for the framework '{}'{}", framework,
         advice.empty()
             ? ", and no 'script' to launch it; there are recipes for " + join(names, ", ")
             : advice);
  }
  return *recipes_.at(framework);
}

}  // namespace infersweep::recipes
