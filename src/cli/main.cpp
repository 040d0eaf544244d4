#include "base/command_line.hpp"
#include "base/strings.hpp"
#include "base/utf8.hpp"
#include "cli/commands.hpp"
#include "matrix/config_schema.hpp"

namespace infersweep::cli {
namespace {

constexpr int max_requests = 10 * matrix::max_concurrency;
constexpr int max_repeats = 1000;
constexpr double max_timeout_seconds = 7 * 24 * 3600;

std::string check_length_tag(const std::string& tag) {
  const auto lengths = split(tag, '_');
  const bool numeric =
      lengths.size() == 2 && parse_integer(lengths[0]) && parse_integer(lengths[1]);
  return numeric || tag == "1k1k" || tag == "8k1k" ? "" : "expected 1k1k, 8k1k or ISL_OSL";
}

std::string check_line(const std::string& text) {
  const bool is_line = !text.empty() && printable(text, text.size()) == text;
  return is_line ? "" : "expected one line of text";
}

std::string check_timeout(const std::string& text) {
  const double seconds = std::strtod(text.c_str(), nullptr);
  return seconds > 0 && seconds <= max_timeout_seconds ? "" : "expected seconds, up to a week";
}

CLI::App& add_command(CLI::App& app, const char* name, const char* help, const char* example) {
  return *app.add_subcommand(name, help)->footer(fmt::format("Example:\n  infersweep {}", example));
}

void add_database(CLI::App& command, std::filesystem::path& database) {
  command.add_option("--db", database, "The results database")
      ->check(check_line)
      ->default_str(default_database);
}

void add_format(CLI::App& command, std::string& format, const std::vector<std::string>& choices) {
  command.add_option("--format", format, "How to print")
      ->check(CLI::IsMember(choices))
      ->capture_default_str();
}

void add_recipe_folders(CLI::App& command, ConfigFlags& flags) {
  command.add_option("--recipe-dir", flags.recipe_folders, "A folder of further engine recipes")
      ->allow_extra_args(false);
}

void add_filters(CLI::App& command, matrix::Filters& filters) {
  command.add_option("--config-keys", filters.config_keys, "Only these configs; * and ? match");
  command.add_option("--conc", filters.concurrencies, "Only these concurrencies")
      ->check(CLI::Range(1, matrix::max_concurrency));
  command
      .add_option("--seq-lens", filters.length_tags, "Only these lengths: 1k1k, 8k1k or ISL_OSL")
      ->check(check_length_tag);
}

void add_settings(CLI::App& command, sweep::Settings& settings) {
  command.add_option("--repeat", settings.repeats, "Passes over the matrix")
      ->check(CLI::Range(1, max_repeats))
      ->capture_default_str();
  command.add_option("--num-prompts", settings.prompts, "Measured requests [10 x concurrency]")
      ->check(CLI::Range(1, max_requests));
  command.add_option("--num-warmups", settings.warm_ups, "Warm-up requests [2 x concurrency]")
      ->check(CLI::Range(0, max_requests));
  const auto add_timeout = [&](const char* name, double& seconds, const char* help) {
    command.add_option(name, seconds, help)->check(check_timeout)->capture_default_str();
  };
  add_timeout("--startup-timeout", settings.start_up_seconds, "Seconds for a server to be ready");
  add_timeout("--first-token-timeout", settings.deadlines.first_token,
              "Seconds for a request's first token");
  add_timeout("--stall-timeout", settings.deadlines.stall, "Seconds for each further token");
}

void add_run_flags(CLI::App& command, RunFlags& flags) {
  command.add_option("--config-files", flags.configs.files, "Master configs")->required();
  add_filters(command, flags.filters);
  command.add_option("--name", flags.name, "The run's name [a timestamp]")->check(check_line);
  command.add_option("--out", flags.folder, "The folder for logs and raw results [sweeps/NAME]");
  add_database(command, flags.database);
  add_settings(command, flags.settings);
  add_recipe_folders(command, flags.configs);
  command.add_flag("--dry-run", flags.dry_run, "Print each job's processes and run nothing");
}

int dispatch(int argc, char** argv) {
  CLI::App app("Benchmark sweeps for LLM inference.", "infersweep");

  RunFlags run_flags;
  CLI::App& run_command = add_command(app, "run", "Run a sweep and store its results",
                                      "run --config-files configs/cpu.yaml --config-keys "
                                      "'smollm2-int8-*' --seq-lens 1k1k --conc 4");
  add_run_flags(run_command, run_flags);

  ConfigFlags validate_flags;
  CLI::App& validate_command =
      add_command(app, "validate", "Check master configs", "validate configs/cpu.yaml");
  validate_command.add_option("files,--config-files", validate_flags.files, "Master configs")
      ->required();
  add_recipe_folders(validate_command, validate_flags);

  ResultsFlags results_flags;
  CLI::App& results_command =
      add_command(app, "results", "List stored results", "results --name nightly --format csv");
  add_database(results_command, results_flags.database);
  results_command.add_option("--name", results_flags.name, "Only this run");
  add_format(results_command, results_flags.format, {"table", "json", "csv"});

  CompareFlags compare_flags;
  CLI::App& compare_command =
      add_command(app, "compare", "Compare two runs point by point", "compare before after");
  compare_command.add_option("base", compare_flags.base, "The name of the earlier run")->required();
  compare_command.add_option("head", compare_flags.head, "The name of the later run")->required();
  add_database(compare_command, compare_flags.database);
  add_format(compare_command, compare_flags.format, {"table", "markdown", "json"});

  std::string doctor_format = "table";
  CLI::App& doctor_command = add_command(
      app, "doctor", "List devices, drivers and modules, and what is wrong with any", "doctor");
  add_format(doctor_command, doctor_format, {"table", "json"});

  if (const auto status = parse_command_line(app, argc, argv)) {
    return *status;
  }
  if (run_command.parsed()) {
    return run(run_flags);
  }
  if (validate_command.parsed()) {
    return validate(validate_flags);
  }
  if (doctor_command.parsed()) {
    return doctor(doctor_format);
  }
  return results_command.parsed() ? list_results(results_flags) : compare_runs(compare_flags);
}

}  // namespace
}  // namespace infersweep::cli

int main(int argc, char** argv) {
  return infersweep::run_program("infersweep",
                                 [&] { return infersweep::cli::dispatch(argc, argv); });
}
