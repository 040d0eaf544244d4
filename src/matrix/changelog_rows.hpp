#pragma once

#include <functional>
#include <vector>

#include "json/json.hpp"
#include "matrix/changelog.hpp"
#include "matrix/inputs.hpp"
#include "matrix/rows.hpp"

namespace infersweep::matrix {

struct ChangelogOptions {
  bool trims = false;  ///< Each curve keeps only its lowest concurrency.
  bool evals_only = false;
  bool all_evals = false;
};

struct ChangedRows {
  std::vector<Row> throughput;
  std::vector<Row> evals;
};

/// Returns the rows that the entries ask for. `base` is called only for append-only entries.
/// Throws, with the changelog's line, for a key that matches nothing.
ChangedRows rows_of_changelog(const Changelog& changelog, const Inputs& inputs,
                              const ChangelogOptions& options, const std::function<Inputs()>& base);

/// Returns each config once, in the order of the entry's keys.
std::vector<const Config*> configs_of(const ChangelogEntry& entry, const std::string& file,
                                      const Inputs& inputs);

// These return what InferenceX's workflow gets for a changelog, in April's form if every config is.

Json changelog_metadata(const Changelog& changelog, const Inputs& inputs,
                        const std::string& base_ref, const std::string& head_ref);

Json bucketed_matrix(const ChangedRows& rows, const Inputs& inputs, const Json& metadata);

}  // namespace infersweep::matrix
