#pragma once

#include <string>

namespace infersweep::results {

/// How a sample was made, as a JSON object whose keys docs/database.md lists. It stays a document,
/// since it holds whatever an engine says of itself, and since few readers of a sample need it.
struct Provenance {
  /// What a sweep goes by. Text that is not recorded is empty.
  struct Summary {
    std::string resume_hash;
    std::string model_revision;
    std::string engine;        ///< This names the image, or else the engine's version, in words.
    std::string job_settings;  ///< It is the JSON of a multi-node job's settings.
    std::string slurm_nodes;
    bool took_eval = false;
  };

  std::string json = "{}";

  [[nodiscard]] bool empty() const { return json == "{}"; }
  [[nodiscard]] Summary summary() const;
};

}  // namespace infersweep::results
