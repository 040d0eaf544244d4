#include "commands/consent.hpp"

#include <algorithm>
#include <iostream>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/machine.hpp"
#include "platform/standard_streams.hpp"
#include "secrets/secrets.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::cli {
namespace {

/// A load's options may name a file of ours, which would be sent to the server.
std::string describe_inputs(const Job& job, const eval::Gsm8kOptions& eval) {
  std::string text = fmt::format("  model: {}\n", job.setup.model_path);
  for (const auto& [name, values] : job.setup.load) {
    text += fmt::format("  load option: {} {}\n", name, join(values, " "));
  }
  if (job.run_eval) {
    text += fmt::format("  eval data: {} {}\n", eval.data.string(), eval.examples.string());
  }
  return text;
}

}  // namespace

void obtain_consent(const DryRun& run, bool has_consent) {
  print_diagnostic(
      "These points were imported, or you have no record of measuring them, so somebody else may "
      "have chosen all of this:\n");
  run.for_each_job([&](const DryRunJob& point) {
    const auto task = std::ranges::find(run.tasks, point.job, &sweep::Task::job);
    const std::string text = describe_plan(point) + describe_inputs(*point.job, *task->eval);
    for (const std::string_view line : split(trim(text), '\n')) {
      print_diagnostic("{}\n", printable(line, text.size()));  // No control code may hide a line.
    }
  });
  if (has_consent) {
    return;
  }
  if (!is_terminal(stdin)) {
    fail("nothing was run; if you trust these commands and addresses, add --yes");
  }
  print_diagnostic("Run them? [y/N] ");
  std::string answer;
  std::getline(std::cin, answer);
  if (!is_among(to_lower(trim(answer)), {"y", "yes"})) {
    fail("nothing was run");
  }
}

void withhold_keys(const std::vector<std::string>& passed) {
  std::vector<std::string> withheld;
  for (const auto& [name, value] : environment_variables()) {
    const bool is_sites = name.starts_with("SLURM_") || name.starts_with("APPTAINER_");
    if (is_secret_name(name) && !is_sites && !value.empty() &&
        std::ranges::count(passed, name) == 0) {
      withheld.push_back(name);
    }
  }
  if (!withheld.empty()) {
    print_diagnostic("note: imported points do not get {}; --pass-variable NAME gives them one\n",
                     join(withheld, ", "));
  }
  std::ranges::for_each(withheld, unset_variable);
}

}  // namespace infersweep::cli
