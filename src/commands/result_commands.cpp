#include <fmt/core.h>

#include "commands/output_files.hpp"
#include "commands/stored_points.hpp"
#include "commands/sweep_output.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "inferencex/result_row.hpp"
#include "ingest/ingest.hpp"
#include "platform/files.hpp"
#include "report/html.hpp"
#include "report/recipe_page.hpp"
#include "report/report_tables.hpp"
#include "tables/listing.hpp"
#include "terminal/diagnostics.hpp"

namespace infersweep::cli {
namespace {

bool is_standard_output(const fs::path& output) {
  return output.empty() || output == "-";
}

void write_page(const fs::path& output, const std::string& text, const fs::path& database) {
  if (is_standard_output(output)) {
    fmt::print("{}", text);
    return;
  }
  check_page_file(output, database, {});
  write_file(output, text);
  print_diagnostic("Wrote {}\n", output.string());
}

std::string format_of(const ReportFlags& flags) {
  if (!flags.format.empty()) {
    return flags.format;
  }
  const std::string ending = to_lower(flags.output.extension().string());
  if (ending == ".md" || ending == ".markdown") {
    return "markdown";
  }
  return ending == ".csv" ? "csv" : "html";
}

}  // namespace

int list_results(const ResultsFlags& flags) {
  std::vector<results::Sample> samples = results::Store::open(flags.database).samples(flags.name);
  for (results::Sample& sample : samples) {
    sample =
        results::without_secrets(std::move(sample));  // An earlier release may have missed one.
  }
  if (flags.format == "json") {
    fmt::print("{}", results::list_as_json(samples));
  } else if (flags.format == "csv") {
    fmt::print("{}", results::list_as_csv(samples));
  } else {
    fmt::print("{}", results::list_as_table(samples));
  }
  return 0;
}

int ingest_results(const IngestFlags& flags) {
  ingest::Request request{flags.paths, flags.database, run_of(flags.labels), flags.keep_going,
                          flags.result_labels};
  request.run.started_at = flags.date;
  const ingest::Summary summary = ingest::ingest(request);
  for (const std::string& bad_file : summary.bad_files) {
    print_diagnostic("skipped: {}\n", bad_file);
  }
  for (const std::string& warning : summary.warnings) {
    print_diagnostic("note: {}\n", printable(warning, 1000));
  }
  print_diagnostic("{} {}: added {}, {} and {}; {} there already. Stored in {}\n",
                   summary.runs.size() == 1 ? "Run" : "Runs",
                   printable(join(summary.runs, ", "), 400), count_of(summary.samples, "sample"),
                   count_of(summary.evals, "eval"), count_of(summary.others, "other record"),
                   summary.known, flags.database.string());
  return summary.bad_files.empty() ? 0 : exit_failure;
}

int write_report(const ReportFlags& flags) {
  const results::Store store = results::Store::open(flags.database);
  fit::Catalogue catalogue;
  const report::Report report(store, named_runs(store, flags.names), catalogue);
  const std::string format = format_of(flags);
  if (format == "html") {
    write_page(flags.output.empty() ? "report.html" : flags.output, report::report_as_html(report),
               flags.database);
  } else {
    write_page(flags.output,
               format == "csv" ? report::report_as_csv(report) : report::report_as_markdown(report),
               flags.database);
  }
  return 0;
}

int write_recipe(const RecipeFlags& flags) {
  const results::Store store = results::Store::open(flags.database);
  fit::Catalogue catalogue;
  write_page(flags.output,
             report::recipe_page(store, chosen_samples(store, flags.points), flags.slo, catalogue),
             flags.database);
  return 0;
}

}  // namespace infersweep::cli
