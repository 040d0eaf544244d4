#include "ingest/client_requests.hpp"

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/error.hpp"
#include "core/strings.hpp"

namespace infersweep::ingest {
namespace {

constexpr std::int64_t most_requests = 1'000'000'000;

/// SGLang's usual name is BACKEND_MMDD_PROMPTS_....jsonl. Its other datasets may send any number of
/// requests, whatever that name says.
std::optional<std::int64_t> prompts_in_name(const JsonField& result, const std::string& file) {
  if (!may_be_random(result) && result["dataset_name"].string() != "sharegpt") {
    return std::nullopt;
  }
  const std::string name = std::filesystem::path(file).filename();
  const std::vector<std::string_view> parts = split(name, '_');
  const bool is_usual = parts.size() >= 4 && parts[0] == result["backend"].string_or("") &&
                        parts[1].size() == 4 && parse_integer(parts[1]);
  return is_usual ? parse_integer(parts[2]) : std::nullopt;
}

/// SGLang's own back end records an ITL for each token after the first, so the means give the
/// number of tokens that were streamed. Several tokens in the first event would lower that number,
/// and special tokens would shorten the text, so a token is lost only if both lack it.
std::int64_t estimate_empty_requests(const JsonField& result, double completed) {
  const double claimed = result["total_output_tokens"].number(0, most);
  const double itl = result["mean_itl_ms"].number_or(0, -most, most);
  if (!is_among(result["backend"].string_or(""), {"sglang", "sglang-native"}) || itl <= 0 ||
      claimed <= completed) {
    return 0;
  }
  const double streaming = result["mean_e2e_latency_ms"].number_or(most, 0, most) -
                           result["mean_ttft_ms"].number_or(0, 0, most);
  const double streamed_share = completed * streaming / itl / (claimed - completed);
  const double text_share = result["total_output_tokens_retokenized"].number(0, most) / claimed;
  return std::llround(completed * (1 - std::min(1.0, std::max(streamed_share, text_share))));
}

std::int64_t count_empty_requests(const JsonField& result, std::int64_t completed) {
  const JsonField text_tokens = result["total_output_tokens_retokenized"];
  if (!text_tokens.present()) {
    return 0;
  }
  if (text_tokens.number(0, most) == 0) {
    return completed;
  }
  if (!result["ttfts"].present()) {
    return estimate_empty_requests(result, static_cast<double>(completed));
  }
  const auto has_text = [](const JsonField& ttft) { return ttft.number(0, most) > 0; };
  return std::max<std::int64_t>(
      0, completed - std::ranges::count_if(result["ttfts"].items(), has_text));
}

}  // namespace

bool may_be_random(const JsonField& result) {
  return result["dataset_name"].string_or("random").starts_with("random");
}

std::optional<RequestCounts> count_requests(const JsonField& result, const ClientLabels& labels,
                                            const std::string& file) {
  RequestCounts counts{.completed = result["completed"].integer(0, most_requests)};
  counts.empty = count_empty_requests(result, counts.completed);
  if (result["failed"].present()) {
    // A request that was never sent is in neither count.
    const JsonField prompts = result["num_prompts"];
    counts.failed =
        std::max(result["failed"].integer(0, most_requests),
                 prompts.present() ? prompts.integer(0, most_requests) - counts.completed : 0);
    return counts;
  }
  // A label covers a whole folder, so it must not overrule what one of its files can tell.
  std::optional<std::int64_t> sent;
  if (result["errors"].present()) {
    sent = static_cast<std::int64_t>(result["errors"].size());
  } else {
    sent = prompts_in_name(result, file);
    counts.is_by_file_name = sent.has_value();
    sent = sent ? sent : labels.requests_sent(counts.completed);
  }
  if (!sent) {
    return std::nullopt;
  }
  if (*sent < counts.completed || *sent > most_requests) {
    fail("{} requests completed, so {} cannot have been sent{}", counts.completed, *sent,
         counts.is_by_file_name ? ", as the file's name says" : "");
  }
  counts.failed = *sent - counts.completed;
  return counts;
}

}  // namespace infersweep::ingest
