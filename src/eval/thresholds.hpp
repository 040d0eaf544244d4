#pragma once

#include <filesystem>
#include <string>

namespace infersweep::eval {

/// Returns the least passing score: the model's for the task, or else the task's default. Throws if
/// the file has neither. An empty `model_prefix` stands for any model. Letter case does not matter.
/// The file is YAML or JSON, in either of InferenceX's layouts. An empty path means our own.
double find_threshold(const std::filesystem::path& file, const std::string& model_prefix,
                      const std::string& task);

}  // namespace infersweep::eval
