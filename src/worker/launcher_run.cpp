#include "worker/launcher_run.hpp"

#include <algorithm>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "eval/gsm8k_files.hpp"
#include "inferencex/process.hpp"
#include "inferencex/result_row.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"
#include "runners/devices/reservation.hpp"

namespace infersweep::sweep {
namespace {

using Class = runners::Failure::Class;

constexpr const char* power_log = "gpu_metrics.csv";
constexpr const char* replay_server_log = "results/server.log";
constexpr const char* replay_records = "results/aiperf_artifacts/profile_export.jsonl";

bool has_scores(const fs::path& file) {
  return file.filename().native().starts_with("results") && file.extension() == ".json";
}

void copy_into(const fs::path& file, const fs::path& destination) {
  make_folder(destination.parent_path());
  fs::copy_file(file, destination, fs::copy_options::overwrite_existing);
}

/// Passes over what `set -x` and srun print after a script has failed.
std::string last_words_in(const fs::path& log) {
  const std::string tail = read_log_tail(log, 16 * kibibyte);
  std::string said;
  for (const std::string_view line : split(tail, '\n')) {
    const bool is_echo = line.starts_with('+') || (line.starts_with("srun: error: ") &&
                                                   contains(line, "Exited with exit code"));
    said += is_echo ? "" : std::string(line) + "\n";
  }
  return last_words_of(trim(said).empty() ? tail : said);
}

/// InferenceX's launchers give this name to their Slurm jobs.
std::string runner_name_in(const plan::LaunchPlan& plan) {
  for (const plan::PlannedProcess& process : plan.processes) {
    if (process.environment.contains("RUNNER_NAME")) {
      return process.environment.at("RUNNER_NAME").symbolic();
    }
  }
  return "";
}

}  // namespace

LauncherRun::LauncherRun(const LaunchSpec& launch, ProgressSink& progress)
    : launch_(launch), stem_(launch.service.result_stem) {
  const fs::path lock =
      runners::lock_folder() / fmt::format("folder-{:016x}", stable_hash(folder_.native()));
  const double deadline = monotonic_seconds() + launch.launcher_seconds;
  for (folder_lock_ = FileLock::try_to_take(lock); !folder_lock_;
       folder_lock_ = FileLock::try_to_take(lock)) {
    throw_if_interrupted();
    if (monotonic_seconds() > deadline) {
      fail("another launcher is still at work in {}", folder_.string());
    }
    progress.show({"waiting for another launcher in this folder", 0, true});
    sleep_seconds(0.2);
  }
  for (const fs::path& file : list_folder(folder_)) {
    earlier_[file] = last_written(file);
  }
  for (const char* name : {replay_server_log, replay_records}) {
    if (is_file(folder_ / name)) {
      earlier_[folder_ / name] = last_written(folder_ / name);
    }
  }
  jobs_.emplace(folder_, runner_name_in(launch.launch.plan), progress);
}

bool LauncherRun::is_new(const fs::path& file) const {
  return is_file(file) && !(earlier_.contains(file) && earlier_.at(file) == last_written(file));
}

std::vector<fs::path> LauncherRun::new_files() const {
  std::vector<fs::path> files = list_folder(folder_);
  std::erase_if(files, [&](const fs::path& file) { return !is_new(file); });
  return files;
}

std::vector<fs::path> LauncherRun::raw_results() const {
  std::vector<fs::path> files = new_files();
  std::erase_if(files, [&](const fs::path& file) {
    const std::string name = file.stem();
    return file.extension() != ".json" || (name != stem_ && !name.starts_with(stem_ + "_"));
  });
  return files;
}

void LauncherRun::await(runners::Deployment& deployment, const Job& job,
                        const std::function<void(std::string_view)>& on_wait) {
  constexpr double file_wait_seconds = 10;  // A cluster's file system may lag.
  const fs::path log = launch_.launch.log_of(launch_.service.process);
  const double deadline = monotonic_seconds() + launch_.launcher_seconds;
  std::optional<runners::EndedProcess> ended;
  while (!ended) {
    throw_if_interrupted();
    if (monotonic_seconds() > deadline) {
      fail("the launcher did not end within {}", format_duration(launch_.launcher_seconds));
    }
    on_wait(last_line(read_log_tail(log, kibibyte)));
    ended = deployment.find_ended(0.2);
  }
  has_ended_ = true;
  if (!ended->status.succeeded()) {
    const std::string last_words = last_words_in(log);
    ending_ =
        "the launcher " + ended->status.describe() + (last_words.empty() ? "" : ": " + last_words);
    return;
  }
  const auto has_results = [&] {
    return job.eval_only ? std::ranges::any_of(new_files(), has_scores) : !raw_results().empty();
  };
  for (const double end = monotonic_seconds() + file_wait_seconds;
       !has_results() && monotonic_seconds() < end;) {
    throw_if_interrupted();
    sleep_seconds(0.2);
  }
}

fs::path LauncherRun::raw_result_at(int concurrency) const {
  std::vector<std::string> others;
  for (const fs::path& file : raw_results()) {
    try {
      const std::string found = results::concurrency_of_raw_result(file);
      if (found == std::to_string(concurrency)) {
        return file;
      }
      others.push_back("one at concurrency " + found);
    } catch (const Error& error) {
      others.emplace_back(error.what());
    }
  }
  if (others.empty()) {
    // A launcher whose last command is `scancel` succeeds whatever came before.
    const std::string last_words =
        ending_.empty() ? last_words_in(launch_.launch.log_of(launch_.service.process)) : "";
    fail("the launcher left no new {}.json in {}{}", stem_, folder_.string(),
         last_words.empty() ? "" : "; its last words were: " + last_words);
  }
  fail("the launcher left no result at concurrency {}, but {}", concurrency, join(others, "; "));
}

/// The next launcher in this folder writes over them.
void LauncherRun::keep_server_logs(const fs::path& destination) const {
  for (const fs::path& log : {folder_ / "server.log", folder_ / replay_server_log}) {
    if (is_new(log)) {
      std::error_code is_unreadable;  // A container's root may own it, which spoils no result.
      fs::copy_file(log, destination / log.filename(), fs::copy_options::overwrite_existing,
                    is_unreadable);
    }
  }
}

/// InferenceX's scripts expect a clean checkout. If a replay dies at its start, they aggregate
/// whatever records lie there, under the labels of the present job.
void LauncherRun::refuse_earlier_replay() const {
  if (const fs::path records = folder_ / replay_records; is_file(records) && !is_new(records)) {
    fail(
        "{} is an earlier job's, so this aggregate may be too; if the launcher does not use that "
        "file, remove it",
        records.string());
  }
}

void LauncherRun::take(const JobSpec& spec, Outcome& outcome) const {
  keep_server_logs(outcome.folder);
  try {
    take_files(spec, outcome);
  } catch (const Error& error) {
    fail("{}{}{}", ending_, ending_.empty() ? "" : "; ", error.what());
  }
  outcome.reason = outcome.reason.empty() ? ending_ : outcome.reason;
}

void LauncherRun::take_files(const JobSpec& spec, Outcome& outcome) const {
  if (spec.job.eval_only) {
    outcome.from_launcher = results::sample_for(spec.job);
    outcome.status = results::Status::ok;
    take_eval(spec, outcome);
    if (!outcome.from_launcher->conditions.accuracy->reason.empty()) {
      outcome.from_launcher.reset();
      fail("the launcher left no new results*.json in {}", folder_.string());
    }
    return;
  }
  const fs::path file = raw_result_at(spec.job.concurrency);
  if (spec.job.scenario.is_agentic() && !spec.job.roles) {
    refuse_earlier_replay();
  }
  copy_into(file, outcome.folder / "raw.json");
  if (std::ranges::count(new_files(), folder_ / power_log) > 0) {
    copy_into(folder_ / power_log, outcome.folder / power_log);
  }
  results::JobVariables variables{.job = spec.job, .power_log = outcome.folder / power_log};
  if (variables.job.roles && contains(file.stem().native(), "_gpus_")) {
    variables.job.roles->prefill_gpus = 0;  // So the name says how many it really used.
  }
  results::Sample sample =
      results::process_result(variables, file.parent_path() / file.stem()).sample;
  sample.point.model = sample.conditions.model = spec.job.setup.model;
  outcome.reason = results::fault_in_raw_result(file, spec.job);
  outcome.from_launcher = std::move(sample);
  outcome.status = outcome.reason.empty() ? results::Status::ok : results::Status::invalid;
  if (!outcome.reason.empty()) {
    outcome.failure = {Class::validity, outcome.reason};
  } else if (spec.job.takes_eval()) {
    take_eval(spec, outcome);
  }
}

void LauncherRun::take_eval(const JobSpec& spec, Outcome& outcome) const {
  std::optional<results::Accuracy>& accuracy = outcome.from_launcher->conditions.accuracy;
  accuracy = {"skipped", "the launcher left no GSM8K result"};
  for (const fs::path& file : new_files()) {
    const std::string name = file.filename();
    if (has_scores(file) || name == "meta_env.json") {
      copy_into(file, outcome.folder / "eval" / name);
    }
    const auto scored = has_scores(file) ? eval::read_lm_eval_score(file) : std::nullopt;
    if (!scored) {
      continue;
    }
    const auto [score, problems] = *scored;
    const double threshold = spec.eval.threshold_for(spec.job.setup.model_prefix);
    const char* status = score >= threshold ? "passed" : "failed";
    accuracy = {status, "", eval::gsm8k_task, score, {}, problems, threshold};
    if (score < threshold) {
      outcome.phase = Phase::eval;
      outcome.fail(
          {Class::validity, fmt::format("GSM8K scored {:.3f}, below {}", score, threshold)});
    }
  }
}

}  // namespace infersweep::sweep
