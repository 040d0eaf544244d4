#include "inferencex/run_records.hpp"

#include <nlohmann/json.hpp>

namespace infersweep::results {

ChangelogEntry read_changelog_entry(std::string_view base_ref, std::string_view head_ref,
                                    const JsonField& entry) {
  return {std::string(base_ref),
          std::string(head_ref),
          entry["config-keys"].plain_items(),
          entry["description"].plain_items(),
          entry["pr-link"].plain_items(),
          entry.text()};
}

std::string eval_aggregate_of(std::span<const Sample> samples) {
  JsonArrayText rows;
  for (const Sample& sample : samples) {
    if (Json row = from_text(sample.source_row); row.contains("eval_task")) {
      row["task"] = Json(row.at("eval_task"));
      rows.add(row);
    }
  }
  return rows.finish();
}

std::string run_stats_of(std::span<const SuccessCount> counts) {
  Json stats = Json::object();
  for (const SuccessCount& count : counts) {
    stats[count.hardware] = {{"n_success", count.succeeded}, {"total", count.total}};
  }
  return to_text(stats, 2) + "\n";
}

}  // namespace infersweep::results
