#include "planning/row_jobs.hpp"

#include <algorithm>

#include "planning/job_plan.hpp"
#include "planning/srt_labels.hpp"

namespace infersweep::sweep {
namespace {

std::vector<Job> as_recipe_says(std::vector<Job> jobs, const recipes::RecipeBook& recipes,
                                const runners::Site& site, bool keeps_concurrencies) {
  try {
    const srt::Recipe* recipe = srt_recipe_of(jobs.front(), recipes, site);
    if (recipe == nullptr) {
      return jobs;
    }
    for (Job& job : jobs) {
      take_labels_from(*recipe, job);
    }
    return keeps_concurrencies || jobs.front().scenario.is_agentic()
               ? jobs
               : at_concurrencies_of(*recipe, jobs);
  } catch (const Error&) {
    return jobs;  // Planning them meets the same error, and reports it.
  }
}

}  // namespace

matrix::Matrix jobs_of_rows(const std::vector<matrix::Row>& rows,
                            const recipes::RecipeBook& recipes, const runners::Site& site,
                            const matrix::Filters& filters) {
  matrix::Matrix matrix = matrix::to_jobs(rows);
  if (std::ranges::none_of(
          matrix.jobs, [](const Job& job) { return job.settings.contains(srt::recipe_setting); })) {
    return matrix;
  }
  std::vector<Job> all = std::exchange(matrix.jobs, {});
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::find_if(first, all.end(), [&](const Job& job) {
      return job.row != first->row || job.setup.variant != first->setup.variant;
    });
    std::ranges::move(as_recipe_says({std::make_move_iterator(first), std::make_move_iterator(end)},
                                     recipes, site, filters.picks_concurrencies()),
                      std::back_inserter(matrix.jobs));
    first = end;
  }
  return matrix;
}

}  // namespace infersweep::sweep
