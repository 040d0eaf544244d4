#pragma once

// The options that several commands have. They are inline because CLI11 is slow to compile, and so
// main.cpp is to stay the only unit that includes it.

#include <climits>

#include "commands/commands.hpp"
#include "commands/flag_checks.hpp"
#include "matrix/config_fields.hpp"
#include "terminal/command_line.hpp"

namespace infersweep::cli {

inline constexpr int max_shots = 64;
inline constexpr int max_repeats = 1000;
inline constexpr int max_parallel = 256;
inline constexpr int max_retries = 100;

/// `value` is an int, an optional one or a list of them.
template <class Value>
CLI::Option* add_number(CLI::App& command, const std::string& name, Value& value, const char* help,
                        int lowest = INT_MIN, int highest = INT_MAX) {
  CLI::Option* option =
      command.add_option(name, value, help)->transform(CLI::Validator(to_decimal, ""));
  return lowest == INT_MIN ? option : option->check(CLI::Range(lowest, highest));
}

inline void add_database(CLI::App& command, std::filesystem::path& database) {
  command.add_option("--db", database, "The results database")
      ->check(check_line)
      ->default_str(default_database);
}

inline void add_format(CLI::App& command, std::string& format,
                       const std::vector<std::string>& choices) {
  command.add_option("--format", format, "How to print")
      ->check(CLI::IsMember(choices))
      ->capture_default_str();
}

inline void add_input_files(CLI::App& command, matrix::InputFiles& files,
                            const char* name = "--config-files") {
  command.add_option(name, files.configs, "Master configs")->required();
  command.add_option("--runner-config", files.runners, "The runners file [runners.yaml, if found]")
      ->check(check_line);
}

inline void add_recipe_folders(CLI::App& command, std::vector<std::filesystem::path>& folders) {
  command.add_option("--recipe-dir", folders, "A folder of further engine recipes")
      ->allow_extra_args(false);
}

inline CLI::Option* add_keys(CLI::App& command, matrix::Filters& filters) {
  return command.add_option("--config-keys", filters.config_keys,
                            "Only these configs; * and ? match");
}

inline CLI::Option* add_concurrencies(CLI::App& command, matrix::Filters& filters,
                                      const char* help) {
  return add_number(command, "--conc", filters.concurrencies, help, 1, max_concurrency);
}

inline void add_workload_filters(CLI::App& command, matrix::Filters& filters) {
  command
      .add_option("--seq-lens", filters.length_tags, "Only these lengths: 1k1k, 8k1k or ISL_OSL")
      ->transform(CLI::Validator(to_length_tag, ""));
  command.add_option("--scenario-type", filters.scenario_types, "Only these kinds of block")
      ->check(CLI::IsMember({"fixed-seq-len", "agentic-coding"}));
}

inline void add_entry_filters(CLI::App& command, matrix::Filters& filters) {
  command.add_option("--model-prefix", filters.key_prefixes, "Only config keys that start so");
  command.add_option("--precision", filters.precisions, "Only these precisions");
  command.add_option("--framework", filters.frameworks, "Only these frameworks");
  command.add_option("--runner-type", filters.runner_types, "Only these runner labels");
  command.add_flag("--single-node", filters.single_node, "Only single-node entries");
  command.add_flag("--multi-node", filters.multi_node, "Only multi-node entries");
}

inline void add_bounds(CLI::App& command, matrix::Filters& filters) {
  add_number(command, "--step-size", filters.step, "The factor of a concurrency range", 2)
      ->capture_default_str();
  add_number(command, "--min-conc", filters.min_concurrency, "The lowest concurrency");
  add_number(command, "--max-conc", filters.max_concurrency, "The highest concurrency");
  add_number(command, "--max-tp", filters.max_tp, "Drops single-node rows with a larger tp");
  add_number(command, "--max-ep", filters.max_ep, "Lowers the ep of single-node rows to this");
}

/// `other_names` has a comma before each.
inline void add_load_option(CLI::App& command, const LoadOption& option, LoadSettings& settings,
                            const char* other_names = "") {
  using Form = LoadOption::Form;
  const std::string names = "--" + option.name + other_names;
  const auto keep = [&settings, &option](const OptionValues& values) {
    try {
      LoadOptions scratch;
      option.set(scratch, settings[option.name] = values);
    } catch (const Error& error) {
      throw CLI::ValidationError(fmt::format("--{} {}", option.name, error.what()));
    }
  };
  CLI::Option* added = nullptr;
  if (option.form == Form::flag) {
    added = command.add_flag_function(
        names, [keep](std::int64_t count) { keep({count > 0 ? "true" : "false"}); }, option.help);
  } else if (option.form == Form::list) {
    added = command.add_option_function<OptionValues>(names, keep, option.help);
  } else {
    // Scripts repeat a flag to override it.
    added = command
                .add_option_function<std::string>(
                    names, [keep](const std::string& value) { keep({value}); }, option.help)
                ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
  }
  added->group(option.group)->required(option.name == "model");
}

/// In a sweep the names begin with "eval-".
inline void add_gsm8k_options(CLI::App& command, eval::Gsm8kOptions& options,
                              const std::string& start) {
  const std::vector<CLI::Option*> added = {
      command.add_option(start + "data", options.data, "GSM8K's folder or test file [downloaded]"),
      command.add_option(start + "fewshot-data", options.examples,
                         "The examples [train*.jsonl beside the test file]"),
      add_number(command, start + "num-fewshot", options.shots, "Examples in a prompt [5]", 0,
                 max_shots),
      add_number(command, start + "limit", options.limit, "Only the first problems", 1),
      add_number(command, start + "max-tokens", options.max_tokens,
                 "Tokens in a reply [what the context allows, up to 16384]", 1, max_length),
      command.add_option(start + "thresholds", options.thresholds, "A file of passing scores"),
      command.add_option(start + "threshold", options.threshold, "The passing score, outright")
          ->check(check_share)};
  for (CLI::Option* option : added) {
    option->group("GSM8K");
  }
}

/// `Flags` has the three members that these set.
template <class Flags>
void add_eval_selection(CLI::App& command, Flags& flags) {
  CLI::Option* no_evals = command.add_flag("--no-evals", flags.no_evals, "Marks no row for evals");
  command.add_flag("--evals-only", flags.evals_only, "Only the rows that are marked for evals")
      ->excludes(no_evals);
  command
      .add_flag("--all-evals", flags.all_evals,
                "Marks every 8k1k and agentic row, and keeps only those")
      ->excludes(no_evals);
}

inline void add_run_labels(CLI::App& command, RunLabels& labels, const char* name_help) {
  command.add_option("--name", labels.name, name_help)->check(check_line);
  command.add_option("--branch", labels.branch, "The git branch that the run measures")
      ->check(check_line);
  command.add_option("--commit", labels.commit, "Its commit: a hash, or a name such as HEAD")
      ->check(check_line);
}

inline void add_site(CLI::App& command, std::filesystem::path& site) {
  command
      .add_option("--site,--site-config,--site-file", site, "Says which runner serves each label")
      ->check(check_line);
}

inline CLI::Option* add_slo(CLI::App& command, std::optional<results::Slo>& slo, const char* help) {
  return command.add_option_function<std::string>(
      "--slo", [&slo](const std::string& text) { slo.emplace(text); }, help);
}

inline void add_policy(CLI::App& command, sweep::Policy& policy) {
  command.add_flag("--resume", policy.resume, "Run only what the run lacks, or what has changed");
  command.add_flag("--fresh-server", policy.fresh_server, "Give each job a server of its own");
  add_number(command, "-j,--parallel,--jobs", policy.parallel,
             "Launches at a time [1 here, max-jobs under Slurm]", 1, max_parallel);
  add_number(command, "--retries", policy.retries, "Further attempts after a transient failure", 0,
             max_retries)
      ->capture_default_str();
  command.add_flag("--canary", policy.canary, "Run the cheapest job first, and stop if it fails");
  command.add_flag("--fail-fast", policy.fail_fast, "Stop at the first job that is not ok");
  command
      .add_option("--startup-timeout", policy.start_up_seconds,
                  "Seconds for a server to be ready [3600, or an srt-slurm recipe's if longer]")
      ->check(check_timeout);
  command
      .add_option("--stuck-timeout", policy.stuck_seconds,
                  "Seconds for a start-up that looks stuck, as after an error in its log")
      ->check(check_timeout)
      ->capture_default_str();
  command
      .add_option("--queue-timeout", policy.queue_seconds, "Seconds to wait for devices or nodes")
      ->check(check_timeout)
      ->capture_default_str();
}

inline void add_sweep_flags(CLI::App& command, SweepFlags& flags) {
  add_run_labels(command, flags.labels, "The run's name [a timestamp]");
  command.add_option("--out", flags.folder, "The folder for logs and raw results [sweeps/NAME]");
  add_database(command, flags.database);
  add_site(command, flags.site);
  command.add_flag_function(
      "--exclusive,!--no-exclusive", [&flags](std::int64_t count) { flags.exclusive = count > 0; },
      "Whether devices must be free of other users [yes, except this machine's cores]");
  add_policy(command, flags.policy);
  command.add_flag("--dry-run", flags.dry_run, "Print each job's processes and run nothing");
}

}  // namespace infersweep::cli
