#include "runners/launch/flag_fitter.hpp"

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"
#include "runners/failure.hpp"

namespace infersweep::runners {
namespace {

/// Its arguments are the two files, the number of the help command's words, those words, and the
/// candidates. The choice is a line with a 1 or a 0 for each candidate. Only the first task of an
/// MPI job runs the help.
constexpr const char* holding_script = R"sh(help=$1; choice=$2; count=$3; shift 3
run_first() {
  all=$#; taken=0
  for word do
    [ $taken -lt "$count" ] && set -- "$@" "$word"
    taken=$((taken + 1))
  done
  shift $all
  "$@"
}
if [ "${INFERSWEEP_MPI_NODE:-0}${INFERSWEEP_MPI_LOCAL_RANK:-0}" = 00 ]; then
  (
    [ -z "$INFERSWEEP_MPI_VARIABLES" ] || unset $INFERSWEEP_MPI_VARIABLES
    run_first "$@"
  ) >> "$help" 2>&1 < /dev/null
  printf '\nthe help ended with code %s\n' $? >> "$help" || exit
fi
shift "$count"
until read -r chosen < "$choice"; do
  [ -e "$choice" ] && sleep 0.1 || exit
done
for word do
  shift
  case $chosen in 1*) set -- "$@" "$word" ;; esac
  chosen=${chosen#?}
done
)sh";

constexpr std::string_view ending = "the help ended with code ";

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
                       const StartedProcess& process, const Survey& node, Argv starter)
    : planned_(std::move(planned)),
      starter_(std::move(starter)),
      folder_(launch.folder()),
      scratch_(process.scratch),
      start_(launch.folder() / safe_file_name(process.name)),
      cache_file_(cache_file_for(launch, planned_, process, node)),
      cached_help_(read_tail(cache_file_, 8 * mebibyte)) {}

Argv FlagFitter::resolve(const std::vector<plan::Text>& words,
                         const plan::Endpoints& endpoints) const {
  return to_vector(
      words, [&](const plan::Text& word) { return word.resolve(endpoints, folder_, scratch_); });
}

Argv FlagFitter::command(const plan::Endpoints& endpoints) const {
  Argv candidates = resolve(plan::candidate_words(planned_), endpoints);
  candidates.insert(candidates.begin(), starter_.begin(), starter_.end());
  return start_.command(cached_help_.empty() ? resolve(planned_.help, endpoints) : Argv(),
                        candidates);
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
  process.command.argv = resolve(planned.argv, endpoints);
  process.flag_changes = fit.changes;
  chosen_ = fit.chosen;
  chosen_.insert(chosen_.begin(), starter_.size(), true);
  return true;
}

// The files are there from the start, since NFS remembers for a while that a file was missing. An
// image's user may be anybody, and so may a container's root on NFS.
HeldStart::HeldStart(const fs::path& record)
    : help_file_(record.string() + ".help"), choice_file_(record.string() + ".choice") {
  const auto allow = [](const fs::path& path, fs::perms more) {
    std::error_code has_no_permissions;
    fs::permissions(path, more, fs::perm_options::add, has_no_permissions);
  };
  make_folder(record.parent_path());
  write_file(help_file_, "");
  write_file(choice_file_, "");
  allow(record.parent_path(), fs::perms::group_exec | fs::perms::others_exec);
  allow(help_file_, fs::perms::group_write | fs::perms::others_write);
  allow(choice_file_, fs::perms::group_read | fs::perms::others_read);
}

Argv HeldStart::command(const Argv& help, const Argv& candidates) const {
  Argv whole = {"/bin/sh",
                "-c",
                std::string(holding_script) + restricted_exec,
                "start",
                help_file_,
                choice_file_,
                std::to_string(help.size())};
  whole.insert(whole.end(), help.begin(), help.end());
  whole.insert(whole.end(), candidates.begin(), candidates.end());
  return whole;
}

std::optional<HelpAnswer> HeldStart::answer() const {
  std::string text = read_tail(help_file_, 8 * mebibyte);
  const std::string_view last = last_line(text);
  if (!last.starts_with(ending) || !text.ends_with('\n')) {
    return std::nullopt;
  }
  const auto code = static_cast<int>(parse_integer(last.substr(ending.size())).value_or(1));
  text.resize(text.rfind(ending));
  return HelpAnswer{std::move(text), code};
}

void HeldStart::release(const std::vector<bool>& chosen) const {
  std::string line;
  for (const bool is_chosen : chosen) {
    line += is_chosen ? '1' : '0';
  }
  File(choice_file_, File::Mode::append).write(line + "\n");
}

void HeldStart::remove_files() const {
  std::error_code are_gone;
  fs::remove(help_file_, are_gone);
  fs::remove(choice_file_, are_gone);
}

}  // namespace infersweep::runners
