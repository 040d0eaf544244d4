#include "planning/imported_plan.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "job/job_load.hpp"
#include "planning/launched_labels.hpp"
#include "platform/files.hpp"
#include "recipes/scope.hpp"

namespace infersweep::sweep {
namespace {

using recipes::Condition;

void take_acceptance(const plan::PlannedProcess& engine, const std::string& tuning, Job& job) {
  std::map<std::string, std::string> environment;
  for (const auto& [name, value] : engine.environment) {
    environment[name] = value.symbolic();
  }
  const std::optional<double> length =
      forced_length_in(plan::symbolic_words(engine.argv), environment);
  const Acceptance asked =
      job.eval_only ? Acceptance() : job.acceptance.value_or(Acceptance{Acceptance::Kind::table});
  if (asked.kind != Acceptance::Kind::table) {
    if (length.value_or(0) != asked.length) {
      fail("the job needs the acceptance length '{}', and the tuning {} launches it with '{}'",
           asked.label(), tuning, length ? fmt::format("{:g}", *length) : "real");
    }
    return;
  }
  if (length && job.takes_eval()) {
    fail(
        "the tuning {} forces an acceptance length, with which no eval can run; give the entry "
        "'acceptance-length: {:g}', so that its eval gets a server of its own",
        tuning, *length);
  }
  job.acceptance = acceptance_label_of(job, length);
}

/// A launch shows that it offloads, but not to which back end.
bool has_seen_back_end(const recipes::Tuning& tuning, recipes::Scope& scope) {
  const auto admits = [&](Condition condition) {
    std::erase_if(condition.matches,
                  [](const auto& match) { return match.name != "kv-offload-backend"; });
    return condition.holds(scope);
  };
  return admits(tuning.seen_with) &&
         (tuning.seen.empty() || std::ranges::any_of(tuning.seen, admits));
}

/// A result would carry a label that is false if its launch took no notice of the value.
void refuse_ignored_values(const Job& job, const recipes::Tuning& tuning,
                           const recipes::Planned& planned, recipes::Scope& scope) {
  for (const char* knob : {"draft-tokens", "draft-model"}) {
    if (recipes::is_fixed(job, knob) && job.topology.spec_decoding != "none" &&
        !planned.used_variables.contains(knob)) {
      fail("the tuning {} drafts as its script does, and has no use for '{}'; override its flags",
           tuning.name, knob);
    }
  }
  if (job.topology.kv_offload && !has_seen_back_end(tuning, scope)) {
    fail(
        "the tuning {} has not seen its script offload to '{}'; import the script again, or add "
        "that to the tuning and its 'seen'",
        tuning.name, printable(job.topology.kv_offload->back_end));
  }
}

/// A path within the model's folder means nothing after a hub id.
std::string missing_folder(const Job& job, const plan::PlannedProcess& engine) {
  const std::string start = job.setup.model_path + "/";
  for (const std::string& word : plan::symbolic_words(engine.argv)) {
    if (!start.starts_with('/') && contains(word, start)) {
      return fmt::format("it reads {}, so a site file must name a folder for {} under 'models'",
                         printable(word), job.setup.model);
    }
  }
  return "";
}

}  // namespace

const recipes::Tuning* imported_tuning_of(const Job& job, const recipes::RecipeBook& recipes) {
  const Setup& setup = job.setup;
  if (!setup.script.empty() || job.roles || !recipes.has(setup.framework) ||
      recipes.at(setup.framework).imported_tunings.empty()) {
    return nullptr;
  }
  recipes::Scope scope(recipes::variables_of(job, {}), false);
  const recipes::Tuning* found = nullptr;
  for (const recipes::Tuning& tuning : recipes.at(setup.framework).imported_tunings) {
    if (!tuning.target.holds(scope)) {
      continue;
    }
    if (found != nullptr &&
        fs::path(found->location).parent_path() == fs::path(tuning.location).parent_path()) {
      fail<recipes::RecipeError>("{}: this imported tuning and {} are for the same job; delete one",
                                 tuning.location, found->name);
    }
    found = &tuning;
  }
  return found;
}

recipes::Planned plan_from_imported_tuning(Job& job, const recipes::Tuning& tuning,
                                           const recipes::Surroundings& surroundings) {
  recipes::Planned planned = recipes::plan_launch(job, *tuning.recipe, surroundings);
  planned.recipe = "imported/" + tuning.framework;
  planned.tunings.insert(planned.tunings.begin(), tuning.name);
  planned.sources.push_back(&tuning.source);
  if (job.scenario.is_agentic() && !load_options_of(job).has_lanes()) {
    planned.load.clear();  // The script's options are for a replay of agents.
  }

  recipes::Scope scope(recipes::variables_of(job, surroundings), false);
  refuse_ignored_values(job, tuning, planned, scope);
  const auto holds = [&](const Condition& points) { return points.holds(scope); };
  job.setup.extrapolated = !holds(tuning.seen_with) ||
                           (!tuning.seen.empty() && std::ranges::none_of(tuning.seen, holds));

  const plan::PlannedProcess& engine = *std::ranges::find(
      planned.launch.processes, planned.service.workers.at(0), &plan::PlannedProcess::name);
  if (const std::string difference = contradiction_in(planned.launch, engine, job);
      !difference.empty()) {
    fail("its results would have a false label: {}", difference);
  }
  take_acceptance(engine, tuning.name, job);
  job.setup.synthetic = job.setup.synthetic || loads_synthetic_weights(engine);
  if (std::optional<KvOffload>& offload = job.topology.kv_offload) {
    offload->is_sized_by_script = !planned.used_variables.contains("total-cpu-dram-gb") &&
                                  !planned.used_variables.contains("kv-offload-bytes");
  }
  planned.missing = missing_folder(job, engine);

  std::vector<std::string>& notes = planned.launch.origin.notes;
  notes = tuning.notes;
  if (job.setup.extrapolated) {
    notes.push_back(fmt::format("it is extrapolated: {} was not run with this point's values",
                                tuning.source.script));
  }
  return planned;
}

}  // namespace infersweep::sweep
