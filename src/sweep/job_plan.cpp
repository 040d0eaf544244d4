#include "sweep/job_plan.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/numbers.hpp"
#include "base/secrets.hpp"
#include "base/strings.hpp"
#include "base/version.hpp"
#include "matrix/load_block.hpp"
#include "recipes/planner.hpp"
#include "results/aggregate.hpp"

namespace infersweep::sweep {
namespace {

class Hash {
 public:
  template <class... Values>
  void add(const Values&... values) {
    ((value_ = random_bits(value_, stable_hash(fmt::format("{}", values)))), ...);
  }

  [[nodiscard]] std::uint64_t value() const { return value_; }

 private:
  std::uint64_t value_ = 0;
};

/// A key that is changed does not change a result.
void add_variable(Hash& hash, const std::string& name, const std::string& value) {
  hash.add(name, is_secret_name(name) ? "" : value);
}

/// With the commit of our own programs in place of their folder.
std::string portable(const plan::Text& text) {
  plan::Text general = text;
  for (plan::Text::Part& part : general.parts) {
    if (part.variable == "bin") {
      part.value = fmt::format("{} {}", version(), source_commit());
    } else if (part.variable == "model-path" && part.value.starts_with('/')) {
      part.value = "folder";
    }
  }
  return general.symbolic();
}

void add_launch(Hash& hash, const JobPlan& plan) {
  for (const plan::PlannedProcess& process : plan.launch.processes) {
    hash.add(process.name, process.image, plan.settings.describe_home_of(process.image),
             process.node, process.gpus.value_or(-1));
    for (const plan::Text& word : process.argv) {
      hash.add(portable(word));
    }
    for (const auto& [name, value] : process.environment) {
      add_variable(hash, name, portable(value));
    }
    for (const auto& [name, contents] : process.files) {
      hash.add(name, portable(contents));
    }
  }
  const matrix::Setup& setup = plan.job.setup;
  hash.add(plan.launch.devices, plan.service.process, setup.model, setup.revision, setup.runner,
           setup.weights());
}

/// Sizes, and the start of small files. Times would differ after each download.
void add_contents(Hash& hash, const fs::path& path) {
  for (const fs::path& file : is_folder(path) ? list_folder(path) : std::vector{path}) {
    std::error_code unreadable;
    const std::uint64_t size = fs::file_size(file, unreadable);
    if (!unreadable && !file.filename().string().starts_with('.')) {
      const bool is_telling = file == path || file.filename() == "config.json";
      hash.add(file.filename().string(), size, is_telling ? read_head(file, 64 * kibibyte) : "");
    }
  }
}

}  // namespace

bool JobPlan::model_may_be_elsewhere() const {
  return settings.slurm && settings.models.contains(job.setup.model) &&
         !is_folder(job.setup.model_path);
}

JobPlan plan_job(matrix::Job job, const recipes::RecipeBook& recipes, const runners::Site& site) {
  const recipes::Recipe& recipe = recipes.at(job.setup.framework);
  const matrix::LoadOptions load = matrix::load_options_of(job);
  matrix::check_together(load);
  if (!load.dataset_path.empty() && !is_file(load.dataset_path)) {
    fail("there is no file of prompts at {}", load.dataset_path);
  }
  runners::Settings settings = site.settings_for(job.setup.runner);
  if (matrix::Setup& setup = job.setup;
      setup.model_path == setup.model && settings.models.contains(setup.model)) {
    setup.model_path = settings.models.at(setup.model);
    setup.revision.clear();
  }
  plan::LaunchPlan launch =
      recipes::plan_launch(job, recipe,
                           {settings.program_folder, settings.device, settings.interface,
                            join(settings.rdma_devices, ",")});
  return {std::move(job), std::move(settings), std::move(launch), recipe.service};
}

std::uint64_t server_key_of(const JobPlan& plan) {
  const matrix::LoadOptions load = matrix::load_options_of(plan.job);
  if (load.dataset != "random") {
    return 0;  // The server would have seen a file's prompts before.
  }
  Hash hash;
  add_launch(hash, plan);
  hash.add(describe(plan.launch, [](const std::string&) { return ""; }), plan.job.setup.model_path,
           plan.service.health_path, plan.service.describe_path, load.tokenizer);
  return hash.value();
}

std::uint64_t curve_key_of(const matrix::Job& job) {
  matrix::Job any = job;
  any.concurrency = 1;
  return stable_hash(job.setup.config_key + results::identity_of(any));
}

std::string resume_hash_of(const JobPlan& plan, const eval::Gsm8kOptions& eval) {
  const matrix::Job& job = plan.job;
  Hash hash;
  add_launch(hash, plan);
  for (const auto& [name, value] : plan.settings.variables()) {
    add_variable(hash, name, value);
  }
  hash.add(plan.settings.cores.value_or(0), results::identity_of(job));
  for (const auto& [name, values] : job.setup.load) {
    if (name == "dataset-path") {
      add_contents(hash, values.front());
    } else if (!name.ends_with("timeout")) {
      add_variable(hash, name, join(values, "\n"));
    }
  }
  if (is_folder(job.setup.model_path)) {
    add_contents(hash, job.setup.model_path);
  }
  if (job.takes_eval()) {
    hash.add(eval.shots, eval.limit.value_or(0), eval.max_tokens.value_or(0));
  }
  return fmt::format("{:016x}", hash.value());
}

}  // namespace infersweep::sweep
