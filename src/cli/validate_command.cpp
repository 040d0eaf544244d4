#include <fmt/core.h>

#include "base/strings.hpp"
#include "cli/commands.hpp"
#include "cli/preflight.hpp"

namespace infersweep::cli {

int validate(const ConfigFlags& flags) {
  const std::vector<matrix::Config> configs = matrix::load_configs(flags.files);
  const matrix::Matrix matrix = matrix::expand(configs, {});
  warn_about_jobs(matrix, recipes::RecipeBook(flags.recipe_folders));
  if (!matrix.skipped.empty()) {
    fmt::print(stderr, "warning: 'run' skips multi-node and agentic points; there are {}\n",
               matrix.skipped.size());
  }
  fmt::print("valid: {}, {}\n", count_of(configs.size(), "config"),
             count_of(matrix.jobs.size(), "job"));
  return 0;
}

}  // namespace infersweep::cli
