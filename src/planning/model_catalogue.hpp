#pragma once

#include <map>
#include <mutex>
#include <set>
#include <string>

#include "job/job.hpp"
#include "load/model_text.hpp"

namespace infersweep::sweep {

struct ModelFacts {
  std::string commit;  ///< It is empty for a folder.
  load::ModelText text;
  std::string
      plain_format;  ///< It is the type of its weights, such as "bf16", unless they are quantised.
};

/// Reads a job's config and tokenizer. The weights are the engine's business.
ModelFacts read_model(const Job& job, const text::DownloadProgress& progress);

/// Does the same for a model that may have no such files, or none that we can reach.
ModelFacts model_if_known(const Job& job, const text::DownloadProgress& progress);

/// Sees to it that a whole run uses one commit of each model, even if the branch moves meanwhile,
/// and that a model which cannot be read costs no allocation. Any thread may use it.
class ModelCatalogue {
 public:
  std::string commit_for(const Job& job, const text::DownloadProgress& progress);

  /// Keeps a resumed run to the commit that it used before.
  void pin(const Setup& setup, const std::string& commit);

 private:
  std::mutex mutex_;
  // The keys are a model and a revision, and in `read_` a tokenizer too.
  std::map<std::pair<std::string, std::string>, std::string> commits_;
  std::set<std::tuple<std::string, std::string, std::string>> read_;
};

/// Throws if the job is for our own engine and its model cannot be divided as it asks, so that this
/// costs no allocation. The engine knows the finer limits, and other engines have their own.
void check_topology(const Job& job);

}  // namespace infersweep::sweep
