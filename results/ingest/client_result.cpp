#include "ingest/client_result.hpp"

#include <algorithm>
#include <climits>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/strings.hpp"
#include "inferencex/result_row.hpp"
#include "ingest/client_labels.hpp"
#include "ingest/rows.hpp"
#include "job/load_options.hpp"
#include "json/json.hpp"

namespace infersweep::ingest {
namespace {

/// Returns whether the result's dataset is a random one, or has no name, as in vLLM's files.
bool may_be_random(const JsonField& result) {
  return result["dataset_name"].string_or("random").starts_with("random");
}

/// No figure of a client's result may be larger.
constexpr double most = 1e15;

struct RequestCounts {
  std::int64_t completed = 0;  ///< As the client counted them, so it includes `empty`.
  std::int64_t failed = 0;

  /// SGLang refuses a request on /generate with HTTP 200 and an error event. Its client counts that
  /// as a success with all its tokens. These are the completed requests that brought no text.
  std::int64_t empty = 0;

  bool is_by_file_name = false;  ///< Only the file's name says how many requests were sent.

  [[nodiscard]] std::int64_t sent() const { return completed + failed; }
};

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

/// Counts the requests of one result of vLLM's or SGLang's client, which came from `file`. Returns
/// nothing if nothing tells how many were sent. Throws if fewer were sent than completed.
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

/// No engine makes one user's tokens faster than this, in milliseconds each.
constexpr double shortest_tpot = 0.01;

/// vLLM's client misses a fixed length by a token or two when it turns token ids into text.
constexpr double most_spread_of_fixed_prompts = 1.1;

/// Empty requests add tokens that were never made, and up to this share of them is overlooked.
constexpr double most_empty_share = 0.01;

/// A reply that was not streamed, or that a proxy buffered, gives a TPOT on either side of zero.
bool was_streamed(const JsonField& result) {
  return result["median_tpot_ms"].number_or(1, -most, most) >= shortest_tpot;
}

/// Returns the figures under the names of InferenceX's client.
Json figures_of(const JsonField& result) {
  const double output = result["output_throughput"].number(0, most);
  const JsonField total = result["total_token_throughput"].or_else(result["total_throughput"]);
  Json figures = {{"output_throughput", output},
                  {"total_token_throughput",
                   total.present() ? total.number(output, most)
                                   : output + result["input_throughput"].number(0, most)}};
  for (const std::string& key : result.keys()) {
    if (!was_streamed(result) && (key.ends_with("_tpot_ms") || key.ends_with("_itl_ms"))) {
      continue;
    }
    // The clients write 0 for a latency that they could not measure.
    if (key.ends_with("_ms") && !result[key].is_string() && result[key].number_or(0, 0, most) > 0) {
      figures[replace_all(key, "e2e_latency", "e2el")] = result[key].number(0, most);
    }
  }
  return figures;
}

Job job_of(const JsonField& result, const ClientLabels& labels, const RequestCounts& counts) {
  const auto length = [&](const char* key, const char* total) {
    const double mean = result[total].number(0, most) /
                        static_cast<double>(std::max<std::int64_t>(counts.completed, 1));
    return labels.whole(key).value_or(
        static_cast<int>(std::clamp<double>(std::round(mean), 1, max_length)));
  };
  const std::string speculation = labels.text("spec_decoding");
  Job job{.setup = {.image = labels.text("image"),
                    .model = labels.text("model"),
                    .precision = labels.text("precision"),
                    .framework = labels.text("framework"),
                    .runner = labels.text("hw"),
                    .variant = labels.text("variant")}};
  job.topology = {.tp = *labels.whole("tp"),
                  .pp = labels.whole("pp").value_or(1),
                  .ep = labels.whole("ep").value_or(1),
                  .dp_attention = to_lower(labels.text("dp_attention")) == "true",
                  .spec_decoding = speculation.empty() ? "none" : speculation};
  job.scenario.lengths = {length("isl", "total_input_tokens"),
                          length("osl", "total_output_tokens")};
  // With no limit, every request may be in flight at once, and a higher limit is never reached.
  job.concurrency = static_cast<int>(
      std::clamp<std::int64_t>(counts.sent(), 1, labels.whole("conc").value_or(INT_MAX)));
  return job;
}

/// Returns the ratio of the longest to the shortest. A request that failed has a length of 0.
double spread_of(const JsonField& lengths) {
  double shortest = most;
  double longest = 0;
  for (const JsonField& item : lengths.items()) {
    if (const double length = item.number(0, most); length > 0) {
      shortest = std::min(shortest, length);
      longest = std::max(longest, length);
    }
  }
  return longest / shortest;
}

bool has_varying_lengths(const JsonField& result) {
  if (result["input_lens"].present() &&
      spread_of(result["input_lens"]) > most_spread_of_fixed_prompts) {
    return true;
  }
  if (result["output_lens"].present()) {
    return spread_of(result["output_lens"]) > 1;
  }
  // Outputs of one length have a total that their number divides.
  const double completed = result["completed"].number(0, most);
  return completed > 0 && std::fmod(result["total_output_tokens"].number(0, most), completed) != 0;
}

/// Adds what sets the load apart, under the keys that a sweep's points have.
void add_workload(Json& row, const JsonField& result, const ClientLabels& labels) {
  // vLLM's client writes neither its ratio nor its dataset. By default its lengths are fixed.
  // SGLang's writes a ratio even for a dataset that has no use for it.
  const std::string ratio = may_be_random(result) ? labels.text("random_range_ratio") : "1";
  if (ratio.empty() && has_varying_lengths(result)) {
    row["workload"]["lengths"] = "varying";
  }
  const double share = ratio.empty() ? 1 : parse_number(ratio).value_or(-1);
  if (share < 0 || share > 1) {
    fail("'random_range_ratio' must be a number from 0 to 1");
  }
  row["random_range_ratio"] = share;
  if (const std::string weights = labels.text("weights"); !weights.empty()) {
    row["weights"] = weights;
  }
  if (contains(result["backend"].string_or(""), "chat")) {
    row["workload"]["route"] = "chat";
  }
  if (!may_be_random(result)) {
    row["workload"]["dataset"] = result["dataset_name"].string();
  }
  const JsonField rate = result["request_rate"];
  if (result["ramp_up_strategy"].present() || rate.text() == R"("trace")") {
    row["workload"]["request_rate"] = "varying";
  } else if (rate.present() && !rate.is_string()) {
    row["workload"]["request_rate"] = rate.number(0, most);
    if (const JsonField shape = result["burstiness"];
        shape.present() && parse_number(shape.text()) != 1.0) {
      row["workload"]["burstiness"] = from_text(shape.text());
    }
  }
}

/// `read_row` judges the share of failed requests afterwards, unless the row is invalid already.
void add_verdict(Json& row, const JsonField& result, const RequestCounts& counts) {
  row.update(
      {{"completed", counts.completed - counts.empty}, {"failed", counts.failed + counts.empty}});
  const auto exceeds = [&](std::int64_t requests, double share) {
    return static_cast<double>(requests) > share * static_cast<double>(counts.sent());
  };
  std::vector<std::string> faults;
  // Our own client says whether its result is valid, and why not.
  if (result["valid"].text() == "false") {
    for (const JsonField& fault : result["invalid_reasons"].items()) {
      faults.push_back(fault["message"].string());
    }
    row["status"] = "invalid";
  }
  if (exceeds(counts.empty, most_empty_share)) {
    faults.push_back(fmt::format(
        "{} of {} requests brought no text, yet the client counted their tokens; SGLang's client "
        "does so when the server refuses a request",
        counts.empty, counts.sent()));
  }
  if (counts.is_by_file_name && exceeds(counts.failed, Tolerances().failures)) {
    faults.push_back(fmt::format(
        "{} of {} requests failed, going by the file's name; if fewer were sent, rename the file "
        "and give --label num_prompts=N",
        counts.failed, counts.sent()));
  }
  if (counts.completed > 0 && result["total_input_tokens"].number(0, most) == 0) {
    faults.emplace_back("the client counted no prompt tokens, so its throughput is too low");
  }
  if (!faults.empty()) {
    row.update({{"status", "invalid"}, {"reason", join(faults, "; ")}});
  } else if (!was_streamed(result)) {
    row["reason"] = "the replies were not streamed, so TPOT and ITL are left out";
  }
}

}  // namespace

bool read_client_result(std::string_view json, const Source& source, const Visit& visit) {
  // Rows come by the hundred thousand, and are not worth a tree each.
  if (!contains(json, R"("output_throughput":)") || contains(json, R"("tput_per_gpu":)")) {
    return false;
  }
  const JsonField result = JsonField::parse(json, "the result");
  const bool is_vllms_or_sglangs =
      result["endpoint_type"].present() || result["total_output_tokens_retokenized"].present();
  if (!result["completed"].present() || (!is_vllms_or_sglangs && source.labels.empty())) {
    return false;
  }
  if (const JsonField server = result["server_info"];
      server.is_object() && (server["prefill"].present() || server["decode"].present())) {
    fail("its server was disaggregated, and the file does not say how many GPUs each role had");
  }
  const ClientLabels labels(result, source.labels);
  const std::optional<RequestCounts> counts = count_requests(result, labels, source.name);
  std::vector<std::string> flags = labels.missing();
  if (!counts) {
    flags.push_back(
        fmt::format("--label num_prompts=N (the requests that were sent: {})", num_prompts_forms));
  }
  if (const std::string missing = join(flags, " "); !counts || !missing.empty()) {
    if (source.must_hold_results) {
      fail("a client's result does not say all that was measured; add {}", missing);
    }
    visit({}, Remark{fmt::format("a result in {} was passed over, since it needs {}", source.name,
                                 missing)});
    return true;
  }
  const Job job = job_of(result, labels, *counts);
  results::Sample sample = results::sample_for(job);
  sample.metrics = results::metrics_of_raw(job, figures_of(result));
  Json row = from_text(results::row_of(sample));
  row["job_id"] =
      fmt::format("{}{:016x}", results::client_result_id_start, stable_hash(result.text()));
  add_workload(row, result, labels);
  add_verdict(row, result, *counts);
  return read_row(to_text(row), visit);
}

}  // namespace infersweep::ingest
