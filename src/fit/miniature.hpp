#pragma once

#include <filesystem>

#include "job/job.hpp"

namespace infersweep::fit {

struct OriginalModel {
  std::string name;
  std::filesystem::path folder;  ///< It has its config.json.
  bool is_checkpoint = false;    ///< These are its own files, which also name its formats.
};

/// Returns the model's first layers, as far as it takes to have each kind, made narrow, in the
/// weight format of `setup`. Throws for a family or a precision that the built-in engine lacks.
Miniature miniature_of(const OriginalModel& model, const Setup& setup);

}  // namespace infersweep::fit
