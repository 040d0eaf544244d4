#include "planning/job_plan.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "job/job_load.hpp"
#include "job/rehearsal.hpp"
#include "json/json_files.hpp"
#include "planning/imported_plan.hpp"
#include "planning/job_hashes.hpp"
#include "planning/site_launcher.hpp"
#include "planning/srt_labels.hpp"
#include "planning/srt_plan.hpp"
#include "platform/files.hpp"
#include "platform/machine.hpp"
#include "text/hub_client.hpp"

namespace infersweep::sweep {
namespace {

constexpr const char* mock_recipe = "dynamo-mock";

/// A stored launch is planned already, and a user's recipe may have its own use for the setting.
bool names_srt_recipe(const Job& job, const recipes::RecipeBook& recipes) {
  if (!job.settings.contains(srt::recipe_setting) || !recipes.has(job.setup.framework)) {
    return false;
  }
  const recipes::Recipe& recipe = recipes.at(job.setup.framework);
  return !recipe.is_finished && !recipe.passes_settings &&
         !recipe.settings.contains(srt::recipe_setting);
}

std::string script_for(const Job& job, const recipes::RecipeBook& recipes,
                       const runners::Settings& of_label) {
  const Setup& setup = job.setup;
  // A site that has a launcher has its set-up for Dynamo and srt-slurm in there.
  const bool needs_one = !recipes.has(setup.framework) || setup.framework == script_recipe ||
                         (setup.framework.starts_with("dynamo-") && !setup.mock &&
                          !recipes.at(setup.framework).is_finished) ||
                         (names_srt_recipe(job, recipes) && !setup.mock);
  const bool gets_one =
      needs_one || (of_label.script_takes == "all" && suits_launcher(job, recipes));
  return setup.script.empty() && gets_one ? of_label.script : setup.script;
}

/// Returns the recipe that plans a job which names none of srt-slurm's.
std::string recipe_name_of(const Job& job, const recipes::RecipeBook& recipes) {
  const Setup& setup = job.setup;
  if (!setup.script.empty()) {
    return script_recipe;
  }
  return setup.mock && !recipes.at(setup.framework).is_finished ? mock_recipe : setup.framework;
}

void check_mock(const Job& job) {
  const Setup& setup = job.setup;
  if (setup.mock && setup.url.empty() &&
      (!setup.script.empty() || !setup.framework.starts_with("dynamo-"))) {
    fail(
        "'weights: mock' launches Dynamo's mock workers, so it needs a dynamo framework and no "
        "'script'");
  }
}

/// The framework's own recipe knows what its metrics are called.
recipes::Planned plan_for_url(const Setup& setup, const recipes::RecipeBook& recipes) {
  const recipes::Service& general = recipes.at(url_recipe).service;
  recipes::Service service =
      recipes.has(setup.framework) ? recipes.at(setup.framework).service : general;
  // Another engine's label may stand for any gateway in front of it.
  if (setup.framework != builtin_framework) {
    service.health_path = general.health_path;
  }
  service.needs_model_config = false;
  service.url = setup.url;
  return {.service = service};
}

/// A launcher makes its own load, so options of ours would only put a false label on its results.
void refuse_load_for_script(Job job) {
  job.settings.clear();  // The settings and a replay's duration do reach the script.
  if (job.scenario.is_agentic()) {
    job.setup.load.erase("duration");
  }
  if (const Workload workload = workload_of(job); !workload.traits.empty()) {
    fail("a script makes its own load, and cannot be given {}", workload.label());
  }
}

/// The site's variables go before ours, as they do in the launch.
std::string hub_cache_for(const runners::Settings& settings) {
  if (const auto cache = settings.environment.find("HF_HUB_CACHE");
      cache != settings.environment.end()) {
    return cache->second;
  }
  const auto home = settings.environment.find("HF_HOME");
  return home != settings.environment.end() && !environment_variable("HF_HUB_CACHE")
             ? home->second + "/hub"
             : fs::absolute(text::HubSettings::from_environment().cache).string();
}

/// The miniature's files are among the launch's own, so that folder is the model.
void serve_miniature(plan::PlannedProcess& server, const Miniature& miniature) {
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

JobPlan plan_rehearsal(Job job, const Miniature& miniature, const recipes::RecipeBook& recipes,
                       runners::Settings settings) {
  if (!miniature.mistake.empty()) {
    throw Error(miniature.mistake);
  }
  recipes::Planned planned =
      recipes::plan_launch(as_run(job), recipes.at(builtin_framework),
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
  const bool has_site_folder =
      settings.models.contains(job.setup.model) ||
      (!launch.origin.name.empty() && job.setup.model_path != job.setup.model);
  const bool is_on_nodes =
      settings.is_on_cluster() && has_site_folder && !is_folder(job.setup.model_path);
  return is_on_nodes || job.setup.miniature || !service.needs_model_config;
}

runners::Settings settings_for(const Job& job, const recipes::RecipeBook& recipes,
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
          .node_name = site.node_for(job.setup.runner, script)};
}

const srt::Recipe* srt_recipe_of(const Job& job, const recipes::RecipeBook& recipes,
                                 const runners::Site& site) {
  const bool is_launched_by_it = names_srt_recipe(job, recipes) && !job.setup.miniature &&
                                 settings_for(job, recipes, site).entry != elsewhere_entry;
  return is_launched_by_it ? &recipes.srt_recipes().recipe_of(job) : nullptr;
}

void adopt_tunings(Job& job, const recipes::RecipeBook& recipes, const runners::Site& site) {
  try {
    const srt::Recipe* source = srt_recipe_of(job, recipes, site);
    if (source != nullptr) {
      take_labels_from(*source, job);
    }
    const JobPlan plan = plan_job(job, recipes, site);
    job.setup.load.insert(plan.load.begin(), plan.load.end());
    job.setup.extrapolated = plan.job.setup.extrapolated;
    job.setup.synthetic = plan.job.setup.synthetic;
    job.acceptance = plan.job.acceptance;
    job.topology.kv_offload = plan.job.topology.kv_offload;
    if (source == nullptr && plan.tunings.empty() && !plan.launch.is_elsewhere) {
      Job plain = job;
      plain.setup.overrides.clear();
      job.setup.untuned = job.setup.overrides.empty() ||
                          launch_hash_of(plan_job(plain, recipes, site)) == launch_hash_of(plan);
    }
  } catch (const Error&) {
    return;
  }
}

JobPlan plan_job(Job job, const recipes::RecipeBook& recipes, const runners::Site& site) {
  Setup& setup = job.setup;
  runners::Settings settings = settings_for(job, recipes, site);
  if (const std::optional<Miniature> miniature = setup.miniature) {
    return plan_rehearsal(std::move(job), *miniature, recipes, std::move(settings));
  }
  const bool is_elsewhere = settings.entry == elsewhere_entry;
  setup.script = is_elsewhere ? settings.script : "";
  if (!setup.script.empty() && !is_file(setup.script)) {
    fail("there is no script {}", setup.script);
  }
  check_mock(job);
  const LoadOptions load = load_options_of(job);
  check_together(load);
  if (!setup.script.empty()) {
    refuse_load_for_script(job);
  }
  if (load.has_file_prompts()) {
    if (!is_file(load.dataset_path)) {
      fail("there is no file of prompts at {}", load.dataset_path);
    }
    check_file_size(load.dataset_path, JsonRecords::max_bytes);
  }
  if (setup.model_path == setup.model && settings.models.contains(setup.model)) {
    setup.model_path = settings.models.at(setup.model);
    setup.revision.clear();
  }
  const recipes::Surroundings surroundings{
      recipes.engine_folder.empty() ? settings.program_folder : recipes.engine_folder,
      settings.device,
      settings.interface,
      join(settings.rdma_devices, ","),
      settings.gpus_per_node,
      settings.node_name,
      fs::current_path(),
      is_elsewhere ? hub_cache_for(settings) : "",
      settings.srt.configs};
  recipes::Planned planned;
  if (!setup.url.empty()) {
    planned = plan_for_url(setup, recipes);
  } else if (const srt::Recipe* source = srt_recipe_of(job, recipes, site)) {
    take_labels_from(*source, job);
    planned = plan_from_srt_recipe(job, recipes, settings, surroundings);
  } else if (const recipes::Tuning* imported = imported_tuning_of(job, recipes)) {
    planned = plan_from_imported_tuning(job, *imported, surroundings);
  } else {
    const std::string name = recipe_name_of(job, recipes);
    planned = recipes::plan_launch(job, recipes.at(name), surroundings);
    planned.recipe = name;
  }
  planned.launch.is_elsewhere = is_elsewhere;
  return {std::move(planned), std::move(job), std::move(settings)};
}

}  // namespace infersweep::sweep
