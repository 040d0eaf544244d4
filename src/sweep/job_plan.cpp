#include "sweep/job_plan.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/machine.hpp"
#include "base/numbers.hpp"
#include "base/secrets.hpp"
#include "base/strings.hpp"
#include "base/version.hpp"
#include "matrix/load_block.hpp"
#include "matrix/rehearsal.hpp"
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
    for (const std::vector<plan::Text>& command : process.setup) {
      hash.add(command.size());
      for (const plan::Text& word : command) {
        hash.add(portable(word));
      }
    }
  }
  const matrix::Setup& setup = plan.job.setup;
  hash.add(plan.launch.devices, plan.service.process, setup.model, setup.revision, setup.runner,
           setup.weights(), setup.url, setup.script);
}

std::uint64_t launch_hash_of(const JobPlan& plan) {
  Hash hash;
  add_launch(hash, plan);
  return hash.value();
}

/// Sizes, and each file's start and end. Times would differ after each download.
void add_contents(Hash& hash, const fs::path& path) {
  constexpr std::size_t sampled_bytes = 16 * kibibyte;
  for (const fs::path& file : is_folder(path) ? list_folder(path) : std::vector{path}) {
    std::error_code unreadable;
    const std::uint64_t size = fs::file_size(file, unreadable);
    if (!unreadable && !file.filename().string().starts_with('.')) {
      hash.add(file.filename().string(), size,
               read_head(file, sampled_bytes).substr(0, sampled_bytes),
               read_tail(file, sampled_bytes));
    }
  }
}

/// Of the site's, all that can change a result. A partition or an account is taken not to.
void add_settings(Hash& hash, const JobPlan& plan) {
  const runners::Settings& settings = plan.settings;
  for (const auto& [name, value] : settings.variables()) {
    add_variable(hash, name, value);
  }
  hash.add(settings.cores.value_or(0), settings.exclusive);
  if (settings.slurm) {
    hash.add(settings.slurm->memory, settings.slurm->gres);
  }
  for (const plan::PlannedProcess& process : plan.launch.processes) {
    const std::string image = settings.container_image_for(process.image);
    if (!image.empty()) {
      hash.add(join(settings.container->options, "\n"));
    }
    if (image.starts_with('/')) {
      add_contents(hash, image);
    }
  }
}

std::string script_for(const matrix::Job& job, const recipes::RecipeBook& recipes,
                       const runners::Settings& of_label) {
  const matrix::Setup& setup = job.setup;
  const bool needs_one = !recipes.has(setup.framework) || setup.framework == script_recipe;
  return setup.script.empty() && needs_one ? of_label.script : setup.script;
}

/// The framework's own recipe knows what its metrics are called.
recipes::Planned plan_for_url(const matrix::Setup& setup, const recipes::RecipeBook& recipes) {
  const recipes::Service& general = recipes.at(url_recipe).service;
  recipes::Service service =
      recipes.has(setup.framework) ? recipes.at(setup.framework).service : general;
  service.health_path = general.health_path;
  service.needs_model_config = false;
  service.url = setup.url;
  return {.service = service};
}

/// The miniature's files are among the launch's own, so that folder is the model.
void serve_miniature(plan::PlannedProcess& server, const matrix::Miniature& miniature) {
  for (plan::Text& word : server.argv) {
    if (std::ranges::count(word.parts, "model-path", &plan::Text::Part::variable) > 0) {
      word.parts = {{.kind = plan::Text::Part::Kind::folder}};
    }
  }
  const auto add_flag = [&](const char* flag, const std::string& value) {
    server.argv.insert(server.argv.end(), {plan::Text::of(flag), plan::Text::of(value)});
  };
  add_flag("--threads", "1");  // Its products are too small to share out.
  if (!miniature.fp4_format.empty()) {
    add_flag("--fp4-format", miniature.fp4_format);
  }
}

JobPlan plan_rehearsal(matrix::Job job, const matrix::Miniature& miniature,
                       const recipes::RecipeBook& recipes, runners::Settings settings) {
  if (!miniature.mistake.empty()) {
    throw Error(miniature.mistake);
  }
  recipes::Planned planned =
      recipes::plan_launch(matrix::as_run(job), recipes.at(matrix::builtin_framework),
                           {.program_folder = settings.program_folder, .device = settings.device});
  for (plan::PlannedProcess& process : planned.launch.processes) {
    if (std::ranges::count(planned.service.workers, process.name) > 0) {
      serve_miniature(process, miniature);
    }
  }
  for (const auto& [name, contents] : miniature.files) {
    planned.launch.processes.front().files[name] = plan::Text::of(contents);
  }
  job.setup.revision.clear();  // No revision of the model is read.
  return {std::move(planned), std::move(job), std::move(settings)};
}

}  // namespace

bool JobPlan::model_may_be_elsewhere() const {
  const bool is_on_nodes = settings.slurm && settings.models.contains(job.setup.model) &&
                           !is_folder(job.setup.model_path);
  return is_on_nodes || job.setup.miniature || !service.needs_model_config;
}

runners::Settings settings_for(const matrix::Job& job, const recipes::RecipeBook& recipes,
                               const runners::Site& site) {
  if (job.setup.miniature) {
    return {.entry = rehearsal_entry, .device = "cpu", .program_folder = program_folder()};
  }
  runners::Settings settings = site.settings_for(job.setup.runner);
  const std::string script = script_for(job, recipes, settings);
  if (job.setup.url.empty() && script.empty()) {
    return settings;
  }
  return {.entry = elsewhere_entry,
          .device = "cpu",
          .program_folder = program_folder(),
          .environment = settings.environment,
          .models = settings.models,
          .script = job.setup.url.empty() ? script : "",
          .node_name = settings.node_name};
}

void adopt_tunings(matrix::Job& job, const recipes::RecipeBook& recipes,
                   const runners::Site& site) {
  try {
    const JobPlan plan = plan_job(job, recipes, site);
    job.setup.load.insert(plan.load.begin(), plan.load.end());
    if (plan.tunings.empty() && !plan.launch.is_elsewhere) {
      matrix::Job plain = job;
      plain.setup.overrides.clear();
      job.setup.untuned = job.setup.overrides.empty() ||
                          launch_hash_of(plan_job(plain, recipes, site)) == launch_hash_of(plan);
    }
  } catch (const Error&) {
    return;
  }
}

JobPlan plan_job(matrix::Job job, const recipes::RecipeBook& recipes, const runners::Site& site) {
  matrix::Setup& setup = job.setup;
  runners::Settings settings = settings_for(job, recipes, site);
  if (const std::optional<matrix::Miniature> miniature = setup.miniature) {
    return plan_rehearsal(std::move(job), *miniature, recipes, std::move(settings));
  }
  const bool is_elsewhere = settings.entry == elsewhere_entry;
  setup.script = is_elsewhere ? settings.script : "";
  if (!setup.script.empty() && !is_file(setup.script)) {
    fail("there is no script {}", setup.script);
  }
  const matrix::LoadOptions load = matrix::load_options_of(job);
  matrix::check_together(load);
  if (!load.dataset_path.empty() && !is_file(load.dataset_path)) {
    fail("there is no file of prompts at {}", load.dataset_path);
  }
  if (setup.model_path == setup.model && settings.models.contains(setup.model)) {
    setup.model_path = settings.models.at(setup.model);
    setup.revision.clear();
  }
  recipes::Planned planned =
      setup.url.empty()
          ? recipes::plan_launch(
                job, recipes.at(is_elsewhere ? script_recipe : setup.framework),
                {recipes.engine_folder.empty() ? settings.program_folder : recipes.engine_folder,
                 settings.device, settings.interface, join(settings.rdma_devices, ","),
                 settings.gpus_per_node, settings.node_name, fs::current_path()})
          : plan_for_url(setup, recipes);
  planned.launch.is_elsewhere = is_elsewhere;
  return {std::move(planned), std::move(job), std::move(settings)};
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
  Hash hash;
  hash.add(job.setup.config_key, results::identity_of(any));
  for (const auto& [name, value] : job.settings) {
    hash.add(name, value);
  }
  return hash.value();
}

std::string resume_hash_of(const JobPlan& plan, const eval::Gsm8kOptions& eval) {
  const matrix::Job& job = plan.job;
  Hash hash;
  add_launch(hash, plan);
  add_settings(hash, plan);
  hash.add(results::identity_of(job));
  for (const auto& [name, values] : job.setup.load) {
    if (name == "dataset-path") {
      add_contents(hash, values.front());
    } else if (!name.ends_with("timeout")) {
      add_variable(hash, name, join(values, "\n"));
    }
  }
  for (const std::string& path : {job.setup.model_path, job.setup.script}) {
    if (path.starts_with('/')) {
      add_contents(hash, path);
    }
  }
  if (job.takes_eval()) {
    hash.add(eval.shots, eval.limit.value_or(0), eval.max_tokens.value_or(0),
             eval.data.filename().string(), eval.threshold.value_or(-1));
  }
  return fmt::format("{:016x}", hash.value());
}

}  // namespace infersweep::sweep
