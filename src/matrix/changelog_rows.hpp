#pragma once

#include <functional>
#include <vector>

#include "json/json.hpp"
#include "matrix/changelog.hpp"
#include "matrix/changelog_rows.hpp"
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

/// What the entries ask to be measured. `base` is called only for append-only entries. Throws, with
/// the changelog's line, for a key that matches nothing.
ChangedRows rows_of_changelog(const Changelog& changelog, const Inputs& inputs,
                              const ChangelogOptions& options, const std::function<Inputs()>& base);

/// Each config once, in the order of the entry's keys.
std::vector<const Config*> configs_of(const ChangelogEntry& entry, const std::string& file,
                                      const Inputs& inputs);

// What InferenceX's workflow gets for a changelog. It is in April's form if every config is.

Json changelog_metadata(const Changelog& changelog, const Inputs& inputs,
                        const std::string& base_ref, const std::string& head_ref);

Json bucketed_matrix(const ChangedRows& rows, const Inputs& inputs, const Json& metadata);

}  // namespace infersweep::matrix
