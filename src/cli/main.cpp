// The commands of the command line, and their options.

#include "cli/helper_roles.hpp"
#include "cli/shared_options.hpp"
#include "commands/bench_vllm_flags.hpp"
#include "commands/commands.hpp"
#include "commands/flag_checks.hpp"
#include "terminal/command_line.hpp"

namespace infersweep::cli {
namespace {

void show_example(CLI::App& command, const char* arguments) {
  command.footer(fmt::format("Example:\n  infersweep {}", arguments));
}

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
    show_example(*command, about.example);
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

void add_settings(CLI::App& command, RunFlags& flags) {
  add_number(command, "--repeat", flags.repeats, "Passes over the matrix", 1, max_repeats)
      ->capture_default_str();
  for (const LoadOption& option : load_option_table()) {
    if (option.decided_by.empty()) {
      add_load_option(command, option, flags.load);
    }
  }
  add_eval_selection(command, flags);
  add_gsm8k_options(command, flags.eval, "--eval-");
}

void add_bench(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(
      app,
      {"bench", "Measure any OpenAI-compatible server",
       "bench --base-url http://127.0.0.1:8000 --model M --max-concurrency 8 --num-prompts 10x "
       "--ignore-eos"},
      bench);
  for (const LoadOption& option : load_option_table()) {
    add_load_option(command, option, flags.load);
  }
  command.get_option("--model")->required(false)->description(
      "The model's name, hub id or folder [the first that the server lists]");
  add_format(command, flags.format, {"table", "json"});
}

void add_eval(CLI::App& app, Commands& commands) {
  const auto [command, flags] =
      commands.add(app,
                   {"eval", "Check a server's accuracy, on GSM8K or against a baseline",
                    "eval --base-url http://127.0.0.1:8000 --model M --model-prefix dsr1"},
                   evaluate);
  for (const LoadOption& option : load_option_table()) {
    if (option.name == "max-concurrency") {
      add_load_option(command, option, flags.load, ",--concurrency,--conc");
      command.get_option("--conc")->description("Requests in flight [32]");
    } else if (option.group == "Server" || option.group == "Deadlines" ||
               option.name == "backend" || option.name == "endpoint" ||
               option.name == "extra-body" || option.name == "header") {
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
  command.add_option("--variant", flags.variants, "Only these variants");
  add_sweep_flags(command, flags.sweep);
  add_format(command, flags.format, {"text", "json"});
  command.get_option("--format")->description("How a dry run prints")->needs("--dry-run");
  command
      .add_flag("--rehearse", flags.rehearse,
                "Try each job here on a miniature of its model, with the built-in engine")
      ->excludes("--branch", "--commit");
  add_slo(command, flags.sweep.policy.slo,
          "Search each curve for its highest concurrency within limits such as "
          "'p99_ttft<=2s,median_intvty>=30'");
  command.add_option("--report", flags.report, "Also write the run's report to this file")
      ->check(check_line);
  add_settings(command, flags);
  add_recipe_folders(command, flags.configs.recipe_folders);
}

void add_init(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(
      app, {"init", "Write a first config for this machine", "init --model Qwen/Qwen3-0.6B"}, init);
  command.add_option("file,-o,--output", flags.file, "Where to write it [sweep.yaml]")
      ->check(check_line);
  command.add_option("--model", flags.model, "A hub id or a folder [a small one]")
      ->check(check_line);
  command.add_flag("--synthetic", flags.synthetic, "Seeded random weights, and no download of any");
  command.add_flag("--force", flags.force, "Replace the file");
}

void add_validate(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(
      app, {"validate", "Check master configs", "validate configs/cpu.yaml"}, validate);
  add_input_files(command, flags.configs.files, "files,--config-files");
  add_recipe_folders(command, flags.configs.recipe_folders);
  add_site(command, flags.site);
}

void add_import(CLI::App& app, Commands& commands) {
  const auto [command, flags] =
      commands.add(app,
                   {"import-launchers", "Turn InferenceX's benchmark scripts into tunings",
                    "import-launchers --config-files configs/*-master.yaml --out tunings"},
                   import_launchers);
  add_input_files(command, flags.files);
  command.add_option("--out", flags.out, "The folder to write, for --recipe-dir")
      ->required()
      ->check(check_line);
  add_number(command, "--timeout", flags.seconds, "Seconds for one run of a script", 1, 3600)
      ->capture_default_str();
  add_format(command, flags.format, {"text", "json"});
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

void add_changelog(CLI::App& matrix, Commands& commands) {
  const auto [command, flags] =
      commands.add(matrix,
                   {"changelog", "The rows that a changelog's new entries ask for, in buckets",
                    "matrix changelog --base-ref main --config-files configs/cpu.yaml"},
                   print_changelog_matrix);
  command.add_option("--changelog-file", flags.file, "The changelog [perf-changelog.yaml]")
      ->check(check_line);
  command.add_option("--base-ref", flags.base_ref, "Entries count from the merge base with this")
      ->required();
  command.add_option("--head-ref", flags.head_ref, "Has the new entries [the working tree]");
  add_input_files(command, flags.files);
  command.get_option("--config-files")
      ->required(false)
      ->description("Master configs [*-master.yaml]");
  command.add_flag("--trim-conc", flags.options.trims, "Only each curve's lowest concurrency");
  command.add_flag("--evals-only", flags.options.evals_only, "No throughput rows");
  command.add_flag("--all-evals", flags.options.all_evals,
                   "An eval for every 8k1k and agentic row");
}

void add_matrix(CLI::App& app, Commands& commands) {
  CLI::App& matrix = *app.add_subcommand("matrix", "Print the rows that master configs expand to");
  matrix.require_subcommand(1);
  show_example(matrix, "matrix full-sweep --config-files sweep.yaml");
  add_changelog(matrix, commands);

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

void add_ingest(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(
      app,
      {"ingest", "Import results: ours, another database's, InferenceX's, vLLM's or SGLang's",
       "ingest artifacts/ --name nightly-42 --branch main --commit HEAD"},
      ingest_results);
  command.add_option("paths", flags.paths, "Files, folders and databases")->required();
  add_database(command, flags.database);
  add_run_labels(command, flags.labels, "The run to add to [the source's own, or a timestamp]");
  command.add_option("--date", flags.date, "When a new run was measured, in UTC [now]")
      ->transform(CLI::Validator(to_utc_time, ""));
  command.add_flag("--keep-going", flags.keep_going, "Store the good files even if some are bad");
  command
      .add_option("--label", flags.result_labels,
                  "KEY=VALUE for a client's results, such as hw=h200")
      ->allow_extra_args(false);
}

void add_compare(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(
      app,
      {"compare", "Say which changes are real, or what each option gives at equal interactivity",
       "compare main pr-17 --fail-on-regression\n"
       "  infersweep compare --across hardware --interactivity 50 --price h200=2.5,b200=4"},
      compare_runs);
  command.add_option("names", flags.names,
                     "BASE and HEAD: runs, branches or commits. With --across, any number [all]");
  add_database(command, flags.database);
  add_format(command, flags.format, {"table", "markdown", "json"});
  CLI::Option* across =
      command.add_option("--across", flags.across, "What is set side by side")
          ->check(CLI::IsMember({"hardware", "framework", "precision", "variant"}));
  add_slo(command, flags.slo, "With --across variant, count only the points within these limits")
      ->needs(across);
  command.add_option("--interactivity", flags.interactivities, "Tokens a second for each user")
      ->check(check_positive)
      ->check([](const std::string& item) {
        const bool has_leading_zero = item.size() == 3 && item[0] == '0' && item[1] != '.';
        return has_leading_zero ? "a comma separates values, so write 1024 and not 1,024" : "";
      })
      ->delimiter(',')
      ->allow_extra_args(false)
      ->needs(across);
  command.add_option("--price", flags.prices, "HARDWARE=PRICE, for one GPU and hour")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->needs(across);
  command
      .add_flag("--fail-on-regression", flags.fail_on_regression,
                "Exit with 1 unless the head is shown to be no worse")
      ->excludes(across);
  command.add_option("--allow", flags.allowed, "What does not fail that gate")
      ->check(CLI::IsMember({"missing", "unpaired", "failures", "unproven"}))
      ->delimiter(',')
      ->allow_extra_args(false)
      ->needs("--fail-on-regression");
  command
      .add_option("--min-effect", flags.minimum_effect_percent, "Smaller changes, in %, are none")
      ->check(check_percent)
      ->capture_default_str()
      ->excludes(across);
  command
      .add_option("--alpha", flags.alpha, "The share of comparisons that may raise a false alarm")
      ->check(check_share)
      ->capture_default_str()
      ->excludes(across);
  command.add_option("--repo", flags.repository, "The git repository with the runs' commits [.]")
      ->check(CLI::ExistingDirectory)
      ->excludes(across);
}

void add_report(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(
      app, {"report", "Write one page of charts and tables", "report main -o report.html"},
      write_report);
  command.add_option("names,--name,--branch", flags.names, "Runs, branches or commits [all]");
  add_database(command, flags.database);
  command.add_option("-o,--output", flags.output, "The file [report.html, or standard output]")
      ->check(check_line);
  add_format(command, flags.format, {"html", "markdown", "csv"});
}

void add_point_flags(CLI::App& command, PointFlags& flags, const char* source_names) {
  analysis::PointFilter& filter = flags.filter;
  command.add_option(source_names, flags.source, "A run, branch or commit [the newest run]");
  command.add_option("--point", filter.ids, "Only the points with these ids");
  command.add_option("--config-keys", filter.config_keys, "Only these configs; * and ? match");
  command.add_option("--seq-lens", filter.length_tags, "Only these lengths: 1k1k, 8k1k or ISL_OSL")
      ->transform(CLI::Validator(to_length_tag, ""));
  command.add_option("--variant", filter.variants, "Only these variants");
  add_number(command, "--conc", filter.concurrencies, "Only these concurrencies", 1);
}

void add_recipe(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(
      app, {"recipe", "Write down how stored results were made", "recipe nightly -o recipe.md"},
      write_recipe);
  add_point_flags(command, flags.points, "run,--name");
  add_slo(command, flags.slo, "The limits within which the best variant is chosen");
  add_database(command, flags.database);
  command.add_option("-o,--output", flags.output, "The Markdown file [standard output]")
      ->check(check_line);
}

void add_rerun(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(
      app, {"rerun", "Measure stored points again, and compare", "rerun nightly --conc 4"}, rerun);
  add_point_flags(command, flags.points, "run");
  add_sweep_flags(command, flags.sweep);
  add_number(command, "--repeat", flags.repeats, "Passes [as many as are stored]", 1, max_repeats);
  command.add_option("--model-path", flags.model_folder, "The model's folder on this machine");
  command.add_flag("--current-recipe", flags.current_recipe,
                   "Launch with today's recipe, not the stored command");
  command.add_flag("-y,--yes", flags.consents, "Run an imported sample's commands without asking");
  command
      .add_option("--pass-variable", flags.passed_variables,
                  "A variable with a key that an imported sample may have, such as HF_TOKEN")
      ->allow_extra_args(false);
  add_recipe_folders(command, flags.recipe_folders);
}

void add_clean(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(
      app, {"clean", "End the Slurm jobs and containers that dead sweeps left", "clean sweeps"},
      clean);
  command.add_option("folders,--out", flags.folders, "Output folders, or folders above them [.]");
}

void add_doctor(CLI::App& app, Commands& commands) {
  const auto [command, flags] = commands.add(
      app,
      {"doctor", "List devices and what is wrong with any, or check configs' flags against engines",
       "doctor\n  infersweep doctor --config-files sweep.yaml --site site.yaml"},
      doctor);
  add_format(command, flags.format, {"table", "json"});
  add_input_files(command, flags.configs.files);
  command.get_option("--config-files")->required(false);
  add_keys(command, flags.filters);
  add_recipe_folders(command, flags.configs.recipe_folders);
  add_site(command, flags.site);
}

void add_ci(CLI::App& app, Commands& commands) {
  CLI::App& ci = *app.add_subcommand("ci", "The steps of the pull-request workflow");
  ci.require_subcommand(1);
  show_example(ci, "ci plan --base-ref main");
  const auto add_step = [&](const Commands::Description& about, int (*action)(const CiFlags&)) {
    const Commands::Added<CiFlags> step = commands.add(ci, about, action);
    step.command.add_option("--settings", step.flags.settings, "[.github/infersweep.yaml]")
        ->check(check_line);
    step.command
        .add_option("--dir", step.flags.folder, "Where the steps keep their files [ci-sweep]")
        ->check(check_line);
    return step;
  };
  add_step({"check", "Check that the changelog ends in a newline", "ci check"}, ci_check);

  const auto [plan, plan_flags] = add_step(
      {"plan", "Turn the changelog's new entries into shards", "ci plan --base-ref main"}, ci_plan);
  plan.add_option("--base-ref", plan_flags.base_ref, "The branch to merge into [the event's]");
  plan.add_option("--label", plan_flags.labels, "As on a pull request [the event's]");
  plan.add_option("--config-key", plan_flags.config_key, "Measure this config, and no changelog's");

  const auto [shard, shard_flags] =
      add_step({"shard", "Measure a shard, and its suspicious points again", "ci shard"}, ci_shard);
  shard.add_option("id", shard_flags.shard, "As in the plan [all, in turn]");
  shard.add_option("--base-programs", shard_flags.base_programs,
                   "The folder of the base's infersweep-engine [the same as the head's]");
  add_gsm8k_options(shard, shard_flags.eval, "--eval-");

  const auto [collect, collect_flags] = add_step(
      {"collect", "Gather the shards' results, and name missing shards", "ci collect"}, ci_collect);
  collect.add_flag("--evals", collect_flags.evals, "Those of the evals");
  add_step({"metadata", "Write the changelog's new entries as JSON", "ci metadata"}, ci_metadata);
  add_step({"success-rate", "Count the attempts on each GPU", "ci success-rate"}, ci_success_rate);
  add_step(
      {"compare", "Write the verdict and the report; exit with 1 unless it passes", "ci compare"},
      ci_compare);
  add_step({"comment", "Put the verdict into the pull request's one comment", "ci comment"},
           ci_comment);
  add_step({"publish", "Add the results to the data branch", "ci publish"}, ci_publish);
  const auto [baseline, baseline_flags] =
      add_step({"baseline", "Fetch the data branch into a database", "ci baseline --db main.db"},
               ci_baseline);
  add_database(baseline, baseline_flags.database);
  commands.add(ci, {"admit", "Fail if GitHub's event is of a fork's unapproved commit", "ci admit"},
               ci_admit);
}

int dispatch(int argc, char** argv) {
  if (const std::optional<int> status = play_helper_role({argv + 1, argv + argc})) {
    return *status;
  }
  if (argc > 1 && argv[1] == std::string_view("bench")) {
    take_vllm_spellings({argv + 2, argv + argc});
  }
  CLI::App app("Benchmark sweeps for LLM inference.", "infersweep");
  show_example(app, "init\n  infersweep run --config-files sweep.yaml --report report.html");
  Commands commands;
  add_init(app, commands);
  add_run(app, commands);
  add_bench(app, commands);
  add_eval(app, commands);
  add_validate(app, commands);
  add_import(app, commands);
  add_matrix(app, commands);
  commands.add(app, {"schema", "Print the JSON Schema of master configs", "schema > schema.json"},
               print_schema);
  add_result_files(app, commands);
  add_results(app, commands);
  add_ingest(app, commands);
  add_compare(app, commands);
  add_report(app, commands);
  add_recipe(app, commands);
  add_rerun(app, commands);
  add_clean(app, commands);
  add_doctor(app, commands);
  add_ci(app, commands);
  const std::optional<int> status = parse_command_line(app, argc, argv);
  return status ? *status : commands.run_chosen();
}

}  // namespace
}  // namespace infersweep::cli

int main(int argc, char** argv) {
  return infersweep::run_program("infersweep",
                                 [&] { return infersweep::cli::dispatch(argc, argv); });
}
