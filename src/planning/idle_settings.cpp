#include "planning/idle_settings.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <tuple>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "job/job_load.hpp"
#include "matrix/expand.hpp"
#include "planning/row_jobs.hpp"

namespace infersweep::sweep {
namespace {

using recipes::Setting;

/// Gathers the settings of each config, and the features of its jobs.
class Survey {
 public:
  Survey(const matrix::Inputs& inputs, const recipes::RecipeBook& recipes,
         const runners::Site& site)
      : recipes_(recipes), site_(site) {
    for (const matrix::Config& config : inputs.configs) {
      configs_[config.setup.config_key] = &config;
    }
  }

  void add(const Job& job) {
    const Setup& setup = job.setup;
    recipes::Effects effects;
    if (!setup.overrides.empty() || setup.draft_tokens || !setup.draft_model.empty() ||
        (job.acceptance && job.acceptance->kind != Acceptance::Kind::table)) {
      try {
        effects = plan_job(job, recipes_, site_).effects;
      } catch (const Error&) {
        excuse(job);  // A job that has no plan is reported in its own right.
        return;
      }
    }
    const matrix::Config& config = *configs_.at(setup.config_key);
    if (setup.url.empty()) {
      add_draft_keys(config, effects);
    }
    add_load(config, job, effects);
    add_load_of_overrides(config, job, effects);
    for (const Setting& setting : effects.settings) {
      owners_[setting].insert(setup.config_key);
    }
    features_[setup.config_key].merge(effects.features);
  }

  /// The job cannot be planned, so any setting of its entry may be meant for it.
  void excuse(const Job& job) {
    const matrix::Config& config = *configs_.at(job.setup.config_key);
    recipes::Effects effects;
    add_draft_keys(config, effects);
    for (const Setting& setting : effects.settings) {
      excused_.insert(setting.location);
    }
    std::vector<recipes::Layer> layers;
    try {
      layers = recipes::layers_of_entry(job);
    } catch (const Error&) {
      return;  // The mistake is reported when this job is selected.
    }
    for (const recipes::Layer& layer : layers) {
      excused_.insert(layer.location);
      for (const auto& [name, definition] : layer.variables) {
        excused_.insert(definition.location());
      }
    }
  }

  [[nodiscard]] std::set<Setting> idle() const {
    std::set<Setting> settings;
    for (const auto& owned : owners_) {
      const Setting& setting = owned.first;
      const auto has_effect = [&](const std::string& key) {
        return features_.at(key).contains(setting.needs);
      };
      if (!excused_.contains(setting.location) && std::ranges::none_of(owned.second, has_effect)) {
        settings.insert(setting);
      }
    }
    return settings;
  }

  [[nodiscard]] std::string advice_on(const Setting& setting) const {
    std::vector<std::string> names;
    for (const std::string& key : owners_.at(setting)) {
      for (const recipes::Feature& feature : features_.at(key)) {
        if (feature.kind == setting.needs.kind) {
          names.push_back(feature.name);
        }
      }
    }
    return suggestion(setting.needs.name, names);
  }

 private:
  static void add_draft_keys(const matrix::Config& config, recipes::Effects& effects) {
    for (const auto& [key, use, method] :
         {std::tuple("draft-tokens", "draft-tokens", "'spec-decoding'"),
          {"acceptance-length", "draft-tokens", "'spec-decoding'"},
          {"draft-model", "draft-model", "'spec-decoding: draft_model'"}}) {
      if ((*config.entry)[key].present()) {
        effects.settings.insert(
            {fmt::format("{}:{}", config.file, config.entry->line_of(key)),
             recipes::use_of_draft_key(use),
             fmt::format("'{}' does nothing, since none of the entry's curves has {}", key,
                         method)});
      }
    }
  }

  static void add_load(const matrix::Config& config, const Job& job, recipes::Effects& effects) {
    if (job.setup.load.empty()) {
      return;
    }
    const YamlNode& block = (*config.entry)["load"];
    std::vector<DependentOption> options = dependent_options(load_options_of(job));
    if (names_traces(job.setup.load)) {
      options.push_back({"dataset-name", "an 'agentic-coding' block to replay its traces",
                         job.scenario.is_agentic()});
    }
    for (const auto& [name, need, is_met] : options) {
      const recipes::Feature feature{"load option " + name, ""};
      effects.settings.insert({block[name].present()
                                   ? fmt::format("{}:{}", config.file, block.line_of(name))
                                   : "the options of the load",
                               feature, fmt::format("'{}' does nothing without {}", name, need)});
      if (is_met) {
        effects.features.insert(feature);
      }
    }
  }

  static void add_load_of_overrides(const matrix::Config& config, const Job& job,
                                    recipes::Effects& effects) {
    for (const recipes::Layer& layer : recipes::layers_of_entry(job)) {
      for (const auto& [name, values] : layer.load) {
        const recipes::Feature feature{"freedom to set " + name, ""};
        effects.settings.insert(
            {layer.location, feature,
             fmt::format("this '{}' does nothing, since the entry's own 'load' goes first", name)});
        if (!(*config.entry)["load"][name].present()) {
          effects.features.insert(feature);
        }
      }
    }
  }

  const recipes::RecipeBook& recipes_;
  const runners::Site& site_;
  std::set<std::string> excused_;  ///< These are locations.

  // The texts in these are config keys.
  std::map<std::string, const matrix::Config*> configs_;
  std::map<std::string, std::set<recipes::Feature>> features_;
  std::map<Setting, std::set<std::string>> owners_;
};

}  // namespace

void refuse_idle_settings(const std::vector<Job>& jobs, const matrix::Inputs& inputs,
                          const recipes::RecipeBook& recipes, const runners::Site& site) {
  Survey survey(inputs, recipes, site);
  for (const Job& job : jobs) {
    survey.add(job);
  }
  const std::set<Setting> suspects = survey.idle();
  if (suspects.empty()) {
    return;
  }
  matrix::Matrix whole =
      jobs_of_rows(matrix::select_rows(inputs.configs, inputs.runners, {}), recipes, site);
  for (Job& job : whole.jobs) {
    adopt_tunings(job, recipes, site);
    survey.add(job);
  }
  for (const matrix::UnsupportedJob& other : whole.unsupported) {
    survey.excuse(other.job);
  }
  Problems problems;
  for (const Setting& setting : survey.idle()) {
    if (suspects.contains(setting)) {
      problems.add_located(fmt::format("{}: {}{}", setting.location,
                                       printable(setting.complaint, 400),
                                       survey.advice_on(setting)));
    }
  }
  problems.throw_if_any();
}

}  // namespace infersweep::sweep
