#pragma once

// Turns an srt-slurm recipe into a blueprint for one of our recipes in srt/.

#include <string>

#include "recipes/blueprint.hpp"
#include "srt/recipe.hpp"

namespace infersweep::recipes {

/// What a site decides of such a launch.
struct SrtSite {
  std::string revision;      ///< It is the revision of srt-slurm whose commands are followed.
  std::string setup_script;  ///< It is the recipe's script, as a path within the site's `configs`.
  bool has_services =
      false;  ///< That folder has etcd and nats-server, which are otherwise on the PATH.
  bool installs_dynamo = true;
};

/// Returns the name of our recipe that launches it, such as "srt/dynamo-vllm".
std::string launching_recipe_of(const srt::Recipe& source, const Job& job);

/// `recipe` must be that one, and must outlive the result. `job` has the path of its model.
Blueprint blueprint_of(const srt::Recipe& source, const Recipe& recipe, const Job& job,
                       const SrtSite& site);

}  // namespace infersweep::recipes
