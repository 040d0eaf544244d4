#include "ci/verdict.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "base/files.hpp"
#include "base/machine.hpp"
#include "ci/collection.hpp"
#include "ci/first_look.hpp"
#include "report/html.hpp"

namespace infersweep::ci {

using Of = analysis::Verdict;

Verdict::Verdict(const Settings& settings, const Plan& plan, const WorkFolder& folder)
    : objections(plan.reasons_to_hold),
      database_(collected_database(folder)),
      base_(samples_in(database_, base_run)),
      head_(samples_in(database_, head_run)),
      base_again_(samples_in(database_, base_again_run)),
      head_again_(samples_in(database_, head_again_run)) {
  for (const bool evals : {false, true}) {
    const Collected collected = Collected::read(folder, evals);
    for (const std::string& shard : collected.missing_shards) {
      objections.push_back("A shard is missing or did not end: " + shard);
    }
    for (const std::string& failure : collected.failed_evals) {
      objections.push_back("An eval failed: " + failure);
    }
  }

  // The first samples chose which points to repeat, so they would bias the test.
  comparisons = analysis::compare(base_again_, head_again_, {settings.minimum_effect});
  std::erase_if(comparisons, [](const analysis::Comparison& comparison) {
    return comparison.verdict == Of::missing || comparison.verdict == Of::added;
  });
  measured_again = comparisons.size();
  std::set<std::string> settled;
  for (const analysis::Comparison& comparison : comparisons) {
    settled.insert(place_of(comparison.sample()));
  }
  for (auto& comparison : Baseline(plan, folder).compare(base_, head_, settings)) {
    if (settled.contains(place_of(comparison.sample()))) {
      continue;
    }
    if (comparison.verdict == Of::inconclusive && !is_suspicious(comparison, settings)) {
      comparison.why = fmt::format("within {:g}% of the base, and so not measured again",
                                   100 * settings.suspicious_change);
    }
    comparisons.push_back(std::move(comparison));
  }

  const auto loss_of = [](const analysis::Comparison& comparison) {
    const double before = comparison.base.median("tput_per_gpu").value_or(0);
    return before > 0 ? comparison.head.median("tput_per_gpu").value_or(0) / before : 1;
  };
  std::ranges::stable_sort(comparisons, {}, [&](const analysis::Comparison& comparison) {
    return std::pair(comparison.verdict, loss_of(comparison));
  });
}

bool Verdict::passes() const {
  return objections.empty() && std::ranges::none_of(comparisons, [](const auto& comparison) {
           return comparison.verdict == Of::regressed || comparison.verdict == Of::failed;
         });
}

void Verdict::write_report(const fs::path& file) const {
  if (head_.empty()) {
    return;
  }
  const results::Store store = results::Store::open(database_);
  std::vector<results::Run> runs;
  for (const char* name : {base_run, base_again_run, head_run, head_again_run}) {
    if (const std::optional<results::Run> run = store.find_run(name)) {
      runs.push_back(*run);
    }
  }
  fit::Catalogue catalogue(data_folder() / "configs");
  write_file(file, report::report_as_html(report::Report(store, runs, catalogue)));
}

}  // namespace infersweep::ci
