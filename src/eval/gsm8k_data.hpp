#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace infersweep::eval {

struct Problem {
  std::string question;
  std::string solution;  ///< Its last line is "#### " and the number.
};

struct Gsm8kData {
  std::vector<Problem> test;
  std::vector<Problem> examples;  ///< Empty means that the other test problems serve.
  std::string source;
};

/// Reads a folder with test.jsonl and train*.jsonl, or a test file and any train*.jsonl beside it.
/// If `path` is empty, the data is downloaded once. `examples` names the training file outright.
Gsm8kData load_gsm8k(const std::filesystem::path& path, const std::filesystem::path& examples);

}  // namespace infersweep::eval
