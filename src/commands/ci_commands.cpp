#include <algorithm>

#include "ci/collection.hpp"
#include "ci/comment.hpp"
#include "ci/data_branch.hpp"
#include "ci/gate_result.hpp"
#include "ci/planning.hpp"
#include "ci/shard_run.hpp"
#include "ci/sharding.hpp"
#include "commands/commands.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "platform/machine.hpp"
#include "tables/table.hpp"
#include "terminal/diagnostics.hpp"
#include "yaml/yaml_reader.hpp"

namespace infersweep::cli {
namespace {

/// To one of the files through which a step speaks to GitHub Actions, if we run there.
void tell_github(const char* variable, const std::string& text) {
  if (const std::optional<std::string> file = environment_variable(variable)) {
    File(*file, File::Mode::append).write(text);
  }
}

ci::Settings settings_of(const CiFlags& flags) {
  if (flags.settings != CiFlags().settings && !is_file(flags.settings)) {
    fail("there is no file {}", flags.settings.string());
  }
  return ci::read_settings(flags.settings);
}

ci::Trigger trigger_for(const CiFlags& flags) {
  ci::Trigger trigger{.base_ref = flags.base_ref.empty() ? "HEAD" : flags.base_ref};
  if (const std::optional<JsonField> event = ci::github_event(); event && flags.base_ref.empty()) {
    trigger = ci::trigger_of(*event);
  }
  for (const std::string& label : flags.labels) {
    if (!ci::is_our_label(label)) {
      fail<UsageError>("'{}' is no label of a sweep, as sweep-enabled is", printable(label));
    }
    trigger.labels.push_back(label);
  }
  return trigger;
}

void print_lines(const std::vector<std::string>& lines, const char* start) {
  for (const std::string& line : lines) {
    print_diagnostic("{}{}\n", start, printable(line, 1000));
  }
}

std::string link_to_run() {
  const auto part = [](const char* name) { return environment_variable(name).value_or(""); };
  if (part("GITHUB_RUN_ID").empty()) {
    return "";
  }
  return fmt::format("{}/{}/actions/runs/{}", part("GITHUB_SERVER_URL"), part("GITHUB_REPOSITORY"),
                     part("GITHUB_RUN_ID"));
}

/// Keeps the cause of a failure, for the comment.
ci::Plan plan_afresh(const CiFlags& flags, const ci::WorkFolder& folder) {
  fs::remove_all(folder / "plan");
  try {
    return ci::make_plan(settings_of(flags), trigger_for(flags), flags.config_key, folder);
  } catch (const Error& error) {
    make_folder(folder / "plan");
    write_file(folder.plan_error(), error.what());
    throw;
  }
}

void write_summaries(const ci::WorkFolder& folder,
                     const std::function<std::string(std::size_t)>& text_within) {
  const std::string comment = text_within(ci::max_comment_bytes);
  make_folder(folder / "verdict");
  write_file(folder.summary(), comment);
  tell_github("GITHUB_STEP_SUMMARY", text_within(ci::max_step_summary_bytes));
  fmt::print("{}", comment);
}

bool judge(const CiFlags& flags, const ci::WorkFolder& folder) {
  const ci::Plan plan = folder.read_plan();
  const ci::GateResult verdict(settings_of(flags), plan, folder);
  write_summaries(
      folder, [&](std::size_t limit) { return summary_of(verdict, plan, link_to_run(), limit); });
  try {
    verdict.write_report(folder / "verdict/report.html");
  } catch (const Error& error) {
    print_diagnostic("warning: there is no report: {}\n", error.what());
  }
  return verdict.passes();
}

JsonField require_event() {
  const std::optional<JsonField> event = ci::github_event();
  if (!event) {
    fail("GITHUB_EVENT_PATH is not set");
  }
  return *event;
}

}  // namespace

int ci_check(const CiFlags& flags) {
  const fs::path file = settings_of(flags).changelog;
  Problems problems;
  problems.enter_file(file);
  matrix::check_final_newline(decode_text_file(read_file(file, max_yaml_bytes)), problems);
  problems.throw_if_any();
  return 0;
}

int ci_plan(const CiFlags& flags) {
  const ci::WorkFolder folder(flags.folder);
  const ci::Plan plan = plan_afresh(flags, folder);
  folder.write_plan(plan);

  std::string outputs = fmt::format("fail-fast={}\npublishes={}\n", plan.fail_fast,
                                    !plan.branch.empty() && !plan.shards.empty());
  for (const char* bucket : ci::buckets) {
    outputs += fmt::format("{}={}\n", bucket, ci::matrix_of(plan.shards, bucket));
  }
  tell_github("GITHUB_OUTPUT", outputs);

  results::Table table{{{"Shard"}, {"Runner"}, {"Points", true}, {"First"}}};
  for (const ci::Shard& shard : plan.shards) {
    table.rows.push_back({shard.id, shard.label, std::to_string(shard.points.size()), shard.title});
  }
  fmt::print("{}", plan.shards.empty() ? "" : render_text(table));
  print_lines(plan.reasons_to_hold, "warning: ");
  print_lines(plan.unlisted, "warning: this launch has changed with no changelog entry: ");
  print_lines(plan.notes, "note: ");
  return 0;
}

int ci_shard(const CiFlags& flags) {
  catch_interrupts();
  const ci::Settings settings = settings_of(flags);
  const ci::WorkFolder folder(flags.folder);
  const ci::Plan plan = folder.read_plan();
  if (!flags.shard.empty() && std::ranges::count(plan.shards, flags.shard, &ci::Shard::id) == 0) {
    fail("the plan has no shard '{}'", printable(flags.shard));
  }
  const fs::path& programs = flags.base_programs;
  if (!programs.empty() && !is_file(programs / "infersweep-engine")) {
    fail("{} has no infersweep-engine", programs.string());
  }
  const ci::ShardContext context{settings, plan, folder,
                                 programs.empty() ? "" : fs::absolute(programs), flags.eval};
  bool all_ok = true;
  for (const ci::Shard& shard : plan.shards) {
    if (!flags.shard.empty() && shard.id != flags.shard) {
      continue;
    }
    print_diagnostic("Shard {}: {}\n", shard.id, shard.title);
    all_ok = ci::run_shard(shard, context) && all_ok;
    if (!all_ok && (plan.fail_fast || shard.bucket == "canary")) {
      break;
    }
  }
  return all_ok ? 0 : exit_failure;
}

int ci_collect(const CiFlags& flags) {
  const ci::WorkFolder folder(flags.folder);
  const ci::Collected collected = ci::collect(folder.read_plan(), folder, flags.evals);
  print_lines(collected.missing_shards, "error: this shard is missing or did not end: ");
  return collected.missing_shards.empty() ? 0 : exit_failure;
}

int ci_metadata(const CiFlags& flags) {
  const ci::WorkFolder folder(flags.folder);
  const std::string metadata = folder.read_plan().metadata;
  make_folder(folder / "results");
  write_file(folder / "results/changelog_metadata.json", metadata + "\n");
  return 0;
}

int ci_success_rate(const CiFlags& flags) {
  results::Table table{{{"Hardware"}, {"Succeeded", true}, {"Attempts", true}}};
  for (const results::SuccessCount& count : ci::count_successes(ci::WorkFolder(flags.folder))) {
    table.rows.push_back(
        {count.hardware, std::to_string(count.succeeded), std::to_string(count.total)});
  }
  fmt::print("{}", render_text(table));
  return 0;
}

int ci_compare(const CiFlags& flags) {
  const ci::WorkFolder folder(flags.folder);
  try {
    return judge(flags, folder) ? 0 : exit_failure;
  } catch (const Error& error) {
    write_summaries(folder, [&](std::size_t limit) {
      const std::string cause(utf8_prefix(error.what(), limit / 4));
      return "## The sweep fails: it has no verdict\n\n" + results::markdown_block(cause, "text");
    });
    return exit_failure;
  }
}

int ci_comment(const CiFlags& flags) {
  const std::string text = read_file(ci::WorkFolder(flags.folder).summary(), ci::max_comment_bytes);
  if (!ci::post_comment(ci::GitHub::from_environment(), require_event(), text)) {
    print_diagnostic("No open pull request has this commit as its head\n");
  }
  return 0;
}

int ci_publish(const CiFlags& flags) {
  const ci::WorkFolder folder(flags.folder);
  const ci::Plan plan = folder.read_plan();
  if (plan.branch.empty()) {
    fail("only the sweep of a push is published");
  }
  static_cast<void>(ci::Collected::read(folder, false));
  const std::string branch = settings_of(flags).data_branch;
  if (branch == plan.branch) {
    fail("the data branch must be another than '{}', which is measured", printable(branch));
  }
  ci::DataBranch(branch).publish(plan.name, folder / "results");
  print_diagnostic("The run {} is on the branch {}\n", plan.name, printable(branch));
  return 0;
}

int ci_baseline(const CiFlags& flags) {
  const std::string name = settings_of(flags).data_branch;
  const ci::DataBranch branch(name);
  if (!branch.fetch()) {
    fail("the remote 'origin' has no branch '{}' yet", printable(name));
  }
  print_diagnostic("Stored {} in {}\n", count_of(branch.import_all(flags.database), "run"),
                   flags.database.string());
  return 0;
}

int ci_admit() {
  const std::string label = ci::trigger_of(require_event()).lacking_approval;
  if (!label.empty()) {
    fail("this is a fork's commit, and its pull request lacks the label {}", printable(label));
  }
  return 0;
}

}  // namespace infersweep::cli
