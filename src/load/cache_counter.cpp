#include "load/cache_counter.hpp"

#include <array>

#include "http/http_client.hpp"
#include "load/prometheus.hpp"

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
    HttpReply reply = http_call({.url = server.root + "/metrics",
                                 .bearer_token = server.api_key,
                                 .headers = server.headers,
                                 .timeout_seconds = patience_seconds});
    return reply.ok() ? std::optional(std::move(reply.body)) : std::nullopt;
  } catch (const NetworkError&) {
    return std::nullopt;
  }
}

}  // namespace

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
