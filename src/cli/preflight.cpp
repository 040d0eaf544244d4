#include "cli/preflight.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/machine.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"
#include "fit/warnings.hpp"
#include "runners/launch/placement.hpp"
#include "sweep/job_plan.hpp"

namespace infersweep::cli {
namespace {

struct Warning {
  std::string text;
  std::vector<std::string> config_keys;
};

void add_warning(std::vector<Warning>& warnings, const std::string& text, const matrix::Job& job) {
  auto warning = std::ranges::find(warnings, text, &Warning::text);
  if (warning == warnings.end()) {
    warning = warnings.insert(warning, {text});
  }
  if (warning->config_keys.empty() || warning->config_keys.back() != job.setup.config_key) {
    warning->config_keys.push_back(job.setup.config_key);
  }
}

std::vector<std::string> surprises_in(const sweep::JobPlan& plan, const matrix::Job& as_written,
                                      const runners::Site& site) {
  const matrix::Setup& setup = as_written.setup;
  if (plan.settings.entry.empty()) {
    return {site.explain_unserved(setup.runner)};
  }
  std::vector<std::string> surprises;
  if (!setup.image.empty() && plan.settings.describe_home_of(setup.image).empty()) {
    surprises.emplace_back("the engine runs outside any container; 'image' is only a label");
  }
  if (plan.job.setup.revision != setup.revision) {
    surprises.push_back(fmt::format("the site's folder {} stands in for the revision {}",
                                    plan.job.setup.model_path, setup.revision));
  }
  if (plan.launch.nodes() > 1 && !plan.settings.slurm) {
    surprises.push_back(fmt::format("its {} nodes are all this machine", plan.launch.nodes()));
  }
  return surprises;
}

}  // namespace

void print_warnings(const matrix::Problems& warnings) {
  for (const std::string& line : warnings.lines()) {
    fmt::print(stderr, "warning: {}\n", line);
  }
}

void warn_about_fit(const std::vector<matrix::Row>& rows) {
  matrix::Problems warnings(matrix::max_rows);
  try {
    fit::Catalogue catalogue(data_folder() / "configs");
    fit::warn_about_rows(rows, catalogue, warnings);
  } catch (const Error& error) {
    warnings.add_located(fmt::format("models are not checked against GPUs: {}", error.what()));
  }
  print_warnings(warnings);
}

std::size_t warn_about_jobs(const matrix::Matrix& matrix, const recipes::RecipeBook& recipes,
                            const runners::Site& site) {
  std::vector<Warning> warnings;
  std::size_t unrunnable = 0;
  for (const matrix::Job& job : matrix.jobs) {
    try {
      const sweep::JobPlan plan = sweep::plan_job(job, recipes, site);
      runners::check_node_size(plan.launch, plan.settings);
      for (const std::string& surprise : surprises_in(plan, job, site)) {
        add_warning(warnings, surprise, job);
      }
    } catch (const Error& error) {
      ++unrunnable;
      add_warning(warnings, error.what(), job);
    }
  }
  for (const Warning& warning : warnings) {
    const std::size_t others = warning.config_keys.size() - 1;
    fmt::print(stderr, "warning: {}{}: {}\n", warning.config_keys.front(),
               others == 0 ? "" : " and " + count_of(others, "other"),
               printable(warning.text, 1000));
  }
  return unrunnable;
}

}  // namespace infersweep::cli
