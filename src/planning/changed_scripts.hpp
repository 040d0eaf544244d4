#pragma once

#include <map>
#include <string>
#include <vector>

#include "recipes/recipe.hpp"

namespace infersweep::sweep {

/// Holds the scripts in the working folder against the tunings that follow them.
class ChangedScripts {
 public:
  /// Returns a sentence for each file that has other contents now. A file that is gone is no
  /// change, since a team that has moved deletes its scripts.
  std::vector<std::string> changes_since(const std::vector<const recipes::TuningSource*>& sources);

 private:
  std::map<std::string, std::string> hashes_;  ///< A missing file has "".
};

}  // namespace infersweep::sweep
