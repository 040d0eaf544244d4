#include "runners/slurm/clusters.hpp"

#include <fmt/core.h>

#include "core/strings.hpp"
#include "platform/machine.hpp"

namespace infersweep::runners::slurm {

JobId JobId::parse(std::string_view text) {
  const auto parts = split(text, ';');
  return {std::string(parts.front()), std::string(parts.size() > 1 ? parts[1] : "")};
}

std::string JobId::describe() const {
  return cluster.empty() ? number : fmt::format("{} of the cluster {}", number, cluster);
}

std::string clusters_chosen_by(const std::vector<std::string>& sbatch_options) {
  // As in sbatch, each of these overrules those before it.
  std::string clusters = environment_variable("SBATCH_CLUSTERS").value_or("");
  clusters = environment_variable("SLURM_CLUSTERS").value_or(clusters);
  bool is_value = false;
  for (const std::string& word : sbatch_options) {
    if (is_value) {
      clusters = word;
    } else if (word.starts_with("--clusters=") || word.starts_with("--cluster=")) {
      clusters = word.substr(word.find('=') + 1);
    } else if (word.starts_with("-M")) {
      clusters = trim(std::string_view(word).substr(2));
    }
    is_value = is_among(word, {"--clusters", "--cluster", "-M"});
  }
  return clusters;
}

}  // namespace infersweep::runners::slurm
