// A master config, from its YAML to the launches of its first and last jobs.

#include <nlohmann/json.hpp>

#include "fuzz/target.hpp"
#include "matrix/evals.hpp"
#include "matrix/expand.hpp"
#include "matrix/row_json.hpp"
#include "planning/job_hashes.hpp"

namespace infersweep::fuzz {
namespace {

void plan(Job job) {
  static const recipes::RecipeBook recipes({});
  static const runners::Site site(scratch_file("site.yaml", "runners: {}"));
  sweep::adopt_tunings(job, recipes, site);
  sweep::server_key_of(sweep::plan_job(job, recipes, site));
}

void take_config(std::string_view yaml) {
  Problems problems;
  const std::vector<matrix::Config> configs =
      matrix::read_configs({scratch_file("master.yaml", yaml)}, problems);
  problems.throw_if_any();
  std::vector<matrix::Row> rows = matrix::require_rows(configs, {}, {});
  matrix::select_evals(rows, matrix::Evals::some);
  rows = {rows.front(), rows.back()};
  expect_no_error([&] {
    for (const matrix::Row& row : rows) {
      to_text(matrix::to_json(row));
      to_text(matrix::to_bucket_json(row));
    }
  });
  for (const Job& job : matrix::to_jobs(rows).jobs) {
    plan(job);
  }
}

std::vector<std::string> config_seeds() {
  std::vector<std::string> files = {source_file("configs/cpu.yaml")};
  for (const char* folder : {"configs/examples", "configs/reference"}) {
    for (const fs::path& file : list_folder(source_path(folder))) {
      if (is_file(file)) {
        files.push_back(source_file(file));
      }
    }
  }
  return files;
}

}  // namespace

Target config_target() {
  return {"config", take_config, config_seeds};
}

}  // namespace infersweep::fuzz
