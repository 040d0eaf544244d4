#pragma once

// Finding out whether an entry's overrides remove anything that is there to be removed.

#include <map>
#include <set>
#include <string>

#include "recipes/process_plan.hpp"

namespace infersweep::recipes {

/// A setting is named in words, as in "the flag --x of the server process".
struct Removals {
  std::map<std::string, std::string> wanted;  ///< The entry removes these, at this "file:line".
  std::set<std::string> present;              ///< The job has these, or would without the removal.

  /// `layers` are all those of the process, of which `of_entry` are the entry's own.
  void add(const ProcessRecipe& process, const Layers& layers, const Layers& of_entry,
           Scope& scope);
};

}  // namespace infersweep::recipes
