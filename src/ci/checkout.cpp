#include "ci/checkout.hpp"

#include <algorithm>
#include <set>

#include "base/files.hpp"
#include "base/git.hpp"
#include "base/numbers.hpp"
#include "base/strings.hpp"
#include "matrix/expand.hpp"
#include "matrix/row_json.hpp"
#include "matrix/yaml_reader.hpp"
#include "sweep/job_plan.hpp"

namespace infersweep::ci {
namespace {

matrix::InputFiles files_of(const Settings& settings) {
  const auto& named = settings.files.configs;
  return {named.empty() ? matrix::find_master_configs() : named, settings.files.runners};
}

std::string launch_of(const matrix::Job& job, const Checkout& checkout) {
  const matrix::Setup& setup = job.setup;
  std::string text =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n", setup.image, setup.model, setup.revision, setup.url,
                  job.kv_transfer, point_of(job).settings);
  for (const auto& [name, values] : setup.load) {
    text += fmt::format("{} {}\n", name, join(values, " "));
  }
  try {
    // Its row's other concurrencies, and a fingerprint of all that is here, are no change to it.
    matrix::Job alone = job;
    alone.row_concurrencies.clear();
    alone.recipe_fingerprint.clear();
    const sweep::JobPlan plan = sweep::plan_job(alone, checkout.recipes, checkout.site);
    text += describe(plan.launch, [](const std::string&) { return ""; });
    text += read_tail(plan.job.setup.script, matrix::max_yaml_bytes);
  } catch (const Error& error) {
    text += error.what();
  }
  return replace_all(text, checkout.root.native(), "");
}

/// A script measures all of a row's concurrencies that it is given.
void group_rows(std::vector<matrix::Job>& jobs) {
  std::map<std::uint64_t, std::vector<int>> rows;
  for (const matrix::Job& job : jobs) {
    rows[sweep::curve_key_of(job)].push_back(job.concurrency);
  }
  for (matrix::Job& job : jobs) {
    if (job.roles) {
      job.row_concurrencies = rows.at(sweep::curve_key_of(job));
    }
  }
}

}  // namespace

InFolder::InFolder(const fs::path& folder) : earlier_(fs::current_path()) {
  fs::current_path(folder);
}

InFolder::~InFolder() {
  std::error_code ignored;
  fs::current_path(earlier_, ignored);
}

Checkout Checkout::of_head(const Settings& settings) {
  matrix::Inputs inputs = matrix::load_inputs(files_of(settings));
  runners::Site site(settings.site, inputs.runners);
  return {fs::current_path(), std::move(inputs), recipes::RecipeBook(settings.recipe_folders),
          std::move(site)};
}

Checkout Checkout::of_base(const Settings& settings, const std::string& commit,
                           const fs::path& folder) {
  const fs::path head = fs::current_path();
  matrix::InputFiles files = files_of(settings);
  std::vector<fs::path> recipe_folders = settings.recipe_folders;
  fs::remove_all(folder);
  git::extract(head, commit, folder);

  const InFolder in_base(folder);
  std::erase_if(files.configs, std::not_fn(is_file));
  std::erase_if(recipe_folders, std::not_fn(is_folder));
  files.runners = is_file(files.runners) ? files.runners : "";
  matrix::Inputs inputs = files.configs.empty() ? matrix::Inputs() : matrix::load_inputs(files);
  for (matrix::Config& config : inputs.configs) {
    // Weights are seldom in git.
    std::string& model = config.setup.model_path;
    for (const fs::path& start : {head, (head / config.file).parent_path()}) {
      model =
          !model.starts_with('/') && fs::exists(start / model) ? (start / model).string() : model;
    }
  }
  runners::Site site(settings.site.empty() ? "" : head / settings.site, inputs.runners);
  return {fs::current_path(), std::move(inputs), recipes::RecipeBook(recipe_folders),
          std::move(site)};
}

std::vector<matrix::Job> Checkout::jobs_of(const std::vector<matrix::Row>& rows,
                                           std::vector<std::string>& skipped) const {
  std::vector<matrix::Job> jobs;
  for (const matrix::Row& row : rows) {
    matrix::Matrix of_row = matrix::to_jobs({row});
    std::ranges::move(of_row.skipped, std::back_inserter(skipped));
    for (matrix::Job& job : of_row.jobs) {
      job.recipe_fingerprint = matrix::fingerprint_of(row);
      sweep::adopt_tunings(job, recipes, site);
      jobs.push_back(std::move(job));
    }
  }
  return jobs;
}

std::vector<matrix::Job> Checkout::jobs_at(const std::vector<Point>& points) const {
  std::set<std::string> keys;
  for (const Point& point : points) {
    keys.insert(point.config_key);
  }
  std::vector<matrix::Row> rows = matrix::select_rows(inputs.configs, inputs.runners, {});
  std::erase_if(rows,
                [&](const auto& row) { return !keys.contains(row.config->setup.config_key); });
  std::vector<std::string> skipped;
  std::map<std::string, std::vector<matrix::Job>> candidates;
  for (matrix::Job& job : jobs_of(rows, skipped)) {
    candidates[point_of(job).place()].push_back(std::move(job));
  }
  std::vector<matrix::Job> jobs;
  for (const Point& point : points) {
    std::vector<matrix::Job>& twins = candidates[point.place()];
    auto found = std::ranges::find(twins, point.settings,
                                   [](const matrix::Job& job) { return point_of(job).settings; });
    // The settings may be just what has changed.
    found = found == twins.end() && twins.size() == 1 ? twins.begin() : found;
    if (found != twins.end()) {
      jobs.push_back(std::move(*found));
      twins.erase(found);
    }
  }
  group_rows(jobs);
  return jobs;
}

std::map<std::string, std::pair<std::string, std::string>> Checkout::launches() const {
  const InFolder in_root(root);
  std::map<std::string, std::pair<std::string, std::string>> launches;
  std::vector<std::string> skipped;
  for (const matrix::Job& job :
       jobs_of(matrix::select_rows(inputs.configs, inputs.runners, {}), skipped)) {
    auto& [config_key, text] = launches[point_of(job).place()];
    config_key = job.setup.config_key;
    text += std::to_string(stable_hash(launch_of(job, *this)));
  }
  return launches;
}

}  // namespace infersweep::ci
