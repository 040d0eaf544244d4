#include "recipes/process_plan.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "core/utf8.hpp"

namespace infersweep::recipes {
namespace {

using Words = std::vector<plan::Text>;

constexpr int max_gpus = 1 << 16;
constexpr int max_ports_in_range = 256;

/// A replaced flag keeps its place.
void merge_flags(Layer& merged, const Layer& later) {
  for (const Flag& flag : later.flags) {
    const auto earlier = std::ranges::find(merged.flags, bare_name(flag), bare_name);
    if (earlier == merged.flags.end() || flag.is_appended) {
      merged.flags.push_back(flag);
    } else {
      *earlier = flag;
      const auto repeats =
          std::ranges::remove(earlier + 1, merged.flags.end(), bare_name(flag), bare_name);
      merged.flags.erase(repeats.begin(), repeats.end());
    }
    merged.fallbacks.erase(std::string(bare_name(flag)));
  }
  for (const auto& [name, fallbacks] : later.fallbacks) {
    merged.fallbacks[name] = fallbacks;
  }
}

Words words_of(const std::vector<Template>& templates, Scope& scope) {
  Words words;
  for (const Template& source : templates) {
    std::ranges::move(source.words(scope), std::back_inserter(words));
  }
  return words;
}

/// The values that follow the flag, each time that it comes.
std::vector<Words> occurrences_of(const Flag& flag, Scope& scope) {
  if (flag.repeats) {
    std::vector<Words> rows(flag.values.front().words(scope).size());
    for (const Template& source : flag.values) {
      const Words column = source.words(scope);
      if (column.size() != rows.size() && !scope.is_trial()) {
        source.reject("the lists of 'each' must be equally long");
      }
      for (std::size_t row = 0; row < std::min(rows.size(), column.size()); ++row) {
        rows[row].push_back(column[row]);
      }
    }
    return rows;
  }
  if (!flag.is_list && flag.values.front().is_switch(scope)) {
    return std::vector<Words>(flag.values.front().boolean(scope) ? 1 : 0);
  }
  Words values = words_of(flag.values, scope);
  const bool is_blank = !flag.is_list && std::ranges::all_of(values, &plan::Text::empty);
  return std::vector<Words>(is_blank ? 0 : 1, values);
}

void add_flag(const Flag& flag, const Layer& merged, Scope& scope, plan::PlannedProcess& process) {
  Words& argv = process.argv;
  const std::string name(bare_name(flag));
  for (const Words& values : occurrences_of(flag, scope)) {
    const auto first_word = static_cast<int>(argv.size());
    const bool joins = flag.name.ends_with('=') && !values.empty();
    argv.push_back(plan::Text::of(joins ? flag.name : name));
    if (joins) {
      argv.back().append(values.front());
    }
    argv.insert(argv.end(), values.begin() + (joins ? 1 : 0), values.end());
    process.flags.push_back({name, first_word, static_cast<int>(argv.size())});
    if (merged.fallbacks.contains(name)) {
      process.flags.back().fallbacks = merged.fallbacks.at(name);
      process.fits_flags = true;
    }
  }
}

Words command_of(const CommandTemplate& command, Scope& scope) {
  Words words = words_of(command, scope);
  if (words.empty() && !scope.is_trial()) {
    command.front().reject("the command comes out empty");
  }
  return words;
}

plan::Probe probe_of(const ProcessRecipe& recipe, Scope& scope) {
  plan::Probe probe = recipe.probe;
  for (const CountRecipe& each : recipe.counts) {
    probe.counts.emplace_back(each.count).least = count_from(each.least, scope, "items", 1 << 20);
  }
  return probe;
}

}  // namespace

bool holds(const Template& condition, Scope& scope) {
  return condition.present() && condition.boolean(scope);
}

std::string_view bare_name(const Flag& flag) {
  return std::string_view(flag.name).substr(0, flag.name.find_last_not_of('=') + 1);
}

bool may_occur(const Flag& flag, Scope& scope) {
  try {
    return !occurrences_of(flag, scope).empty();
  } catch (const Error&) {
    return true;  // An override may remove a flag just because it has no value for this job.
  }
}

bool applies(const Layer& layer, Scope& scope) {
  scope.hide_definitions(!layer.variables.empty());
  const bool holds = layer.when.holds(scope) || scope.is_trial();
  scope.hide_definitions(false);
  return holds;
}

void add_layers_for(const ProcessRecipe& process, const Recipe& recipe,
                    const std::vector<Layer>& layers, Layers& chosen) {
  for (const Layer& layer : layers) {
    if (layer.process.empty() ? &process == recipe.engine() : layer.process == process.name) {
      chosen.push_back(&layer);
    }
  }
}

void define_variables(const Layers& layers, const Job& job, Scope& scope) {
  scope.hide_definitions(true);
  for (const Layer* layer : layers) {
    if (!layer->variables.empty() && (layer->when.holds(scope) || scope.is_trial())) {
      for (const auto& [name, definition] : layer->variables) {
        if (!is_fixed(job, name)) {
          scope.define(name, definition);
        }
      }
    }
  }
  scope.hide_definitions(false);
}

Layer merge_layers(const Layers& layers, Scope& scope) {
  Layer merged{.setup = std::vector<CommandTemplate>()};
  for (const Layer* layer : layers) {
    if (!applies(*layer, scope)) {
      continue;
    }
    merged.command = layer->command.empty() ? merged.command : layer->command;
    merge_flags(merged, *layer);
    for (const auto& [name, contents] : layer->files) {
      merged.files[name] = contents;
    }
    for (const auto& [name, value] : layer->environment) {
      merged.environment[name] = value;
    }
    for (const auto& [name, document] : layer->documents) {
      merged.documents[name].merge(document);
    }
    for (const auto& [name, values] : layer->load) {
      merged.load[name] = values;
    }
    if (layer->setup && layer->setup->empty()) {
      merged.setup->clear();
    } else if (layer->setup) {
      std::ranges::copy(*layer->setup, std::back_inserter(*merged.setup));
    }
    merged.refusal = layer->refusal.present() ? layer->refusal : merged.refusal;
    merged.obstacle = layer->obstacle.present() ? layer->obstacle : merged.obstacle;
  }
  return merged;
}

int count_from(const Template& source, Scope& scope, const char* noun, int most) {
  const std::string text = source.text(scope).symbolic();
  const std::optional<std::int64_t> count = parse_integer(text);
  if (!count || (!scope.is_trial() && (*count < 0 || *count > most))) {
    source.reject(fmt::format("it asks for '{}' {}, which is no count up to {}", printable(text),
                              noun, most));
  }
  return static_cast<int>(*count);
}

plan::PlannedProcess plan_process(const Member& member, const Layer& merged, Scope& scope) {
  const ProcessRecipe& recipe = *member.recipe;
  const CommandTemplate& command = merged.command.empty() ? recipe.command : merged.command;
  plan::PlannedProcess process{.name = member.name,
                               .argv = command_of(command, scope),
                               .node = member.node,
                               .gpus = member.gpus,
                               .sees_all_gpus = holds(recipe.sees_all_gpus, scope),
                               .mpi_nodes = member.mpi_nodes,
                               .hardware = member.hardware,
                               .step_options = recipe.step_options,
                               .ports = recipe.ports,
                               .probe = member.serves ? probe_of(recipe, scope) : plan::Probe(),
                               .key_variable = recipe.key_variable.text(scope).symbolic(),
                               .key_flag = recipe.key_flag.text(scope).symbolic(),
                               .open_routes = recipe.open_routes,
                               .is_forced_to_loopback = recipe.forces_loopback};
  process.help = recipe.help.empty() ? process.argv : command_of(recipe.help, scope);
  if (recipe.help.empty()) {
    process.help.push_back(plan::Text::of("--help"));
  }
  for (const Flag& flag : merged.flags) {
    add_flag(flag, merged, scope, process);
  }
  process.fits_flags = process.fits_flags || (!recipe.help.empty() && !process.flags.empty());
  for (const auto& [name, value] : merged.environment) {
    process.environment[name] = value.text(scope);
  }
  for (const auto& [name, contents] : merged.files) {
    process.files[name] = contents.text(scope);
  }
  for (const auto& [name, document] : merged.documents) {
    if (document.kind != Document::Kind::removed) {
      process.files[fmt::format("{}.{}", safe_file_name(member.name), name)] =
          document.write(scope);
    }
  }
  for (const CommandTemplate& step : *merged.setup) {
    process.setup.push_back(command_of(step, scope));
  }
  for (const auto& [name, count] : recipe.port_counts) {
    process.port_counts[name] = std::max(1, count_from(count, scope, "ports", max_ports_in_range));
  }
  if (recipe.gpus.present()) {
    process.gpus = count_from(recipe.gpus, scope, "GPUs", max_gpus);
  }
  return process;
}

}  // namespace infersweep::recipes
