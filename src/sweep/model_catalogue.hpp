#pragma once

#include <map>
#include <string>
#include <tuple>

#include "load/model_text.hpp"
#include "matrix/job.hpp"
#include "sweep/progress.hpp"

namespace infersweep::sweep {

struct ModelFacts {
  std::string commit;  ///< Empty for a folder.
  load::ModelText text;
};

/// Reads each model's config and tokenizer once, so that a whole sweep uses one commit even if the
/// branch moves meanwhile. The weights are the engine's business.
class ModelCatalogue {
 public:
  /// An empty `tokenizer` means the model's own.
  const ModelFacts& facts(const matrix::Setup& setup, const std::string& tokenizer,
                          Progress& progress);

 private:
  /// By model, revision and tokenizer.
  std::map<std::tuple<std::string, std::string, std::string>, ModelFacts> known_;
};

}  // namespace infersweep::sweep
