#pragma once

#include <filesystem>

#include "load/random_prompts.hpp"
#include "plan/launch_plan.hpp"
#include "recipes/recipe_book.hpp"
#include "sweep/model_catalogue.hpp"
#include "sweep/outcome.hpp"
#include "sweep/progress.hpp"

namespace infersweep::sweep {

/// Plans a job without touching the network or the model. Throws if it cannot run as written.
plan::LaunchPlan plan_job(const matrix::Job& job, const recipes::RecipeBook& recipes);

/// What a job takes from its sweep.
struct JobContext {
  const recipes::RecipeBook& recipes;
  const eval::Gsm8kOptions& eval;
  double start_up_seconds;
  ModelCatalogue& models;
  load::PromptLedger& prompts;
  Progress& progress;
};

/// Launches the engine, measures it and ends it. Every failure becomes an outcome; only an
/// interrupt is thrown. Logs go to `folder` or, if that exists, to a new one beside it.
Outcome run_job(const matrix::Job& job, int repetition, const std::filesystem::path& folder,
                const JobContext& context);

}  // namespace infersweep::sweep
