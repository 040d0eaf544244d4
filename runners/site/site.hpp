#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "matrix/runners_file.hpp"
#include "runners/site/site_file.hpp"

namespace infersweep::runners {

/// What is local to a laptop or a cluster: which runner serves each label, and how.
class Site {
 public:
  /// An empty `file` means INFERSWEEP_SITE, or else the user's own file if there is one. Throws one
  /// Error that lists every problem. `exclusive` goes before the file's word.
  explicit Site(const std::filesystem::path& file, matrix::Runners runners = {},
                std::optional<bool> exclusive = {});

  /// A label that nothing serves gets enough for printing a plan.
  [[nodiscard]] Settings settings_for(const std::string& label) const;

  /// Returns the name under which InferenceX would run `script` for the label. There the node
  /// NAME_3 runs launch_NAME.sh.
  [[nodiscard]] std::string node_for(const std::string& label, const std::string& script) const;

  /// Makes later Slurm jobs ask for these nodes, written as a ClusterJob has them.
  void keep_to_nodes(std::string nodes) { nodes_ = std::move(nodes); }

  [[nodiscard]] std::string explain_unserved(const std::string& label) const;

 private:
  /// Returns the label itself, then those under which the runners file lists it as a node.
  [[nodiscard]] std::vector<std::string> names_of(const std::string& label) const;
  /// Returns the label's nodes in the runners file, or else the label itself.
  [[nodiscard]] std::vector<std::string> nodes_of(const std::string& label) const;
  [[nodiscard]] std::string launcher_in(const std::filesystem::path& folder,
                                        const std::string& label) const;
  [[nodiscard]] SiteEntry entry_for(const std::string& label) const;

  std::filesystem::path path_;  ///< It is empty if there is no file.
  SiteFile file_;
  matrix::Runners runners_;
  std::optional<bool> exclusive_;
  std::string nodes_;
};

}  // namespace infersweep::runners
