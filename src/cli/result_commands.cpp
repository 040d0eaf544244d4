#include <fmt/core.h>

#include "cli/commands.hpp"
#include "results/compare_output.hpp"
#include "results/listing.hpp"
#include "results/store.hpp"

namespace infersweep::cli {

int list_results(const ResultsFlags& flags) {
  const auto samples = results::Store::open(flags.database).samples(flags.name);
  if (flags.format == "json") {
    fmt::print("{}", results::list_as_json(samples));
  } else if (flags.format == "csv") {
    fmt::print("{}", results::list_as_csv(samples));
  } else {
    fmt::print("{}", results::list_as_table(samples));
  }
  return 0;
}

int compare_runs(const CompareFlags& flags) {
  const results::Store store = results::Store::open(flags.database);
  const auto base = store.samples(flags.base);
  const auto comparisons = results::compare(base, store.samples(flags.head));
  if (flags.format == "json") {
    fmt::print("{}", results::comparison_as_json(comparisons));
  } else if (flags.format == "markdown") {
    fmt::print("{}", results::comparison_as_markdown(comparisons));
  } else {
    fmt::print("{}", results::comparison_as_table(comparisons));
  }
  return 0;
}

}  // namespace infersweep::cli
