#pragma once

#include <cstdint>
#include <string>

#include "eval/gsm8k.hpp"
#include "plan/launch_plan.hpp"
#include "recipes/recipe_book.hpp"
#include "runners/site/site.hpp"

namespace infersweep::sweep {

struct JobPlan {
  matrix::Job job;  ///< With the site's folder for its model, if there is one.
  runners::Settings settings;
  plan::LaunchPlan launch;
  recipes::Service service;

  /// The site's folder may be on the nodes alone.
  [[nodiscard]] bool model_may_be_elsewhere() const;
};

/// Plans a job without touching the network or the model. Throws if its recipe or its load is
/// wrong.
JobPlan plan_job(matrix::Job job, const recipes::RecipeBook& recipes, const runners::Site& site);

/// Equal for jobs that one server can serve in turn. 0 for one that needs its own.
std::uint64_t server_key_of(const JobPlan& plan);

/// Equal for the jobs of a config that differ only in their concurrency.
std::uint64_t curve_key_of(const matrix::Job& job);

/// Changes with whatever would change the job's result, as far as that is known before its launch.
/// It stays the same if the program or the model is only moved.
std::string resume_hash_of(const JobPlan& plan, const eval::Gsm8kOptions& eval);

}  // namespace infersweep::sweep
