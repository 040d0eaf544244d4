#include "commands/bench_summary.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "core/strings.hpp"
#include "tables/table.hpp"

namespace infersweep::cli {
namespace {

std::string cell(const Json& raw, const std::string& key) {
  return raw.contains(key) && raw[key].is_number() ? fmt::format("{:.2f}", raw[key].get<double>())
                                                   : "-";
}

std::string throughput_table(const Json& raw) {
  results::Table table{.columns = {{"A second"}, {"Whole run", true}, {"Steady state", true}}};
  for (const auto& [title, key] :
       {std::pair("Requests", "request_throughput"), std::pair("Good requests", "request_goodput"),
        std::pair("Output tokens", "output_throughput"),
        std::pair("All tokens", "total_token_throughput")}) {
    if (!raw[key].is_null()) {
      table.rows.push_back({title, cell(raw, key), cell(raw, std::string("steady_state_") + key)});
    }
  }
  return results::render_text(table);
}

std::string latency_table(const Json& raw) {
  results::Table table{.columns = {{"Milliseconds"}}};
  constexpr std::string_view always_there = "_first_byte_ms";
  for (const auto& [key, value] : raw.items()) {
    if (key.ends_with(always_there) && !key.starts_with("std")) {
      table.columns.push_back({key.substr(0, key.size() - always_there.size()), true});
    }
  }
  const auto differs = [&](const std::string& metric, const std::string& other) {
    return cell(raw, "mean_" + metric + "_ms") != cell(raw, "mean_" + other + "_ms");
  };
  struct Row {
    const char* title;
    const char* metric;
    const char* twin = "";  ///< Often the same, and then enough.
  };
  for (const Row& row : {Row{"TTFT", "ttft"}, Row{"TTFT from sending", "ttft_from_send"},
                         Row{"First answer token", "first_answer", "ttft"}, Row{"TPOT", "tpot"},
                         Row{"ITL", "itl"}, Row{"Per token", "token_latency", "itl"},
                         Row{"E2EL", "e2el"}, Row{"E2EL from sending", "e2el_from_send"}}) {
    if (differs(row.metric, "") && differs(row.metric, row.twin)) {
      std::vector<std::string>& cells = table.rows.emplace_back(1, row.title);
      for (std::size_t column = 1; column < table.columns.size(); ++column) {
        cells.push_back(
            cell(raw, fmt::format("{}_{}_ms", table.columns[column].title, row.metric)));
      }
    }
  }
  for (const Row& row : {Row{"Steady-state TTFT", "ttft"}, Row{"Steady-state TPOT", "tpot"},
                         Row{"Steady-state E2EL", "e2el"}}) {
    if (raw.contains(fmt::format("steady_state_mean_{}_ms", row.metric))) {
      std::vector<std::string>& cells = table.rows.emplace_back(1, row.title);
      for (std::size_t column = 1; column < table.columns.size(); ++column) {
        cells.push_back(cell(
            raw, fmt::format("steady_state_{}_{}_ms", table.columns[column].title, row.metric)));
      }
    }
  }
  return table.rows.empty() ? "" : results::render_text(table) + "\n";
}

}  // namespace

std::string summarise_bench(const Json& raw) {
  std::string text = fmt::format(
      "{} of {} requests succeeded in {} s, with up to {} in flight: {} tokens in and {} out\n\n",
      raw["completed"].dump(), raw["num_prompts"].dump(), cell(raw, "duration"),
      raw["peak_concurrency"].dump(), raw["total_input_tokens"].dump(),
      raw["total_output_tokens"].dump());
  if (raw["completed"] > 0) {
    text += throughput_table(raw) + "\n" + latency_table(raw);
  }
  if (raw.contains("median_intvty")) {
    text += fmt::format("Interactivity: {} tokens a second for each user, at the median\n",
                        cell(raw, "median_intvty"));
  }
  if (raw.contains("avg_power_w")) {
    text += fmt::format("Power: {} W for each device, and {} J for each output token\n",
                        cell(raw, "avg_power_w"), raw["joules_per_output_token"].dump());
  }
  return text + (raw["valid"] == true ? "Verdict: valid\n" : "Verdict: INVALID\n");
}

}  // namespace infersweep::cli
