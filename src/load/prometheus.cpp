#include "load/prometheus.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/strings.hpp"

namespace infersweep::load {
namespace {

/// Series that differ only in these labels tell of the same requests. Data-parallel ranks have
/// requests of their own, so `dp_rank` is not among them. Beside its series for each `priority`,
/// SGLang has one for all.
bool repeats_requests(std::string_view label) {
  return is_among(label, {"tp_rank", "pp_rank", "cp_rank", "ep_rank", "moe_ep_rank", "attn_tp_rank",
                          "attn_cp_rank", "priority"});
}

/// `labels` is what stands between the braces. Returns those that tell batches apart.
std::string batch_of(std::string_view labels) {
  std::string kept;
  for (std::size_t start = 0, quote = labels.find('"'); quote < labels.size();
       quote = labels.find('"', start)) {
    std::size_t end = quote + 1;
    while (end < labels.size() && labels[end] != '"') {
      end += labels[end] == '\\' ? 2 : 1;
    }
    const std::string_view label = labels.substr(start, end - start);
    const std::string_view name = trim(label.substr(0, label.find('=')));
    if (!repeats_requests(name)) {
      kept.append(label).append("\n");
    }
    start = labels.find_first_not_of("\", ", end);
  }
  return kept;
}

}  // namespace

SeriesTotal total_of(std::string_view page, std::string_view metric) {
  std::map<std::string, double> batches;
  for (std::string_view line : split(page, '\n')) {
    if (!line.starts_with(metric)) {
      continue;
    }
    line.remove_prefix(metric.size());
    std::string batch;
    // A label's value may hold anything, so the last brace is the one that closes.
    if (const std::size_t end = line.rfind('}'); line.starts_with('{') && end < line.size()) {
      batch = batch_of(line.substr(1, end - 1));
      line.remove_prefix(end + 1);
    } else if (!line.starts_with(' ')) {
      continue;
    }
    const auto value = parse_number(split(trim(line), ' ').front());
    if (value && std::isfinite(*value)) {
      double& largest = batches.try_emplace(batch, *value).first->second;
      largest = std::max(largest, *value);
    }
  }
  SeriesTotal total{.count = static_cast<int>(batches.size())};
  for (const auto& batch : batches) {
    total.sum += batch.second;
  }
  return total;
}

}  // namespace infersweep::load
