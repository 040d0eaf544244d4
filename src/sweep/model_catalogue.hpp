#pragma once

#include <map>
#include <string>
#include <utility>

#include "matrix/job.hpp"
#include "sweep/progress.hpp"

namespace infersweep::sweep {

struct ModelFacts {
  std::string commit;  ///< Empty for a folder.
  int vocabulary = 0;
};

/// Reads each model's config.json once, so that a whole sweep uses one commit even if the branch
/// moves meanwhile. The weights are the engine's business.
class ModelCatalogue {
 public:
  const ModelFacts& facts(const matrix::Setup& setup, Progress& progress);

 private:
  std::map<std::pair<std::string, std::string>, ModelFacts> known_;  // By model and revision.
};

}  // namespace infersweep::sweep
