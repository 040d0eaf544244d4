#include "planning/row_jobs.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "planning/job_plan.hpp"
#include "planning/srt_labels.hpp"

namespace infersweep::sweep {
namespace {

bool names_recipe(const Job& job) {
  return job.settings.contains(srt::recipe_setting);
}

/// Several rows of an entry may share out the concurrencies of one recipe, and none is to be
/// measured twice.
class TakenPoints {
 public:
  /// Returns whether no earlier job has its recipe and concurrency.
  bool take(const Job& job) {
    return points_
        .emplace(job.setup.config_key, job.setup.variant, job.setup.runner, job.settings,
                 job.concurrency)
        .second;
  }

 private:
  std::set<
      std::tuple<std::string, std::string, std::string, std::map<std::string, std::string>, int>>
      points_;
};

/// The jobs are those of one row and variant.
void follow_recipe(std::vector<Job>& jobs, const srt::Recipe& recipe, const matrix::Row& row,
                   const matrix::Filters& filters, TakenPoints& taken) {
  for (Job& job : jobs) {
    take_labels_from(recipe, job);
  }
  // A pull request's sweep may have only some of a curve's points, so the whole curve is compared.
  const bool disagrees =
      !recipe.concurrencies.empty() && !jobs.front().scenario.is_agentic() &&
      !std::ranges::is_permutation(row.curve->concurrencies(), recipe.concurrencies);
  if (disagrees) {
    jobs = at_concurrencies_of(recipe, jobs, filters);
    std::erase_if(jobs, [&](const Job& job) { return !taken.take(job); });
  }
}

}  // namespace

matrix::Matrix jobs_of_rows(const std::vector<matrix::Row>& rows,
                            const recipes::RecipeBook& recipes, const runners::Site& site,
                            const matrix::Filters& filters) {
  matrix::Matrix matrix = matrix::to_jobs(rows);
  if (std::ranges::none_of(matrix.jobs, names_recipe)) {
    return matrix;
  }
  TakenPoints taken;
  std::vector<Job> all = std::exchange(matrix.jobs, {});
  for (auto first = all.begin(); first != all.end();) {
    const auto end = std::find_if(first, all.end(), [&](const Job& job) {
      return job.row != first->row || job.setup.variant != first->setup.variant;
    });
    std::vector<Job> jobs(first, end);
    try {
      if (const srt::Recipe* recipe = srt_recipe_of(*first, recipes, site)) {
        follow_recipe(jobs, *recipe, rows.at(first->row), filters, taken);
      }
    } catch (const Error&) {
      jobs.assign(first, end);  // Planning them meets the same error, and reports it.
    }
    std::ranges::move(jobs, std::back_inserter(matrix.jobs));
    first = end;
  }
  return matrix;
}

}  // namespace infersweep::sweep
