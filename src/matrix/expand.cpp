#include "matrix/expand.hpp"

#include <set>
#include <utility>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"

namespace infersweep::matrix {
namespace {

/// Null if the row can run.
const char* obstacle_of(const Row& row) {
  if (row.curve->agentic) {
    return "replay agentic traces";
  }
  if (row.config->multinode) {
    return "run multi-node rows";
  }
  return row.config->disaggregated ? "run disaggregated rows" : nullptr;
}

}  // namespace

Matrix to_jobs(const std::vector<Row>& rows) {
  Matrix matrix;
  for (const Row& row : rows) {
    const Config& config = *row.config;
    if (const char* obstacle = obstacle_of(row)) {
      matrix.skipped.push_back(fmt::format("{}: {} at conc {}: this version cannot {}",
                                           config.location_of(*row.curve), config.setup.config_key,
                                           fmt::join(row.concurrencies, " "), obstacle));
      continue;
    }
    Job job{config.setup, row.curve->topology, row.curve->lengths, row.concurrencies.front()};
    job.topology.ep = row.ep;
    job.run_eval = row.run_eval.value_or(false);
    matrix.jobs.push_back(std::move(job));
  }
  return matrix;
}

std::vector<Row> require_rows(const std::vector<Config>& configs, const Runners& runners,
                              const Filters& filters) {
  std::vector<Row> rows = select_rows(configs, runners, filters);
  if (!rows.empty()) {
    return rows;
  }
  std::set<std::string> offers;
  const Curve* previous = nullptr;
  for (const Row& row : select_rows(configs, runners, {.config_keys = filters.config_keys})) {
    if (const Curve& curve = *row.curve; std::exchange(previous, &curve) != &curve) {
      const Setup& setup = row.config->setup;
      offers.insert(fmt::format("{} {} on {}, {} at conc {}", setup.precision, setup.framework,
                                setup.runner, curve.agentic ? "agentic" : curve.lengths.tag(),
                                fmt::join(curve.concurrencies(), " ")));
    }
  }
  fail("the filters leave no job; the selected configs have {}",
       printable(join({offers.begin(), offers.end()}, "; "), 400));
}

}  // namespace infersweep::matrix
