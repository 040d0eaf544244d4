#pragma once

// A job as its sample's provenance holds it, so that it can run again without its config or recipe.

#include <optional>

#include "job/job.hpp"
#include "json/json.hpp"
#include "outcome/outcome.hpp"
#include "recipes/recipe.hpp"

namespace infersweep::sweep {

/// Adds the keys "job" and "recipe".
void record_job(Json& provenance, const Job& job, const Outcome& outcome);

struct StoredJob {
  Job job;
  eval::Gsm8kOptions eval;

  /// This is its launch, with nothing left to decide. An imported result row has none.
  std::optional<recipes::Recipe> recipe;

  /// These variables held secrets. The recipe leaves them to be inherited.
  std::vector<std::string> secret_variables;
  bool has_secret_flag = false;
  bool has_overrides = false;  ///< They were in its config, which is not stored.
};

/// Throws for a point that this version cannot run.
StoredJob stored_job_of(const results::Sample& sample);

}  // namespace infersweep::sweep
