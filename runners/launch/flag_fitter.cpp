#include "runners/launch/flag_fitter.hpp"

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"
#include "runners/failure.hpp"

namespace infersweep::runners {
namespace {

Argv resolve(const std::vector<plan::Text>& words, const plan::Endpoints& endpoints,
             const std::string& folder) {
  Argv argv;
  argv.reserve(words.size());
  for (const plan::Text& word : words) {
    argv.push_back(word.resolve(endpoints, folder));
  }
  return argv;
}

/// It lies beside the work folders, whose names are the sweep's id and then the launch's number.
fs::path cache_file_for(const Launch& launch, const plan::PlannedProcess& planned,
                        const StartedProcess& process, const Survey& node) {
  const std::string launch_name = launch.work_folder.filename();
  const plan::LaunchPlan asking = {{{.image = planned.image,
                                     .argv = planned.help,
                                     .environment = planned.environment,
                                     .setup = planned.setup}}};
  const std::string engine = fmt::format(
      "{} {} {}", plan::describe(asking, [&](const std::string&) { return process.home; }),
      launch.settings.entry, process.image.digest.empty() ? node.host : process.image.digest);
  return launch.work_folder.parent_path() /
         fmt::format("{}-{:016x}.help", launch_name.substr(0, launch_name.rfind('-')),
                     stable_hash(engine));
}

}  // namespace

FlagFitter::FlagFitter(const Launch& launch, plan::PlannedProcess planned,
                       const StartedProcess& process, const Survey& node)
    : planned_(std::move(planned)),
      folder_(launch.folder()),
      start_(launch.folder() / safe_file_name(process.name)),
      cache_file_(cache_file_for(launch, planned_, process, node)),
      cached_help_(read_tail(cache_file_, 8 * mebibyte)) {}

Argv FlagFitter::command(const plan::Endpoints& endpoints) const {
  return start_.command(cached_help_.empty() ? resolve(planned_.help, endpoints, folder_) : Argv(),
                        resolve(plan::candidate_words(planned_), endpoints, folder_));
}

bool FlagFitter::fit(plan::PlannedProcess& planned, StartedProcess& process,
                     const plan::Endpoints& endpoints) {
  if (!chosen_.empty()) {
    return true;
  }
  const std::optional<HelpAnswer> answer =
      cached_help_.empty() ? start_.answer() : HelpAnswer{cached_help_};
  if (!answer) {
    return false;
  }
  const plan::FlagFit fit = plan::fit_flags(planned_, answer->exit_code == 0 ? answer->text : "");
  if (!fit.is_checked) {
    process.why_unchecked = answer->exit_code == 0
                                ? "its help lists none of them"
                                : fmt::format("its help exited with code {}: {}", answer->exit_code,
                                              printable(last_line(answer->text), 300));
  } else if (cached_help_.empty()) {
    write_file(cache_file_, answer->text);
  }
  if (!fit.unknown.empty()) {
    throw ClassedError(
        {Failure::Class::config,
         fmt::format("in this version, the {} process has no flag {}; for one that its help only "
                     "hides, add 'where-missing: {{FLAG: keep}}' beside it",
                     process.name, printable(plan::describe_unknown(fit, answer->text), 600))});
  }
  planned.argv = plan::fitted_argv(planned_, fit);
  planned.flags.clear();  // They name places in the earlier argv.
  process.command.argv = resolve(planned.argv, endpoints, folder_);
  process.flag_changes = fit.changes;
  chosen_ = fit.chosen;
  return true;
}

}  // namespace infersweep::runners
