#include "recipes/planner.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "recipes/templates.hpp"

namespace infersweep::recipes {
namespace {

constexpr long max_gpus = 1 << 16;

void check_support(const Recipe& recipe, const Variables& variables, const std::string& framework) {
  for (const auto& [name, allowed] : recipe.supports) {
    const std::string& value = look_up(variables, name);
    if (std::ranges::find(allowed, value) == allowed.end()) {
      fail("the {} engine cannot run '{}: {}'; it supports {}", framework, name, value,
           join(allowed, ", "));
    }
  }
}

bool applies(const Layer& layer, const Variables& variables) {
  return std::ranges::all_of(layer.when, [&](const auto& condition) {
    return look_up(variables, condition.first) == condition.second;
  });
}

/// A replaced flag keeps its place.
Layer merge_layers(const std::vector<Layer>& layers, const Variables& variables) {
  Layer merged;
  for (const Layer& layer : layers) {
    if (!applies(layer, variables)) {
      continue;
    }
    for (const Flag& flag : layer.flags) {
      const auto earlier = std::ranges::find(merged.flags, flag.name, &Flag::name);
      if (earlier == merged.flags.end()) {
        merged.flags.push_back(flag);
      } else {
        *earlier = flag;
      }
    }
    for (const auto& [name, value] : layer.environment) {
      merged.environment[name] = value;
    }
  }
  return merged;
}

plan::PlannedProcess plan_process(const ProcessRecipe& recipe, const Variables& variables,
                                  const std::vector<std::string>& process_names) {
  const auto fill = [&](std::string_view pattern) {
    return fill_template(pattern, variables, process_names);
  };
  plan::PlannedProcess process{.name = recipe.name, .node = recipe.node};
  for (const std::string& word : recipe.command) {
    process.argv.push_back(fill(word));
  }
  const Layer settings = merge_layers(recipe.layers, variables);
  for (const Flag& flag : settings.flags) {
    const plan::Text name{.parts = {{.value = flag.name}}};
    const plan::Text value = fill(flag.value);
    if (flag.form == Flag::Form::bare) {
      process.argv.push_back(name);
    } else if (flag.form == Flag::Form::with_value && !value.empty()) {
      process.argv.insert(process.argv.end(), {name, value});
    }
  }
  for (const auto& [name, value] : settings.environment) {
    process.environment[name] = fill(value);
  }
  for (const auto& [name, contents] : recipe.files) {
    process.files[name] = fill(contents);
  }
  if (!recipe.gpus.empty()) {
    const std::string gpus = fill(recipe.gpus).symbolic();
    const std::int64_t count = parse_integer(gpus).value_or(-1);
    if (count < 0 || count > max_gpus) {
      fail("the process '{}' asks for '{}' GPUs, which is no count", recipe.name, gpus);
    }
    process.gpus = static_cast<int>(count);
  }
  return process;
}

}  // namespace

plan::LaunchPlan plan_launch(const matrix::Job& job, const Recipe& recipe,
                             const Surroundings& surroundings) {
  const Variables variables = variables_of(job, surroundings);
  check_support(recipe, variables, job.setup.framework);
  plan::LaunchPlan plan{.devices = static_cast<int>(std::min(job.topology.devices(), max_gpus))};
  for (const ProcessRecipe& process : recipe.processes) {
    plan.processes.push_back(plan_process(process, variables, recipe.process_names()));
    plan.processes.back().image = process.image.value_or(job.setup.image);
  }
  return plan;
}

}  // namespace infersweep::recipes
