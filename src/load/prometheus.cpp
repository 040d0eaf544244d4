#include "load/prometheus.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "core/strings.hpp"
#include "http/http_client.hpp"

namespace infersweep::load {
namespace {

struct Counters {
  const char* cached;
  const char* all;
};

constexpr std::array known_counters = {
    Counters{"vllm:prefix_cache_hits_total", "vllm:prompt_tokens_total"},
    Counters{"sglang:cached_tokens_total", "sglang:prompt_tokens_total"},
    Counters{"atom:prefix_cache_cached_tokens_total", "atom:prompt_tokens_total"}};

std::optional<std::string> read_page(const Server& server) {
  constexpr double patience_seconds = 5;
  try {
    HttpReply reply = server.call("/metrics", patience_seconds);
    return reply.ok() ? std::optional(std::move(reply.body)) : std::nullopt;
  } catch (const NetworkError&) {
    return std::nullopt;
  }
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

// Data-parallel ranks have requests of their own, so `dp_rank` is not among these. Beside its
// series for each `priority`, SGLang has one for all.
bool repeats_requests(std::string_view label) {
  return is_among(label, {"tp_rank", "pp_rank", "cp_rank", "ep_rank", "moe_ep_rank", "attn_tp_rank",
                          "attn_cp_rank", "priority"});
}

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

CacheCounter::CacheCounter(std::vector<Server> servers) : servers_(std::move(servers)) {
  first_pages_.reserve(servers_.size());
  for (const Server& server : servers_) {
    first_pages_.push_back(read_page(server));
  }
}

std::optional<CountedTokens> CacheCounter::growth() const {
  std::optional<CountedTokens> total;
  for (std::size_t index = 0; index < servers_.size(); ++index) {
    const std::optional<std::string>& first = first_pages_[index];
    const std::optional<std::string> last = first ? read_page(servers_[index]) : std::nullopt;
    if (!first || !last) {
      continue;
    }
    // SGLang omits a counter until it first moves, so an absent one was 0.
    const auto growth_of = [&](const char* name) {
      return total_of(*last, name).sum - total_of(*first, name).sum;
    };
    for (const Counters& names : known_counters) {
      if (total_of(*last, names.cached).count > 0 && growth_of(names.cached) >= 0) {
        const CountedTokens others = total.value_or(CountedTokens());
        total = {others.cached + growth_of(names.cached), others.all + growth_of(names.all)};
      }
    }
  }
  return total;
}

}  // namespace infersweep::load
