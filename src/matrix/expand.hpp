#pragma once

#include <string>
#include <vector>

#include "matrix/rows.hpp"

namespace infersweep::matrix {

/// A job of a row of a kind that no sweep can run.
struct UnsupportedJob {
  Job job;
  std::string reason;
};

struct Matrix {
  std::vector<Job> jobs;

  /// It has a line for each row of a kind that no sweep can run.
  std::vector<std::string> skipped;
  std::vector<UnsupportedJob> unsupported;  ///< These are the jobs of those rows.
};

Matrix to_jobs(const std::vector<Row>& rows);

/// Moves the eval of each job with forced acceptance into a job of its own, with real acceptance.
void separate_evals(std::vector<Job>& jobs);

/// Throws if a filter has a value that no config has, even without the other filters. Beside a
/// right value, a misspelt one would otherwise leave points out without a word.
void refuse_idle_filters(const std::vector<Config>& configs, const Filters& filters,
                         const std::vector<Row>& selected);

/// Does what select_rows does, but throws, saying what there is, if the filters leave nothing.
std::vector<Row> require_rows(const std::vector<Config>& configs, const Runners& runners,
                              const Filters& filters);

}  // namespace infersweep::matrix
