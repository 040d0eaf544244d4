#pragma once

#include <algorithm>

#include "matrix/expand.hpp"
#include "matrix/inputs.hpp"
#include "planning/job_plan.hpp"
#include "support/catch.hpp"
#include "support/fixtures.hpp"
#include "yaml/yaml_reader.hpp"

namespace infersweep::testing {

using Words = std::vector<std::string>;

inline Job job_at(int concurrency) {
  return {.setup = {.model = "a b $(id) ${front.port}", .precision = "bf16", .framework = "x"},
          .scenario = {{1024, 1024}},
          .concurrency = concurrency};
}

/// A recipe whose one process has these further keys, from line 4 on.
inline std::string server_with(const std::string& keys) {
  return "processes:\n  server:\n    command: [run]\n    " + keys +
         "\nservice: {process: server, health-path: /health}\n";
}

inline plan::LaunchPlan plan_with(const std::string& recipe, const Job& job) {
  const TempFolder folder;
  folder.write("x.yaml", recipe);
  return recipes::plan_launch(job, recipes::RecipeBook({folder.path()}).at("x"), {"/bin"}).launch;
}

inline Words words_of(const std::vector<plan::Text>& texts) {
  Words words(texts.size());
  std::ranges::transform(texts, words.begin(), &plan::Text::symbolic);
  return words;
}

inline Words argv_of(const plan::LaunchPlan& plan, std::size_t process = 0) {
  return words_of(plan.processes.at(process).argv);
}

inline YamlPointer parse_yaml(const std::string& text) {
  const TempFolder folder;
  Problems problems;
  YamlPointer root = read_yaml(folder.write("x.yaml", text), problems);
  problems.throw_if_any();
  return root;
}

/// On one line, with sorted keys and no quotes.
inline std::string canonical(const YamlNode& node) {
  Words parts;
  for (const YamlMember& member : node.members) {
    parts.push_back(member.key + ": " + canonical(*member.value));
  }
  if (node.kind == YamlNode::Kind::map) {
    std::ranges::sort(parts);
    return "{" + join(parts, ", ") + "}";
  }
  for (const YamlPointer& item : node.items) {
    parts.push_back(canonical(*item));
  }
  return node.kind == YamlNode::Kind::list ? "[" + join(parts, ", ") + "]" : node.text;
}

/// Plans configs as a dry run does, with the recipes of its own folder "recipes" too.
struct Planning {
  TempFolder folder;

  [[nodiscard]] std::vector<sweep::JobPlan> of(const matrix::InputFiles& files,
                                               const Words& keys = {}) const {
    make_folder(folder / "recipes");
    const recipes::RecipeBook book({folder / "recipes"});
    const matrix::Inputs inputs = matrix::load_inputs(files);
    const runners::Site site(folder.write("site.yaml", "runners: {}"), inputs.runners);
    matrix::Matrix matrix = matrix::to_jobs(
        matrix::require_rows(inputs.configs, inputs.runners, {.config_keys = keys}));
    std::vector<sweep::JobPlan> plans;
    plans.reserve(matrix.jobs.size());
    for (Job& job : matrix.jobs) {
      sweep::adopt_tunings(job, book, site);
      plans.push_back(sweep::plan_job(job, book, site));
    }
    return plans;
  }

  [[nodiscard]] std::vector<sweep::JobPlan> of(const std::string& configs) const {
    return of(matrix::InputFiles{.configs = {folder.write("c.yaml", configs)}});
  }
};

/// "prefill-0@0x8 router@0x0": each process with its node and its GPUs.
inline std::string layout_of(const plan::LaunchPlan& plan) {
  Words words;
  for (const plan::PlannedProcess& process : plan.processes) {
    words.push_back(
        fmt::format("{}@{}x{}", process.name, process.node, process.gpus.value_or(plan.devices)));
  }
  return join(words, " ");
}

}  // namespace infersweep::testing
