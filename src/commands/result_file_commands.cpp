
#include <nlohmann/json.hpp>

#include "commands/commands.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "inferencex/agentic_process.hpp"
#include "inferencex/process.hpp"
#include "inferencex/result_row.hpp"
#include "json/python_json.hpp"
#include "platform/files.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::cli {
namespace {

void write_json(const std::string& path, const Json& value) {
  write_file(path, to_python_text(value, 2));
}

/// Returns false if the job must fail for its power.
bool report_power(const results::JobVariables& variables, const std::string& stem,
                  const std::string& problem) {
  if (problem.empty()) {
    return true;
  }
  print_diagnostic("{}: {} has no valid power figures: {}\n",
                   variables.requires_power ? "error" : "warning", stem, problem);
  return !variables.requires_power;
}

bool process_one(const results::JobVariables& variables, const std::string& stem) {
  const results::Processed processed = results::process_result(variables, stem);
  const Json row = from_text(results::row_of(processed.sample));
  write_json(fmt::format("agg_{}.json", stem), row);
  write_json(fmt::format("power_validation_{}.json", stem), processed.power_validation);
  fmt::print("{}\n", to_python_text(row, 2));
  return report_power(variables, stem, processed.power_problem);
}

/// Writes the aggregate even of a replay that fails.
bool process_agentic(const results::JobVariables& variables) {
  const results::ProcessedReplay processed = results::process_replay(variables);
  make_folder(variables.output_folder);
  write_json(variables.output_folder / (variables.result_stem + ".json"), processed.aggregate);
  if (!processed.power_validation.is_null()) {
    write_json(variables.result_folder / "power_validation.json", processed.power_validation);
  }
  fmt::print("{}\n", to_python_text(processed.aggregate, 2));
  if (!processed.fault.empty()) {
    print_diagnostic("error: {}: {}\n", variables.result_stem, processed.fault);
  }
  return report_power(variables, variables.result_stem, processed.power_problem) &&
         processed.fault.empty();
}

}  // namespace

int process_results() {
  const results::JobVariables variables = results::read_job_variables();
  if (variables.job.scenario.is_agentic()) {
    return process_agentic(variables) ? 0 : exit_failure;
  }
  bool all_well = true;
  for (const std::string& stem : results::find_raw_results(variables)) {
    try {
      all_well = process_one(variables, stem) && all_well;
    } catch (const Error& error) {
      print_diagnostic("infersweep: error: {}\n", error.what());
      all_well = false;
    }
  }
  return all_well ? 0 : exit_failure;
}

int collect_results(const CollectFlags& flags) {
  if (contains(flags.name, "/")) {
    fail<UsageError>("the name '{}' becomes part of a file's name, so it cannot hold '/'",
                     printable(flags.name));
  }
  const std::string output = fmt::format("agg_{}.json", flags.name);
  const Json collected = results::collect(flags.folder, output);
  write_json(output, collected);
  print_diagnostic("Collected {} in {}\n", count_of(collected.size(), "file"), output);
  return 0;
}

}  // namespace infersweep::cli
