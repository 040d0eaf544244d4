#include "launchers/plan_check.hpp"

#include <algorithm>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "job/job_load.hpp"
#include "launchers/script_finder.hpp"

namespace infersweep::launchers {
namespace {

/// Returns a recorded value as a plan shows it, with "<server.port>" for "${server.port}".
std::string as_planned(std::string_view value, const Job& job) {
  std::string text;
  for (auto start = value.find("${"); start != std::string_view::npos; start = value.find("${")) {
    text += value.substr(0, start);
    value.remove_prefix(start + 2);
    if (text.ends_with('$')) {
      text += '{';
      continue;
    }
    const std::string_view name = value.substr(0, value.find('}'));
    text += is_among(name, {"model", "model-path"}) ? job.setup.model : fmt::format("<{}>", name);
    value.remove_prefix(std::min(name.size() + 1, value.size()));
  }
  return text.append(value);
}

void add_planned_process(Launch& launch, const plan::PlannedProcess& process) {
  launch.add_argv(process.name, plan::symbolic_words(process.argv));
  for (const auto& [name, value] : process.environment) {
    launch.set({process.name, Section::environment, {name}}, value.symbolic());
  }
  for (const auto& [name, contents] : process.files) {
    if (name == "server.options.yaml") {
      launch.add_yaml(process.name, "options.yaml", contents.symbolic());
    } else {
      launch.set({process.name, Section::files, {name}}, contents.symbolic());
    }
  }
  std::string commands;
  for (const std::vector<plan::Text>& command : process.setup) {
    commands += group_mark + marked_words(plan::symbolic_words(command));
  }
  if (!commands.empty()) {
    launch.set({process.name, Section::setup}, commands);
  }
}

void add_planned_load(Launch& launch, const recipes::Planned& plan, Job job) {
  for (const auto& [name, values] : plan.load) {
    launch.set({engine_name, Section::load, {name}}, join(values, ","));
  }
  job.setup.load = plan.load;
  if (const LoadOptions load = load_options_of(job); load.prompts) {
    launch.set({engine_name, Section::load, {"num-prompts"}},
               std::to_string(load.number_of(*load.prompts)));
    launch.set({engine_name, Section::load, {"num-warmups"}},
               std::to_string(load.number_of(load.warm_ups)));
  }
}

/// This holds the plan against the script's own words, and so also checks how they became settings.
/// A word may differ only if the plan has an address or a folder in it, or the script had a path.
std::string word_missing_from(const plan::PlannedProcess& process, const Words& given) {
  const Words planned = plan::symbolic_words(process.argv);
  const std::vector<GivenFlag> ours = flags_in(planned);
  const auto is_same = [](const std::string& theirs, const std::string& word) {
    return theirs == word || (contains(word, "<") && contains(word, ">")) || contains(theirs, "/");
  };
  for (const GivenFlag& flag : flags_in(given)) {
    const bool is_ours_to_give = is_address_flag({process.name, Section::flags, {flag.name}}) ||
                                 replace_all(flag.name, "_", "-") == "--served-model-name";
    if (std::ranges::none_of(ours, [&](const GivenFlag& other) {
          return other.name == flag.name &&
                 (is_ours_to_give || std::ranges::equal(flag.values, other.values, is_same));
        })) {
      return fmt::format("its tuning would not give the {} '{} {}'", process.name, flag.name,
                         printable(join(flag.values, " "), 100));
    }
  }
  return "";
}

std::string shown(const std::string* value) {
  return value == nullptr ? "absent" : fmt::format("'{}'", trim(printable(*value, 100)));
}

}  // namespace

std::string difference_between(const recipes::Planned& plan, const Job& job,
                               const Launch& recorded) {
  Launch planned;
  for (const plan::PlannedProcess& process : plan.launch.processes) {
    add_planned_process(planned, process);
  }
  if (!job.eval_only) {
    add_planned_load(planned, plan, job);
  }
  Launch expected;
  for (const auto& [key, value] : recorded.settings) {
    if (key.section == Section::variables) {
      const bool is_trt = engine_of(job) == "trt";
      expected.set(
          {engine_name, Section::flags, {is_trt ? "--trust_remote_code" : "--trust-remote-code"}},
          "");
    } else if (key.section != Section::health && key.section != Section::obstacle) {
      expected.set(key, key.section == Section::load ? value : as_planned(value, job));
    }
  }
  for (const std::string& flag : reporting_flags_of(engine_of(job))) {
    expected.set({engine_name, Section::flags, {flag}}, "");
  }
  for (const Launch* side : {&expected, &planned}) {
    for (const Setting& setting : side->settings) {
      const std::string* theirs = expected.find(setting.key);
      const std::string* ours = planned.find(setting.key);
      if (!is_address_flag(setting.key) &&
          (theirs == nullptr || ours == nullptr || *theirs != *ours)) {
        return fmt::format("{} is {} in the script, and would be {} in its tuning",
                           setting.key.describe(), shown(theirs), shown(ours));
      }
    }
  }
  for (const plan::PlannedProcess& process : plan.launch.processes) {
    if (std::string missing = word_missing_from(process, recorded.given.at(process.name));
        !missing.empty()) {
      return missing;
    }
  }
  return "";
}

}  // namespace infersweep::launchers
