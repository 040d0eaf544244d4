#include "inferencex/aiperf_folder.hpp"

#include <algorithm>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "inferencex/cache_capacity.hpp"
#include "json/json_files.hpp"
#include "platform/files.hpp"

namespace infersweep::results {
namespace {

constexpr const char* aiperf_records = "profile_export.jsonl";

/// The client may put its files into a folder that is named after the run.
fs::path find_artifacts(const fs::path& folder) {
  const fs::path base = folder / "aiperf_artifacts";
  std::vector<fs::path> candidates = list_folder(base);
  std::ranges::sort(candidates);
  candidates.insert(candidates.begin(), base);
  for (const fs::path& candidate : candidates) {
    if (is_file(candidate / aiperf_records)) {
      return candidate;
    }
  }
  fail("there is no {}; RESULT_DIR names the folder of an agentic job's results",
       (base / aiperf_records).string());
}

std::optional<double> optional_number(const JsonField& field) {
  constexpr double largest = 1e18;
  return field.present() ? std::optional(field.number(-largest, largest)) : std::nullopt;
}

/// Returns "" for a record that has no error.
std::string category_of_error(const JsonField& error) {
  if (!error.is_object()) {
    return error.plain().empty() ? "" : error_category_of(error.plain());
  }
  for (const char* key : {"type", "error_type", "code", "class", "status"}) {
    if (std::string name = error[key].plain(); !name.empty()) {
      return name;
    }
  }
  return error.keys().empty() ? ""
                              : error_category_of(error["message"].or_else(error["error"]).plain());
}

void read_aiperf_record(const JsonField& record, ReplayLog& log) {
  const JsonField metadata = record["metadata"];
  const bool is_warm_up = metadata["benchmark_phase"].string_or("profiling") != "profiling";
  if (!log.count(is_warm_up, category_of_error(record["error"]))) {
    return;
  }
  const auto time = [&](const char* key) {
    return metadata[key].present() ? metadata[key].integer(0, INT64_MAX) : 0;
  };
  const auto figure = [&](const char* key, double units) {
    const JsonField metric = record["metrics"][key];
    const std::optional<double> value =
        optional_number(metric.is_object() ? metric["value"] : metric);
    return value ? std::optional(*value / units) : std::nullopt;
  };
  log.requests.push_back({.start_ns = time("request_start_ns"),
                          .end_ns = time("request_end_ns"),
                          .ttft = figure("time_to_first_token", 1000),
                          .e2el = figure("request_latency", 1000),
                          .tpot = figure("inter_token_latency", 1000),
                          .tpot_to_end = figure("full_response_inter_token_latency", 1000),
                          .input_tokens = figure("input_sequence_length", 1),
                          .output_tokens = figure("output_sequence_length", 1)});
}

void read_aiperf_summary(std::string_view text, AiperfResult& result) {
  const JsonField summary = JsonField::parse(text, "the summary");
  const JsonField ideal = summary["theoretical_prefix_cache_hit"];
  const std::optional<double> hits = optional_number(ideal["sum"]);
  const std::optional<double> blocks = optional_number(ideal["count"]);
  if (hits && blocks > 0.0) {
    result.log.ideal_hit_rate = *hits / *blocks;
  } else if (const std::optional<double> rate = optional_number(ideal["avg"])) {
    result.log.ideal_hit_rate = *rate / (ideal["unit"].plain() == "%" ? 100 : 1);
  }
  if (summary["metadata"]["dataset"].is_object()) {
    result.log.dataset = to_text(from_text(text)["metadata"]["dataset"]);  // This keeps its order.
  }
  if (const std::optional<double> succeeded = optional_number(summary["request_count"]["avg"])) {
    result.succeeded = *succeeded;
    result.failed = optional_number(summary["error_request_count"]["avg"]).value_or(0);
  }
}

void read_aiperf_metrics(const JsonField& families, ScrapedMetrics& scraped) {
  for (const std::string& name : families.keys()) {
    std::vector<ScrapedSeries>& family = scraped.families[name];
    for (const JsonField& item : families[name]["series"].items()) {
      const JsonField statistics = item["stats"];
      ScrapedSeries& series = family.emplace_back(
          ScrapedSeries{.endpoint = item["endpoint_url"].plain(),
                        .growth = optional_number(statistics["total"].or_else(statistics["sum"])),
                        .peak = optional_number(statistics["max"]),
                        .mean = optional_number(statistics["avg"])});
      for (const std::string& label : item["labels"].keys()) {
        series.labels[label] = item["labels"][label].plain();
      }
    }
  }
}

/// The logs of a multi-node job's workers lie up to three folders above its results.
std::vector<fs::path> server_logs_near(const fs::path& folder) {
  std::vector<fs::path> logs = {folder / "server.log"};
  fs::path place = fs::weakly_canonical(fs::absolute(folder));
  for (int level = 0; level <= 3 && place.has_relative_path(); ++level) {
    for (const fs::path& file : list_folder(place)) {
      if (file.filename().native().starts_with("watchtower-") && file.extension() == ".out") {
        logs.push_back(file);
      }
    }
    place = place.parent_path();
  }
  return logs;
}

}  // namespace

AiperfResult read_aiperf_folder(const fs::path& folder) {
  const fs::path artifacts = find_artifacts(folder);
  const auto read = [&](const char* name, const std::function<void(std::string_view)>& visit) {
    if (const fs::path file = artifacts / name; is_file(file) && fs::file_size(file) > 0) {
      for_each_json_object(file, file.string(), visit);
    }
  };
  AiperfResult result{.logged_capacity = cache_capacity_in(server_logs_near(folder))};
  ReplayLog& log = result.log;
  read(aiperf_records, [&](std::string_view text) {
    read_aiperf_record(JsonField::parse(text, "the record"), log);
  });
  result.succeeded = static_cast<double>(log.requests.size());
  result.failed = static_cast<double>(log.records - log.warm_ups) - result.succeeded;
  read("profile_export_aiperf.json",
       [&](std::string_view text) { read_aiperf_summary(text, result); });
  read("server_metrics_export.json", [&](std::string_view text) {
    read_aiperf_metrics(JsonField::parse(text, "the export")["metrics"], result.scraped);
  });
  return result;
}

}  // namespace infersweep::results
