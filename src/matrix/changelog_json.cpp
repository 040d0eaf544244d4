#include "matrix/changelog_json.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "matrix/row_json.hpp"

namespace infersweep::matrix {
namespace {

bool is_august(const Inputs& inputs) {
  return std::ranges::count(inputs.configs, Dialect::august, &Config::dialect) > 0;
}

Json entry_as_json(const ChangelogEntry& entry, bool in_full) {
  Json fields = {{"config-keys", entry.config_keys},
                 {"description", entry.description},
                 {"pr-link", entry.link},
                 {"evals-only", entry.evals_only}};
  if (in_full || entry.all_evals || entry.append_only) {
    fields.update({{"all-evals", entry.all_evals}, {"append-only", entry.append_only}});
  }
  if (entry.min_prefill_ep) {
    fields["eval-min-prefill-ep"] = *entry.min_prefill_ep;
  }
  if (!entry.scenario_types.empty()) {
    fields["scenario-type"] = entry.scenario_types;
  }
  return fields;
}

}  // namespace

Json changelog_metadata(const Changelog& changelog, const Inputs& inputs,
                        const std::string& base_ref, const std::string& head_ref) {
  Json entries = Json::array();
  for (const ChangelogEntry& entry : changelog.entries) {
    entries.push_back(entry_as_json(entry, is_august(inputs)));
  }
  return {{"base_ref", base_ref}, {"head_ref", head_ref}, {"entries", entries}};
}

Json bucketed_matrix(const ChangedRows& rows, const Inputs& inputs, const Json& metadata) {
  Json matrix = {{"single_node", Json::object()},    {"multi_node", Json::object()},
                 {"evals", Json::array()},           {"agentic_evals", Json::array()},
                 {"multinode_evals", Json::array()}, {"multinode_agentic_evals", Json::array()},
                 {"changelog_metadata", metadata}};
  if (!is_august(inputs)) {
    matrix.erase("agentic_evals");
    matrix.erase("multinode_agentic_evals");
  }
  for (const Row& row : rows.throughput) {
    const std::string tag = row.curve->scenario.tag();
    matrix[row.config->multinode ? "multi_node" : "single_node"][tag].push_back(
        to_bucket_json(row));
  }
  for (const Row& row : rows.evals) {
    const std::string nodes = row.config->multinode ? "multinode_" : "";
    matrix[nodes + (row.curve->scenario.is_agentic() ? "agentic_evals" : "evals")].push_back(
        to_bucket_json(row));
  }
  return matrix;
}

}  // namespace infersweep::matrix
