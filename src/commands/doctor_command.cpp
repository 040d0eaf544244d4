#include <algorithm>
#include <set>

#include "commands/commands.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"
#include "json/json_values.hpp"
#include "matrix/expand.hpp"
#include "plan/flag_fit.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"
#include "platform/process.hpp"
#include "tables/table.hpp"
#include "worker/flag_check.hpp"

namespace infersweep::cli {
namespace {

/// The engine does the looking, in a process of its own, since a broken driver may crash or hang.
int list_devices(const std::string& format) {
  constexpr double deadline_seconds = 300;
  Process engine(
      {.argv = {(program_folder() / "infersweep-engine").string(), "doctor", "--format", format}});
  const std::optional<ExitStatus> status = engine.wait(deadline_seconds);
  if (!status) {
    fail("examining the devices took over {} s; a GPU driver may be stuck", deadline_seconds);
  }
  if (status->signal != 0 || status->code != 0) {
    fail("infersweep-engine {} while it examined the devices", status->describe());
  }
  return 0;
}

/// What was found of one program, over all the jobs of one config that launch it.
struct Finding {
  std::set<std::string> flags;
  std::set<std::string> unknown;
  std::map<std::string, std::string> changes;  ///< As a launch would make them.
  std::string problem;                         ///< Why they could not be checked.

  void add(const plan::PlannedProcess& process, const sweep::HelpReader::Answer& help) {
    for (const plan::PlannedFlag& flag : process.flags) {
      flags.insert(flag.name);
    }
    const plan::FlagFit fit = plan::fit_flags(process, help.text);
    problem = fit.is_checked || !help.problem.empty() ? help.problem
                                                      : "its help lists none of the planned flags";
    unknown.insert(fit.unknown.begin(), fit.unknown.end());
    unknown.insert(fit.doubtful.begin(), fit.doubtful.end());
    changes.insert(fit.changes.begin(), fit.changes.end());
  }

  [[nodiscard]] const char* status() const {
    if (!problem.empty()) {
      return "unchecked";
    }
    if (flags.empty()) {
      return "nothing to check";
    }
    return unknown.empty() ? "ok" : "unknown flags";
  }
};

/// By config, command and where it runs.
using Findings = std::map<std::array<std::string, 3>, Finding>;

void examine(const sweep::JobPlan& plan, sweep::HelpReader& reader, Findings& findings) {
  if (plan.launch.is_elsewhere) {
    // A launcher might take --help for the real thing.
    findings[{plan.job.setup.config_key, "-", "its own launcher or server"}];
    return;
  }
  for (const plan::PlannedProcess& process : plan.launch.processes) {
    if (process.flags.empty()) {
      continue;
    }
    const auto words = plan::symbolic_words(process.help);
    const std::string home = plan.settings.describe_home_of(process.image);
    Finding& finding = findings[{plan.job.setup.config_key, join(words, " "),
                                 home.empty() ? "this machine" : home}];
    const sweep::HelpReader::Answer& help = reader.help_of(plan, process);
    finding.add(process, help);
  }
}

void print_findings(const Findings& findings, const std::string& format) {
  results::Sheet sheet{{{{"Config"}, {"Command"}, {"In"}, {"Flags", true}, {"Status"}}}};
  JsonArrayText rows;
  for (const auto& [names, finding] : findings) {
    const auto& [config, command, home] = names;
    sheet.table.rows.push_back(
        {config, command, home, std::to_string(finding.flags.size()), finding.status()});
    if (!finding.problem.empty()) {
      sheet.notes.push_back(fmt::format("{}: {}", config, finding.problem));
    } else if (!finding.unknown.empty()) {
      sheet.notes.push_back(
          fmt::format("{}: the help does not list {}", config,
                      join({finding.unknown.begin(), finding.unknown.end()}, ", ")));
    }
    for (const auto& [flag, replacement] : finding.changes) {
      sheet.notes.push_back(
          fmt::format("{}: {}", config, plan::describe_change(flag, replacement)));
    }
    rows.add({{"config_key", config},
              {"command", command},
              {"runs_in", home},
              {"status", finding.status()},
              {"flags", finding.flags},
              {"unknown_flags", finding.unknown},
              {"flag_changes", finding.changes},
              {"problem", finding.problem}});
  }
  fmt::print("{}", format == "json" ? rows.finish() : render_text(sheet));
}

}  // namespace

int doctor(const DoctorFlags& flags) {
  if (flags.configs.files.configs.empty()) {
    return list_devices(flags.format);
  }
  catch_interrupts();
  const matrix::Inputs inputs = matrix::load_inputs(flags.configs.files);
  const matrix::Matrix matrix =
      matrix::to_jobs(matrix::require_rows(inputs.configs, inputs.runners, flags.filters));
  const recipes::RecipeBook recipes(flags.configs.recipe_folders);
  const runners::Site site(flags.site, inputs.runners);
  sweep::HelpReader reader;
  Findings findings;
  for (const Job& job : matrix.jobs) {
    try {
      examine(sweep::plan_job(job, recipes, site), reader, findings);
    } catch (const Error& error) {
      findings[{job.setup.config_key, "-", "-"}].problem = error.what();
    }
  }
  print_findings(findings, flags.format);
  const bool all_ok = std::ranges::all_of(findings, [](const auto& named) {
    return named.second.problem.empty() && named.second.unknown.empty();
  });
  return all_ok ? 0 : exit_failure;
}

}  // namespace infersweep::cli
