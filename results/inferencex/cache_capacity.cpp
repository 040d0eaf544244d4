#include "inferencex/cache_capacity.hpp"

#include <algorithm>
#include <map>
#include <numeric>

#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "platform/files.hpp"

namespace infersweep::results {
namespace {

/// Returns the number after the marker, which may have commas, or 0. The marker must begin a word.
double number_after(std::string_view text, std::string_view marker) {
  std::size_t place = text.find(marker);
  while (place != std::string_view::npos && place > 0 && text[place - 1] == '_') {
    place = text.find(marker, place + 1);
  }
  if (place == std::string_view::npos) {
    return 0;
  }
  constexpr std::size_t longest = 32;
  const std::string_view rest = trim(text.substr(place + marker.size(), longest));
  const std::string_view digits = rest.substr(0, rest.find_first_not_of("0123456789,"));
  return static_cast<double>(parse_integer(replace_all(digits, ",", "")).value_or(0));
}

/// Returns the word, such as "DP3" or "EngineCore_DP3", that names a line's cache, or "".
std::string_view cache_named_in(std::string_view line) {
  for (const std::string_view start : {"(EngineCore", "[DP", " DP"}) {
    if (const std::size_t place = line.find(start); place != std::string_view::npos) {
      return split(line.substr(place + 1), ' ').front();
    }
  }
  return "";
}

double capacity_in_log(std::string_view log) {
  std::map<std::string_view, double> named;  // A cache that logs twice counts once.
  std::vector<double> nameless;
  bool is_sglang = false;
  for (const std::string_view line : split(log, '\n')) {
    const double of_sglang = number_after(line, "max_total_num_tokens=");
    const double tokens = std::max(of_sglang, number_after(line, "GPU KV cache size:"));
    is_sglang = is_sglang || of_sglang > 0;
    if (tokens > 0) {
      const std::string_view name = cache_named_in(line);
      (name.empty() ? nameless.emplace_back() : named[name]) = tokens;
    }
  }
  std::vector<double> caches = named.empty() ? nameless : std::vector<double>();
  for (const auto& [name, tokens] : named) {
    caches.push_back(tokens);
  }
  // SGLang may log only the first of its DP ranks, which are all alike.
  const double copies = is_sglang && caches.size() == 1 ? number_after(log, "dp_size=") : 1;
  return std::max(copies, 1.0) * std::reduce(caches.begin(), caches.end());
}

}  // namespace

std::optional<double> cache_capacity_in(const std::vector<fs::path>& logs) {
  constexpr std::size_t start_up_bytes = 64 * mebibyte;
  double total = 0;
  for (const fs::path& log : logs) {
    total += is_file(log) ? capacity_in_log(read_head(log, start_up_bytes)) : 0;
  }
  return total > 0 ? std::optional(total) : std::nullopt;
}

}  // namespace infersweep::results
