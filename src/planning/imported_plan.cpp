#include "planning/imported_plan.hpp"

#include <algorithm>
#include <cmath>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "job/job_load.hpp"
#include "matrix/acceptance_table.hpp"
#include "recipes/scope.hpp"

namespace infersweep::sweep {
namespace {

using recipes::Condition;

/// Returns the number that follows a flag or a JSON key in the text, or 0.
double number_after(std::string_view text, std::string_view name) {
  const std::size_t start = text.find(name);
  if (start == std::string_view::npos) {
    return 0;
  }
  text.remove_prefix(start + name.size());
  text.remove_prefix(std::min(text.find_first_not_of("\"=: "), text.size()));
  return parse_number(text.substr(0, text.find_first_not_of("0123456789."))).value_or(0);
}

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
  job.acceptance.reset();
  if (length) {
    const bool is_usual =
        job.scenario.is_agentic() &&
        std::ranges::count(matrix::acceptance_lengths_of(job.setup.model_prefix), *length) > 0;
    job.acceptance = {is_usual ? Acceptance::Kind::table : Acceptance::Kind::given, *length};
  }
}

bool loads_synthetic_weights(const plan::PlannedProcess& engine) {
  std::string text = join(plan::symbolic_words(engine.argv), " ");
  for (const auto& [name, contents] : engine.files) {
    text += contents.symbolic();
  }
  return std::ranges::any_of(std::array{"--load-format dummy", "--load-format=dummy",
                                        "--load_dummy", "load_format: dummy"},
                             [&](const char* setting) { return contains(text, setting); });
}

bool was_seen_with(const recipes::Tuning& tuning, const std::string& variable,
                   recipes::Scope& scope) {
  const auto admits = [&](Condition condition) {
    std::erase_if(condition.matches, [&](const auto& match) { return match.name != variable; });
    return condition.holds(scope);
  };
  return admits(tuning.seen_with) &&
         (tuning.seen.empty() || std::ranges::any_of(tuning.seen, admits));
}

/// A result would carry a label that is false if its launch took no notice of the value. An entry
/// with overrides may see to that itself.
void refuse_ignored_values(const Job& job, const recipes::Tuning& tuning,
                           const recipes::Planned& planned, recipes::Scope& scope) {
  for (const char* knob : {"draft-tokens", "draft-model"}) {
    if (recipes::is_fixed(job, knob) && job.topology.spec_decoding != "none" &&
        !planned.used_variables.contains(knob)) {
      fail("the tuning {} drafts as its script does, and has no use for '{}'; override its flags",
           tuning.name, knob);
    }
  }
  for (const std::string variable :
       {"tp", "pp", "ep", "dcp-size", "pcp-size", "dp-attn", "router", "kv-offload-backend"}) {
    const recipes::Value value = scope.look_up(variable);
    const bool carries_over =
        value.kind == recipes::Value::Kind::integer && planned.used_variables.contains(variable);
    if (!carries_over && job.setup.overrides.empty() && !was_seen_with(tuning, variable, scope)) {
      fail(
          "the tuning {} has not seen its script with '{}: {}', and would not launch that; import "
          "the script again, or add the value to the tuning",
          tuning.name, variable, printable(value.written().symbolic()));
    }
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
  const auto tunings = recipes.at(setup.framework).imported_tunings | std::views::reverse;
  const auto found = std::ranges::find_if(
      tunings, [&](const recipes::Tuning& tuning) { return tuning.target.holds(scope); });
  return found == tunings.end() ? nullptr : &*found;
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
  take_acceptance(engine, tuning.name, job);
  job.setup.synthetic = job.setup.synthetic || loads_synthetic_weights(engine);
  planned.missing = missing_folder(job, engine);

  std::vector<std::string>& notes = planned.launch.origin.notes;
  notes = tuning.notes;
  if (job.setup.extrapolated) {
    notes.push_back(fmt::format("it is extrapolated: {} was not run with this point's values",
                                tuning.source.script));
  }
  return planned;
}

std::optional<double> forced_length_in(const std::vector<std::string>& argv,
                                       const std::map<std::string, std::string>& environment) {
  std::string text = join(argv, " ");
  for (const auto& [name, value] : environment) {
    text += fmt::format(" {}={}", name, value);
  }
  // TensorRT-LLM's variable and ATOM's rate count only the drafts, and not the target's own token.
  const double drafts = number_after(text, "TLLM_SPEC_DECODE_FORCE_NUM_ACCEPTED_TOKENS=") +
                        number_after(text, "--spec-decode-acceptance-rate") *
                            number_after(text, "--num-speculative-tokens");
  const double length =
      std::max({drafts > 0 ? drafts + 1 : 0, number_after(text, "SGLANG_SIMULATE_ACC_LEN="),
                number_after(text, "synthetic_acceptance_length"),
                number_after(text, "--spec-decode-acceptance-length")});
  // A script rounds its rate, and the figure must still be the table's.
  return length > 0 ? std::optional(std::round(length * 1e4) / 1e4) : std::nullopt;
}

}  // namespace infersweep::sweep
