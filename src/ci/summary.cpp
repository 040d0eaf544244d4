#include "ci/summary.hpp"

#include <algorithm>

#include "analysis/compare_output.hpp"
#include "ci/shard_run.hpp"
#include "core/error.hpp"
#include "core/strings.hpp"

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
