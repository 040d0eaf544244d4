#include "ci/checkout.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "git/git.hpp"
#include "job/replay_options.hpp"
#include "matrix/expand.hpp"
#include "matrix/row_json.hpp"
#include "planning/file_digest.hpp"
#include "planning/job_hashes.hpp"
#include "planning/row_jobs.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "yaml/yaml_reader.hpp"

namespace infersweep::ci {
namespace {

matrix::InputFiles files_of(const Settings& settings) {
  const auto& named = settings.files.configs;
  return {named.empty() ? matrix::find_master_configs() : named, settings.files.runners};
}

std::string launch_of(const Job& job, const Checkout& checkout) {
  const Setup& setup = job.setup;
  std::string text =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}\n", setup.image, setup.model, setup.revision, setup.url,
                  job.kv_transfer, job_key_of(job).settings);
  text += read_tail(fs::path(setup.model_path) / "config.json", max_yaml_bytes);
  for (const auto& [name, values] : setup.load) {
    text += fmt::format("{} {}\n", name, join(values, " "));
  }
  try {
    // Its row's other concurrencies, and a fingerprint of all that is here, are no change to it.
    Job alone = job;
    alone.row_concurrencies.reset();
    alone.recipe_fingerprint.clear();
    const sweep::JobPlan plan = sweep::plan_job(alone, checkout.recipes, checkout.site);
    text += describe(plan.launch, [](const std::string&) { return ""; });
    text += plan.launch.origin.contents + read_tail(plan.job.setup.script, max_yaml_bytes);
  } catch (const Error& error) {
    text += error.what();
  }
  for (const fs::path& folder : {program_folder(), checkout.root, checkout.head_root}) {
    text = replace_all(text, folder.native(), "");
  }
  return fmt::format("{:016x}", stable_hash(text));
}

/// A script measures all of a row's concurrencies that it is given.
void group_rows(std::vector<Job>& jobs) {
  std::map<std::uint64_t, std::shared_ptr<std::vector<int>>> rows;
  for (Job& job : jobs) {
    if (job.roles) {
      auto& row = rows[sweep::curve_key_of(job)];
      row = row ? row : std::make_shared<std::vector<int>>();
      row->push_back(job.concurrency);
      job.row_concurrencies = row;
    }
  }
}

/// These options belong to a launch, since they say how its server is addressed.
bool addresses_server(const std::string& option) {
  return is_among(option, {"served-model-name", "tokenizer", "header"});
}

/// Returns a hash of the options that shape the job's load, and of its prompts.
std::string load_of(const Job& job) {
  std::string text;
  for (const auto& [name, values] : job.setup.load) {
    if (name == "dataset-path") {
      text += sweep::digest_of_dataset(values.front());
    } else if (!addresses_server(name)) {
      text += fmt::format("{} {}\n", name, join(values, " "));
    }
  }
  return fmt::format("{:016x}", stable_hash(text));
}

/// The working folder must be the head's.
void take_workload(Job& job, const Job& of_head) {
  job.scenario = of_head.scenario;
  if (job.topology.spec_decoding != "none" && of_head.topology.spec_decoding != "none") {
    job.acceptance = of_head.acceptance;
  }
  job.setup.synthetic = of_head.setup.synthetic;
  job.setup.mock = of_head.setup.mock;
  job.setup.allow_long_context = job.setup.allow_long_context || of_head.setup.allow_long_context;
  LoadSettings& load = job.setup.load;
  std::erase_if(load, [](const auto& option) { return !addresses_server(option.first); });
  for (const auto& [name, values] : of_head.setup.load) {
    if (!addresses_server(name)) {
      const bool is_path = name == "dataset-path" && !names_hub_dataset(values.front());
      load[name] = is_path ? OptionValues{fs::absolute(values.front())} : values;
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
  return {fs::current_path(), fs::current_path(), std::move(inputs),
          recipes::RecipeBook(settings.recipe_folders), std::move(site)};
}

Checkout Checkout::of_base(const Settings& settings, const std::string& commit,
                           const fs::path& folder) {
  const fs::path head = fs::current_path();
  matrix::InputFiles files = files_of(settings);
  fs::remove_all(folder);
  git::extract(head, commit, folder);

  const InFolder in_base(folder);
  const Settings own = is_file(settings.file) ? read_settings(settings.file) : settings;
  std::vector<fs::path> recipe_folders = own.recipe_folders;
  files = own.files.configs.empty() ? files : own.files;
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
  return {fs::current_path(), head, std::move(inputs), recipes::RecipeBook(recipe_folders),
          std::move(site)};
}

std::vector<Job> Checkout::jobs_of(const std::vector<matrix::Row>& rows,
                                   std::vector<std::string>& skipped) const {
  std::vector<Job> jobs;
  for (const matrix::Row& row : rows) {
    matrix::Matrix of_row = sweep::jobs_of_rows({row}, recipes, site);
    std::ranges::move(of_row.skipped, std::back_inserter(skipped));
    for (Job& job : of_row.jobs) {
      job.recipe_fingerprint = matrix::fingerprint_of(row);
      sweep::adopt_tunings(job, recipes, site);
      jobs.push_back(std::move(job));
    }
  }
  return jobs;
}

std::vector<Job> Checkout::jobs_at(const std::vector<JobKey>& job_keys) const {
  const auto keys = to_set(job_keys, &JobKey::config_key);
  std::vector<matrix::Row> rows = matrix::select_rows(inputs.configs, inputs.runners, {});
  std::erase_if(rows,
                [&](const auto& row) { return !keys.contains(row.config->setup.config_key); });
  std::vector<std::string> skipped;
  std::map<std::string, Job> candidates;
  for (const Job& job : jobs_of(rows, skipped)) {
    candidates.try_emplace(job_key_of(job).id(), job);
  }
  std::vector<Job> jobs;
  for (const JobKey& job_key : job_keys) {
    if (!candidates.contains(job_key.id())) {
      fail("{} has changed since the plan was made", job_key.config_key);
    }
    jobs.push_back(candidates.at(job_key.id()));
  }
  group_rows(jobs);
  return jobs;
}

std::vector<Job> Checkout::partners_of(const std::vector<PointPair>& points,
                                       const Checkout& head) const {
  std::vector<Job> jobs = jobs_at(to_vector(points, &PointPair::base_source));
  const std::vector<Job> of_head = head.jobs_at(to_vector(points, &PointPair::head));
  for (std::size_t index = 0; index < jobs.size(); ++index) {
    take_workload(jobs[index], of_head[index]);
    jobs[index].concurrency = points[index].base.point.concurrency;
  }
  group_rows(jobs);
  return jobs;
}

std::vector<Launch> Checkout::launches() const {
  const InFolder in_root(root);
  std::vector<std::string> skipped;
  const std::vector<Job> jobs =
      jobs_of(matrix::select_rows(inputs.configs, inputs.runners, {}), skipped);
  return to_vector(jobs, [&](const Job& job) {
    return Launch{job_key_of(job), launch_of(job, *this), load_of(job)};
  });
}

}  // namespace infersweep::ci
