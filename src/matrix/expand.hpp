#pragma once

#include <string>
#include <vector>

#include "matrix/rows.hpp"

namespace infersweep::matrix {

struct Matrix {
  std::vector<Job> jobs;

  /// One line for each row of a kind that does not become a job.
  std::vector<std::string> skipped;
};

Matrix to_jobs(const std::vector<Row>& rows);

/// As select_rows, but throws, saying what there is, if the filters leave nothing.
std::vector<Row> require_rows(const std::vector<Config>& configs, const Runners& runners,
                              const Filters& filters);

}  // namespace infersweep::matrix
