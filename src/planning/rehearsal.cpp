#include "planning/rehearsal.hpp"

#include <algorithm>
#include <set>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "fit/catalogue.hpp"
#include "fit/miniature.hpp"
#include "job/rehearsal.hpp"
#include "planning/job_plan.hpp"
#include "platform/files.hpp"
#include "runners/launch/plan_check.hpp"
#include "terminal/diagnostics.hpp"
#include "text/model_source.hpp"

namespace infersweep::sweep {
namespace {

/// The model's folder, or its snapshot in the hub's cache, if that has a config.json.
std::optional<fs::path> own_folder_of(const Setup& setup) {
  text::HubSettings hub = text::HubSettings::from_environment();
  hub.offline = true;
  try {
    text::ModelSource source(setup.model_path, setup.revision, hub, [](std::string_view) {});
    return source.find("config.json") ? std::optional(source.folder()) : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;  // It is on the cluster, or was never downloaded.
  }
}

fit::OriginalModel find_original(const Setup& setup, const fit::Catalogue& catalogue) {
  if (const auto folder = own_folder_of(setup)) {
    return {short_name_of(setup.model), *folder, true};
  }
  if (const auto folder = catalogue.folder_of(setup)) {
    return {folder->filename(), *folder};
  }
  fail(
      "the shape of '{}' is not known: configs/models lacks it, and no folder or cache here has "
      "its config.json",
      printable(setup.model));
}

/// A flag that was pasted into an entry's overrides goes before the recipe's variable.
bool has_fp8_cache(const JobPlan& plan) {
  for (const plan::PlannedProcess& process : plan.launch.processes) {
    for (std::size_t index = 0; index + 1 < process.argv.size(); ++index) {
      if (replace_all(process.argv[index].symbolic(), "_", "-") == "--kv-cache-dtype") {
        return process.argv[index + 1].symbolic().starts_with("fp8");
      }
    }
  }
  return plan.kv_cache_dtype == "fp8" || plan.job.setup.kv_cache_dtype == "fp8";
}

Miniature miniature_for(const Job& job, const recipes::RecipeBook& recipes,
                        const runners::Site& site, const fit::Catalogue& catalogue) {
  JobPlan real;
  try {
    real = plan_job(job, recipes, site);
    runners::check_plan(real.launch, real.settings);
  } catch (const Error& error) {
    return {.mistake = error.what()};
  }
  const Setup& setup = real.job.setup;
  Miniature miniature = fit::miniature_of(find_original(setup, catalogue), setup);
  miniature.kv_cache_dtype = has_fp8_cache(real) ? "fp8" : "";
  return miniature;
}

std::string describe(const Miniature& miniature) {
  return fmt::format("a miniature of {} in {}{}", miniature.shape,
                     miniature.fp4_format.empty() ? miniature.precision : miniature.fp4_format,
                     miniature.kv_cache_dtype.empty() ? "" : ", with an fp8 KV cache");
}

void add_untried(const Job& job, std::map<std::string, std::set<std::string>>& untried) {
  const Setup& setup = job.setup;
  const auto add_if = [&](bool applies, const char* kind, const std::string& what) {
    if (applies) {
      untried[kind].insert(what);
    }
  };
  untried["weights"].insert(setup.model);
  add_if(setup.framework != builtin_framework, "engine", setup.framework);
  add_if(!setup.overrides.empty(), "engine", "the flags of overrides and variants");
  add_if(!setup.url.empty(), "engine", "the server at the entry's url");
  add_if(!setup.script.empty(), "engine", setup.script);
  add_if(!setup.image.empty(), "image", setup.image);
  add_if(setup.runner != "cpu", "hardware", setup.runner);
  add_if(job.gpus() > 1, "topology", "more than one rank in a worker");
  add_if(job.roles.has_value(), "topology", "several nodes");
  add_if(job.disaggregated, "topology", "its numbers of workers, and its KV transfer");
  add_if(job.topology.router.has_value(), "topology", "the router");
  add_if(job.topology.spec_decoding != "none", "speculation", job.topology.spec_decoding);
  add_if(job.run_eval, "accuracy", "GSM8K");
  untried["load"].insert(job.scenario.is_agentic()
                             ? "its traces, lanes and duration"
                             : "its lengths, concurrency and number of prompts");
  const LoadSettings kept = as_run(job).setup.load;
  for (const auto& [name, values] : setup.load) {
    add_if(!kept.contains(name), "load", name);
  }
}

}  // namespace

void turn_into_rehearsals(matrix::Matrix& matrix, const recipes::RecipeBook& recipes,
                          const runners::Site& site) {
  std::vector<Job>& jobs = matrix.jobs;
  const fit::Catalogue catalogue;
  std::set<std::string> said;
  const auto say_once = [&](const char* lead, const Job& job, const std::string& text) {
    const std::string line = fmt::format("{}: {}: {}", lead, job.setup.config_key, text);
    if (said.insert(line).second) {
      print_diagnostic("{}\n", printable(line, 1000));
    }
  };
  for (Job& job : jobs) {
    try {
      const Miniature miniature = miniature_for(job, recipes, site, catalogue);
      if (miniature.mistake.empty()) {
        say_once("rehearsal", job, describe(miniature));
      }
      job.setup.miniature = miniature;
    } catch (const Error& error) {
      matrix.unsupported.push_back({job, fmt::format("it cannot be rehearsed: {}", error.what())});
      say_once("skipped", job, matrix.unsupported.back().reason);
    }
  }
  std::erase_if(jobs, [](const Job& job) { return !job.setup.miniature; });
  std::ranges::stable_sort(matrix.unsupported, {}, [](const auto& other) { return other.job.row; });
  if (jobs.empty()) {
    fail("no selected row can be rehearsed");
  }
}

std::string describe_untried(const std::vector<Job>& jobs, bool has_slo) {
  std::map<std::string, std::set<std::string>> untried;
  for (const Job& job : jobs) {
    add_untried(job, untried);
  }
  if (has_slo) {
    untried["search"].insert("the SLO; the listed concurrencies stood in");
  }
  std::string text =
      "A rehearsal serves miniatures with the built-in engine on this CPU, so its figures measure "
      "nothing. Not tried:\n";
  for (const auto& [kind, names] : untried) {
    text +=
        fmt::format("  {}: {}\n", kind, printable(join({names.begin(), names.end()}, "; "), 400));
  }
  return text;
}

}  // namespace infersweep::sweep
