// The grammar of the command line. It stays in one file because CLI11 is slow to compile.

#include <climits>

#include "base/command_line.hpp"
#include "cli/commands.hpp"
#include "cli/flag_checks.hpp"
#include "matrix/config_fields.hpp"

namespace infersweep::cli {
namespace {

constexpr int max_shots = 64;
constexpr int max_repeats = 1000;

/// Owns each command's flags, and knows what to call with them.
class Commands {
 public:
  template <class Flags>
  struct Added {
    CLI::App& command;
    Flags& flags;
  };

  struct Description {
    const char* name;
    const char* help;
    const char* example;
  };

  template <class Flags>
  Added<Flags> add(CLI::App& parent, const Description& about, int (*action)(const Flags&)) {
    const auto flags = std::make_shared<Flags>();
    return {add(parent, about, [flags, action] { return action(*flags); }), *flags};
  }

  CLI::App& add(CLI::App& parent, const Description& about, std::function<int()> action) {
    CLI::App* command = parent.add_subcommand(about.name, about.help);
    command->footer(fmt::format("Example:\n  infersweep {}", about.example));
    actions_.emplace_back(command, std::move(action));
    return *command;
  }

  [[nodiscard]] int run_chosen() const {
    for (const auto& [command, action] : actions_) {
      if (command->parsed()) {
        return action();
      }
    }
    fail<UsageError>("name a command; --help lists them");
  }

 private:
  std::vector<std::pair<const CLI::App*, std::function<int()>>> actions_;
};

/// `value` is an int, an optional one or a list of them.
template <class Value>
CLI::Option* add_number(CLI::App& command, const std::string& name, Value& value, const char* help,
                        int lowest = INT_MIN, int highest = INT_MAX) {
  CLI::Option* option =
      command.add_option(name, value, help)->transform(CLI::Validator(to_decimal, ""));
  return lowest == INT_MIN ? option : option->check(CLI::Range(lowest, highest));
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

void add_input_files(CLI::App& command, matrix::InputFiles& files,
                     const char* name = "--config-files") {
  command.add_option(name, files.configs, "Master configs")->required();
  command.add_option("--runner-config", files.runners, "The runners file [runners.yaml, if found]")
      ->check(check_line);
}

void add_recipe_folders(CLI::App& command, ConfigFlags& flags) {
  command.add_option("--recipe-dir", flags.recipe_folders, "A folder of further engine recipes")
      ->allow_extra_args(false);
}

CLI::Option* add_keys(CLI::App& command, matrix::Filters& filters) {
  return command.add_option("--config-keys", filters.config_keys,
                            "Only these configs; * and ? match");
}

CLI::Option* add_concurrencies(CLI::App& command, matrix::Filters& filters, const char* help) {
  return add_number(command, "--conc", filters.concurrencies, help, 1, matrix::max_concurrency);
}

void add_workload_filters(CLI::App& command, matrix::Filters& filters) {
  command
      .add_option("--seq-lens", filters.length_tags, "Only these lengths: 1k1k, 8k1k or ISL_OSL")
      ->transform(CLI::Validator(to_length_tag, ""));
  command.add_option("--scenario-type", filters.scenario_types, "Only these kinds of block")
      ->check(CLI::IsMember({"fixed-seq-len", "agentic-coding"}));
}

void add_entry_filters(CLI::App& command, matrix::Filters& filters) {
  command.add_option("--model-prefix", filters.key_prefixes, "Only config keys that start so");
  command.add_option("--precision", filters.precisions, "Only these precisions");
  command.add_option("--framework", filters.frameworks, "Only these frameworks");
  command.add_option("--runner-type", filters.runner_types, "Only these runner labels");
  command.add_flag("--single-node", filters.single_node, "Only single-node entries");
  command.add_flag("--multi-node", filters.multi_node, "Only multi-node entries");
}

void add_bounds(CLI::App& command, matrix::Filters& filters) {
  add_number(command, "--step-size", filters.step, "The factor of a concurrency range", 2)
      ->capture_default_str();
  add_number(command, "--min-conc", filters.min_concurrency, "The lowest concurrency");
  add_number(command, "--max-conc", filters.max_concurrency, "The highest concurrency");
  add_number(command, "--max-tp", filters.max_tp, "Drops single-node points with a larger tp");
  add_number(command, "--max-ep", filters.max_ep, "Lowers the ep of single-node points to this");
}

/// `other_names` has a comma before each.
void add_load_option(CLI::App& command, const matrix::LoadOption& option,
                     matrix::LoadSettings& settings, const char* other_names = "") {
  using Form = matrix::LoadOption::Form;
  const std::string names = "--" + option.name + other_names;
  const auto keep = [&settings, &option](const matrix::OptionValues& values) {
    try {
      matrix::LoadOptions scratch;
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
    added = command.add_option_function<matrix::OptionValues>(names, keep, option.help);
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
void add_gsm8k_options(CLI::App& command, eval::Gsm8kOptions& options, const std::string& start) {
  const std::vector<CLI::Option*> added = {
      command.add_option(start + "data", options.data, "GSM8K's folder or test file [downloaded]"),
      command.add_option(start + "fewshot-data", options.examples,
                         "The examples [train*.jsonl beside the test file]"),
      add_number(command, start + "num-fewshot", options.shots, "Examples in a prompt [5]", 0,
                 max_shots),
      add_number(command, start + "limit", options.limit, "Only the first problems", 1),
      add_number(command, start + "max-tokens", options.max_tokens,
                 "Tokens in a reply [what the context allows, up to 16384]", 1, matrix::max_length),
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

void add_settings(CLI::App& command, RunFlags& flags) {
  add_number(command, "--repeat", flags.settings.repeats, "Passes over the matrix", 1, max_repeats)
      ->capture_default_str();
  command
      .add_option("--startup-timeout", flags.settings.start_up_seconds,
                  "Seconds for a server to be ready")
      ->check(check_timeout)
      ->capture_default_str();
  for (const matrix::LoadOption& option : matrix::load_option_table()) {
    if (option.decided_by.empty()) {
      add_load_option(command, option, flags.load);
    }
  }
  add_eval_selection(command, flags);
  add_gsm8k_options(command, flags.settings.eval, "--eval-");
}

void add_bench(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(
      app,
      {"bench", "Measure any OpenAI-compatible server",
       "bench --base-url http://127.0.0.1:8000 --model M --max-concurrency 8 --num-prompts 10x "
       "--ignore-eos"},
      bench);
  for (const matrix::LoadOption& option : matrix::load_option_table()) {
    add_load_option(command, option, flags.load);
  }
  add_format(command, flags.format, {"table", "json"});
}

void add_eval(CLI::App& app, Commands& commands) {
  const auto [command, flags] =
      commands.add(app,
                   {"eval", "Check a server's accuracy, on GSM8K or against a baseline",
                    "eval --base-url http://127.0.0.1:8000 --model M --model-prefix dsr1"},
                   evaluate);
  for (const matrix::LoadOption& option : matrix::load_option_table()) {
    if (option.name == "max-concurrency") {
      add_load_option(command, option, flags.load, ",--concurrency,--conc");
      command.get_option("--conc")->description("Requests in flight [32]");
    } else if (option.group == "Server" || option.group == "Deadlines" ||
               option.name == "backend" || option.name == "endpoint" ||
               option.name == "extra-body") {
      add_load_option(command, option, flags.load);
    }
  }
  command.get_option("--backend")->description("openai for completions [openai-chat]");
  add_gsm8k_options(command, flags.gsm8k, "--");
  command.add_option("--model-prefix", flags.model_prefix, "The model's name among the thresholds")
      ->group("GSM8K");
  command.add_option("--out,--result-dir,--output-path", flags.folder, "The folder for results")
      ->check(check_line)
      ->default_str(flags.folder.string())
      ->group("GSM8K");
  const char* group = "In place of GSM8K";
  CLI::Option* baseline =
      command.add_option("--baseline", flags.baseline, "Compare log-probabilities with this file")
          ->check(check_line)
          ->group(group);
  command.add_flag("--record", flags.record, "Write that file")->needs(baseline)->group(group);
  command.add_option("--tolerance", flags.tolerance, "For their mean difference")
      ->check(check_share)
      ->capture_default_str()
      ->needs(baseline)
      ->group(group);
  add_format(command, flags.format, {"table", "json"});
}

void add_run(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(app,
                                             {"run", "Run a sweep and store its results",
                                              "run --config-files configs/cpu.yaml --config-keys "
                                              "'smollm2-int8-*' --seq-lens 1k1k --conc 4"},
                                             run);
  add_input_files(command, flags.configs.files);
  add_keys(command, flags.filters);
  add_concurrencies(command, flags.filters, "Only these concurrencies");
  add_workload_filters(command, flags.filters);
  add_entry_filters(command, flags.filters);
  add_bounds(command, flags.filters);
  command.add_option("--name", flags.name, "The run's name [a timestamp]")->check(check_line);
  command.add_option("--out", flags.folder, "The folder for logs and raw results [sweeps/NAME]");
  add_database(command, flags.database);
  add_settings(command, flags);
  add_recipe_folders(command, flags.configs);
  command.add_flag("--dry-run", flags.dry_run, "Print each job's processes and run nothing");
}

void add_validate(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(
      app, {"validate", "Check master configs", "validate configs/cpu.yaml"}, validate);
  add_input_files(command, flags.files, "files,--config-files");
  add_recipe_folders(command, flags);
}

Commands::Added<MatrixFlags> add_generator(CLI::App& matrix, Commands& commands,
                                           const Commands::Description& about) {
  const auto [command, flags] = commands.add(matrix, about, print_matrix);
  add_input_files(command, flags.files);
  add_format(command, flags.format, {"json", "table"});
  command.add_option("--runner-node-filter", flags.filters.node_part,
                     "Repeats each row for every node whose name contains this");
  add_eval_selection(command, flags);
  return {command, flags};
}

void add_matrix(CLI::App& app, Commands& commands) {
  CLI::App& matrix = *app.add_subcommand("matrix", "Print the rows that master configs expand to");
  matrix.require_subcommand(1);

  const auto [full, full_flags] =
      add_generator(matrix, commands,
                    {"full-sweep", "Every config that passes the filters",
                     "matrix full-sweep --config-files configs/cpu.yaml --format table"});
  add_workload_filters(full, full_flags.filters);
  add_entry_filters(full, full_flags.filters);
  add_bounds(full, full_flags.filters);

  const auto [keyed, keyed_flags] = add_generator(
      matrix, commands,
      {"test-config", "The configs with these keys",
       "matrix test-config --config-files configs/cpu.yaml --config-keys 'smollm2-*' --conc 4"});
  keyed_flags.filters.label_is_a_node = true;
  add_keys(keyed, keyed_flags.filters)->required();
  add_concurrencies(keyed, keyed_flags.filters, "Only these concurrencies");
  add_workload_filters(keyed, keyed_flags.filters);

  const auto [nodes, nodes_flags] = add_generator(
      matrix, commands,
      {"runner-model-sweep", "One short row for each config on each node of a runner label",
       "matrix runner-model-sweep --config-files nvidia-master.yaml --runner-type h200"});
  nodes_flags.tests_nodes = true;
  add_entry_filters(nodes, nodes_flags.filters);
  nodes.get_option("--runner-type")->required()->expected(1)->description("The runner label");
  add_concurrencies(nodes, nodes_flags.filters, "In place of each config's lowest")->expected(1);
}

void add_result_files(CLI::App& app, Commands& commands) {
  commands.add(app,
               {"process", "Turn $RESULT_FILENAME.json and the job's variables into an aggregate",
                "process"},
               process_results);
  const auto [command, flags] = commands.add(
      app, {"collect", "Gather JSON files into agg_NAME.json", "collect results/ nightly"},
      collect_results);
  command.add_option("folder", flags.folder, "Where to look, at any depth")->required();
  command.add_option("name", flags.name, "Names the output")->required()->check(check_line);
}

void add_results(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(
      app, {"results", "List stored results", "results --name nightly --format csv"}, list_results);
  add_database(command, flags.database);
  command.add_option("--name", flags.name, "Only this run");
  add_format(command, flags.format, {"table", "json", "csv"});
}

void add_compare(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(
      app, {"compare", "Compare two runs point by point", "compare before after"}, compare_runs);
  command.add_option("base", flags.base, "The name of the earlier run")->required();
  command.add_option("head", flags.head, "The name of the later run")->required();
  add_database(command, flags.database);
  add_format(command, flags.format, {"table", "markdown", "json"});
}

void add_doctor(CLI::App& app, Commands& commands) {
  const auto [command, format] = commands.add(
      app, {"doctor", "List devices, drivers and modules, and what is wrong with any", "doctor"},
      doctor);
  format = "table";
  add_format(command, format, {"table", "json"});
}

int dispatch(int argc, char** argv) {
  CLI::App app("Benchmark sweeps for LLM inference.", "infersweep");
  Commands commands;
  add_run(app, commands);
  add_bench(app, commands);
  add_eval(app, commands);
  add_validate(app, commands);
  add_matrix(app, commands);
  commands.add(app, {"schema", "Print the JSON Schema of master configs", "schema > schema.json"},
               print_schema);
  add_result_files(app, commands);
  add_results(app, commands);
  add_compare(app, commands);
  add_doctor(app, commands);
  const std::optional<int> status = parse_command_line(app, argc, argv);
  return status ? *status : commands.run_chosen();
}

}  // namespace
}  // namespace infersweep::cli

int main(int argc, char** argv) {
  return infersweep::run_program("infersweep",
                                 [&] { return infersweep::cli::dispatch(argc, argv); });
}
