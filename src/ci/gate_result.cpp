#include "ci/gate_result.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "analysis/compare_output.hpp"
#include "analysis/gate.hpp"
#include "ci/collection.hpp"
#include "ci/shard_run.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"
#include "report/html.hpp"
#include "tables/point_columns.hpp"

namespace infersweep::ci {
namespace {

std::string list_of(const std::vector<std::string>& items, std::size_t limit) {
  std::string text;
  for (std::size_t index = 0; index < items.size(); ++index) {
    const std::string line = fmt::format("- {}\n", results::escape_markdown(items[index]));
    if (text.size() + line.size() > limit) {
      return fmt::format("\n{}- and {} more\n", text, items.size() - index);
    }
    text += line;
  }
  return items.empty() ? "" : "\n" + text;
}

std::string describe(const Plan& plan) {
  const Unmeasured& counts = plan.unmeasured;
  std::vector<std::string> parts;
  for (const auto& [count, cause] : {std::pair(counts.trimmed, "that the trimmed sweep leaves out"),
                                     std::pair(counts.dropped, "that only the base has"),
                                     std::pair(counts.skipped, "that cannot be run")}) {
    if (count > 0) {
      parts.push_back(fmt::format("{} {}", count, cause));
    }
  }
  if (parts.empty()) {
    return plan.shards.empty() || !plan.reasons_to_hold.empty() ? "" : " 0 points went unmeasured.";
  }
  return fmt::format(" {} went unmeasured: {}.",
                     count_of(counts.trimmed + counts.dropped + counts.skipped, "point"),
                     join(parts, ", and "));
}

std::string heading_of(const GateResult& verdict, const Plan& plan) {
  const std::string tally = verdict.comparisons.empty() ? "no point was compared"
                                                        : analysis::tally_of(verdict.comparisons);
  std::string text =
      fmt::format("## The sweep {}: {}\n\nHead {}", verdict.passes() ? "passes" : "fails", tally,
                  plan.head_commit.substr(0, 12));
  text += plan.base_commit.empty() ? "." : ", base " + plan.base_commit.substr(0, 12) + ".";
  if (verdict.measured_again > 0) {
    text += fmt::format(" Measured again, base and head in turn with {} launches each: {}.",
                        further_launches, count_of(verdict.measured_again, "point"));
  }
  return text + describe(plan) + "\n";
}

/// The notes get a quarter of the room.
std::string table_of(std::span<const analysis::Comparison> all, std::size_t limit) {
  for (std::size_t count = all.size(); count > 0; count = count * 3 / 4) {
    results::Sheet sheet = analysis::comparison_sheet(all.first(count));
    std::string text = "\n" + render_markdown(sheet.table);
    if (count < all.size()) {
      text += fmt::format("\nThe report has {} more, none of them worse.\n", all.size() - count);
    }
    if (text.size() <= limit * 3 / 4) {
      std::vector<std::string> notes;
      std::ranges::copy_if(sheet.notes, std::back_inserter(notes), [&](const std::string& note) {
        return std::ranges::count(notes, note) == 0;
      });
      return text + list_of(notes, limit / 5);
    }
  }
  return "";
}

}  // namespace

namespace {

using Of = analysis::Verdict;

/// The base runs in a folder of its own within the head's.
bool is_only_of_the_tree(const results::Difference& difference) {
  const std::string& path = difference.base;
  const std::size_t mark = path.find("/base/");
  if (mark == std::string::npos || mark == 0) {
    return false;
  }
  const std::size_t start = std::min(path.rfind('/', mark - 1), mark);
  const std::size_t end = path.find_first_of("/ ", mark + std::string_view("/base/").size());
  return replace_all(path, path.substr(start, end - start), "") == difference.head;
}

}  // namespace

GateResult::GateResult(const Settings& settings, const Plan& plan, const WorkFolder& folder)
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

  const Comparer comparer(settings, plan, folder);
  // The first samples chose which points to repeat, so they would bias the test.
  comparisons = comparer.compare(base_again_, head_again_, /*first_pass=*/false);
  std::erase_if(comparisons,
                [](const auto& comparison) { return comparison.verdict == Of::added; });
  measured_again = comparisons.size();
  std::set<std::string> settled;
  for (analysis::Comparison& comparison : comparisons) {
    settled.insert(job_key_of(comparison.sample()).id());
    if (comparison.head.other_samples >= comparison.base.other_samples + 2) {
      object_to(comparison, "more of its launches fail than of the base's");
    } else if (comparison.head.failed_requests >= comparison.base.failed_requests + 2 &&
               analysis::fails_more(comparison.head, comparison.base)) {
      object_to(comparison, "more of its requests fail than of the base's");
    }
    if (const PointPair* point = comparer.point_of(comparison.sample());
        point != nullptr && is_explained_by_rounding(*point, comparison)) {
      comparison.verdict = Of::inconclusive;
      comparison.why = "it has fewer streams for each GPU than the base could be given";
    } else if (const std::string loss = analysis::unproven_loss(comparison); !loss.empty()) {
      object_to(comparison, "it is worse by " + loss);
    }
  }
  for (analysis::Comparison& comparison : comparer.compare(base_, head_, /*first_pass=*/true)) {
    if (settled.contains(job_key_of(comparison.sample()).id())) {
      continue;
    }
    if (comparison.verdict == Of::inconclusive && looks_worse(comparison, settings)) {
      object_to(comparison, "it looks worse, and the base could not be measured again");
    } else if (comparison.verdict == Of::inconclusive && !is_suspicious(comparison, settings)) {
      comparison.why = fmt::format("within {:g}% of the base, and so not measured again",
                                   100 * settings.suspicious_change);
    }
    comparisons.push_back(std::move(comparison));
  }
  object_to_uncompared_workloads(comparer);
  for (analysis::Comparison& comparison : comparisons) {
    std::erase_if(comparison.differences, is_only_of_the_tree);
  }

  const auto loss_of = [](const analysis::Comparison& comparison) {
    const double before = comparison.base.median("tput_per_gpu").value_or(0);
    return before > 0 ? comparison.head.median("tput_per_gpu").value_or(0) / before : 1;
  };
  std::ranges::stable_sort(comparisons, {}, [&](const analysis::Comparison& comparison) {
    return std::pair(comparison.verdict, loss_of(comparison));
  });
}

void GateResult::object_to_uncompared_workloads(const Comparer& comparer) {
  std::set<std::string> changed;
  std::set<std::string> compared;
  for (const analysis::Comparison& comparison : comparisons) {
    if (const PointPair* point = comparer.point_of(comparison.sample())) {
      if (comparison.verdict != Of::added) {
        compared.insert(point->head.config_key);
      } else if (point->has_new_workload()) {
        changed.insert(point->head.config_key);
      }
    }
  }
  for (const std::string& config_key : changed) {
    if (!compared.contains(config_key)) {
      objections.push_back(
          config_key +
          ": its workload has changed and the base's launch cannot serve the new one, so nothing "
          "of it was compared; keep one of the old points until this is merged");
    }
  }
}

void GateResult::object_to(const analysis::Comparison& comparison, const std::string& cause) {
  objections.push_back(
      fmt::format("{}: {}", results::describe_point(comparison.sample().point), cause));
}

bool GateResult::passes() const {
  return objections.empty() && std::ranges::none_of(comparisons, [](const auto& comparison) {
           return comparison.verdict == Of::regressed || comparison.verdict == Of::failed;
         });
}

void GateResult::write_report(const fs::path& file) const {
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
  fit::Catalogue catalogue;
  write_file(file, report::report_as_html(report::Report(store, runs, catalogue)));
}

std::string summary_of(const GateResult& verdict, const Plan& plan, const std::string& link,
                       std::size_t limit) {
  const std::string start = heading_of(verdict, plan) + list_of(verdict.objections, limit / 8);
  std::string end;
  if (!plan.unlisted.empty()) {
    end = "\n### Launches that changed, with no changelog entry that measures them\n" +
          list_of(plan.unlisted, limit / 8);
  }
  if (!plan.notes.empty()) {
    end += "\n### Notes\n" + list_of(plan.notes, limit / 16);
  }
  if (!link.empty() && !verdict.comparisons.empty()) {
    end += fmt::format("\nThe HTML report is in [this run's]({}) artifact `verdict`.\n", link);
  }
  return start + table_of(verdict.comparisons, limit - start.size() - end.size()) + end;
}

}  // namespace infersweep::ci
