#include "srt/library.hpp"

#include <algorithm>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"

namespace infersweep::srt {
namespace {

constexpr std::string_view checkout_prefix = "recipes/";
constexpr std::string_view inferencex_prefix = "benchmarks/multi_node/srt-slurm-recipes/";

}  // namespace

Library::Library(const std::vector<fs::path>& folders)
    : working_folder_(fs::current_path()), folders_(to_vector(folders, [](const fs::path& folder) {
        return fs::absolute(folder).lexically_normal();
      })) {
  std::ranges::reverse(folders_);
}

std::vector<fs::path> Library::candidates_for(const std::string& path) const {
  if (path.starts_with('/')) {
    return {path};
  }
  std::string rest = path;
  for (const std::string_view prefix : {checkout_prefix, inferencex_prefix}) {
    rest = path.starts_with(prefix) ? path.substr(prefix.size()) : rest;
  }
  std::vector<fs::path> candidates;
  for (const fs::path& folder : folders_) {
    candidates.insert(candidates.end(), {folder / checkout_prefix / rest, folder / rest});
  }
  candidates.push_back(working_folder_ / inferencex_prefix / rest);
  if (!path.starts_with(inferencex_prefix)) {
    candidates.push_back(working_folder_ / path);
  }
  return candidates;
}

const Recipe& Library::recipe_of(const Job& job) {
  const auto for_evals = job.settings.find("EVAL_CONFIG_FILE");
  const std::string& name = job.eval_only && for_evals != job.settings.end()
                                ? for_evals->second
                                : job.settings.at(recipe_setting);
  const std::lock_guard lock(mutex_);
  if (!recipes_.contains(name)) {
    const std::size_t colon = std::min(name.find(':'), name.size());
    const std::vector<fs::path> candidates = candidates_for(name.substr(0, colon));
    const auto file =
        std::ranges::find_if(candidates, [](const fs::path& path) { return is_file(path); });
    if (file == candidates.end()) {
      fail("{}there is no srt-slurm recipe {} under a --recipe-dir, in {} or in the working folder",
           job.settings_location.empty() ? "" : job.settings_location + ": ",
           printable(name.substr(0, colon), 300), inferencex_prefix);
    }
    Recipe recipe = read_recipe(*file, name.substr(std::min(colon + 1, name.size())));
    recipe.name = name;
    recipes_.emplace(name, std::move(recipe));
  }
  return recipes_.at(name);
}

}  // namespace infersweep::srt
