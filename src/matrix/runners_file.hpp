#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "yaml/problems.hpp"

namespace infersweep::matrix {

struct NodeHardware {
  std::int64_t dram_mebibytes = 0;
  int gpus = 0;
};

/// InferenceX's runners.yaml.
struct Runners {
  std::string file;                                                    ///< It is empty without one.
  std::map<std::string, std::vector<std::string>, std::less<>> nodes;  ///< The keys are labels.
  std::map<std::string, NodeHardware, std::less<>> hardware;           ///< The keys are labels.

  /// Returns the nodes whose names contain `part`. A label that the file lacks has none.
  [[nodiscard]] std::vector<std::string_view> nodes_of(std::string_view label,
                                                       std::string_view part) const;

  void require_label(const std::string& label) const;
};

/// Looks where InferenceX keeps the file, and then beside the first config.
std::optional<std::filesystem::path> find_runners_file(const std::filesystem::path& first_config);

/// Reads either era's form.
Runners read_runners(const std::filesystem::path& file, Problems& problems);

}  // namespace infersweep::matrix
