#pragma once

// Finding out whether each of an entry's overrides has an effect on a job.

#include <set>
#include <string>

#include "recipes/process_plan.hpp"

namespace infersweep::recipes {

/// Something that a job may have, such as the flag "--x" of its server process.
struct Feature {
  std::string kind;
  std::string name;

  auto operator<=>(const Feature&) const = default;
};

/// A setting that does nothing unless one of its entry's jobs has a certain feature.
struct Setting {
  std::string location;  ///< It has the form "file:line".
  Feature needs;
  std::string complaint;  ///< The user reads this if no job has the feature.

  auto operator<=>(const Setting&) const = default;
};

struct Effects {
  std::set<Setting> settings;
  std::set<Feature> features;

  /// `layers` are all those of the process, of which `of_entry` are the entry's own. The process
  /// must have been planned in `scope`.
  void add_process(const ProcessRecipe& process, bool is_engine, const Layers& layers,
                   const Layers& of_entry, const Job& job, Scope& scope);

  /// Adds what is known only once all processes are planned. `own_variables` are those that the
  /// entry's layers refer to, in any branch.
  void add_launch(const plan::LaunchPlan& launch, const std::vector<Layer>& of_entry,
                  const std::set<std::string>& own_variables, const Job& job);
};

/// A job has this feature if it speculates in a way that needs the entry's key of that name.
Feature use_of_draft_key(const std::string& key);

}  // namespace infersweep::recipes
