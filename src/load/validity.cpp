#include "load/validity.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "base/strings.hpp"

namespace infersweep::load {
namespace {

/// Over a shorter time, setting up connections would pass for a busy client.
constexpr double min_seconds_to_judge_client = 1;

/// Random prompts can begin with the same token or two by chance.
constexpr int chance_cached_tokens = 2;

/// Requests that were never sent count too.
std::ptrdiff_t count_failures(const Measurement& measurement) {
  return measurement.planned_requests - std::ranges::count_if(measurement.records, &Record::ok);
}

struct TokenCount {
  double requested = 0;
  double counted = 0;
  double differences = 0;  ///< So that errors either way do not cancel.

  void add(int asked, int came) {
    requested += asked;
    counted += came;
    differences += std::abs(static_cast<double>(came) - asked);
  }

  [[nodiscard]] bool drifted(double tolerance) const { return differences > tolerance * requested; }
};

/// Of the successful requests.
struct Totals {
  TokenCount input;
  TokenCount output;
  double prompt_tokens = 0;
  double cached = 0;
  double unfairly_cached = 0;
  std::size_t estimated = 0;
  std::size_t resent = 0;

  void add(const Record& record) {
    const Request& request = record.request;
    if (request.input_is_exact) {
      input.add(request.input_tokens, record.input_tokens);
    }
    output.add(request.output_tokens, record.output_tokens);
    const double fair = request.shared_tokens + chance_cached_tokens +
                        static_cast<double>(request.shared_share) * record.input_tokens;
    prompt_tokens += record.input_tokens;
    cached += record.cached_tokens.value_or(0);
    unfairly_cached += std::max(0.0, record.cached_tokens.value_or(0) - fair);
    estimated += record.counted_by_server ? 0 : 1;
    resent += record.resends > 0 ? 1 : 0;
  }
};

void judge_failures(const Measurement& measurement, double tolerance, Verdict& verdict) {
  const auto failures = static_cast<double>(count_failures(measurement));
  if (failures / measurement.planned_requests > tolerance || !any_succeeded(measurement)) {
    verdict.faults.push_back({"failures", describe_failures(measurement)});
  } else if (failures > 0) {
    verdict.notes.push_back(describe_failures(measurement));
  }
  if (!measurement.cut_short.empty()) {
    verdict.faults.push_back({"cut_short", "the run was cut short: " + measurement.cut_short});
  }
}

void judge_tokens(const Totals& totals, const matrix::LoadOptions& options, Verdict& verdict) {
  const matrix::Tolerances& tolerances = options.tolerances;
  if (totals.input.drifted(tolerances.length_drift)) {
    verdict.faults.push_back(
        {"prompt_drift",
         fmt::format("prompt drift: the server counted {:.0f} prompt tokens where {:.0f} were sent",
                     totals.input.counted, totals.input.requested)});
  }
  if (totals.output.drifted(tolerances.length_drift)) {
    const bool is_short = totals.output.counted < totals.output.requested;
    const std::string message =
        fmt::format("{} outputs: {:.0f} output tokens came where {:.0f} were requested{}",
                    is_short ? "short" : "long", totals.output.counted, totals.output.requested,
                    is_short && !options.ignore_eos ? ", without ignore-eos" : "");
    // A real prompt's answer may end where it will, unless the server was told otherwise.
    if (is_short && !options.ignore_eos && options.dataset != "random") {
      verdict.notes.push_back(message);
    } else {
      verdict.faults.push_back({is_short ? "short_outputs" : "long_outputs", message});
    }
  }
  if (totals.unfairly_cached > tolerances.cache_hits * totals.prompt_tokens) {
    verdict.faults.push_back(
        {"cache_hits",
         fmt::format("cache hits: {:.0f} of {:.0f} prompt tokens were cached, which is more than "
                     "the prompts share",
                     totals.cached, totals.prompt_tokens)});
  }
  if (totals.estimated > 0) {
    verdict.notes.push_back(fmt::format("token counts are estimated for {} with no usage report",
                                        count_of(totals.estimated, "request")));
  }
  if (totals.resent > 0) {
    verdict.notes.push_back(
        fmt::format("{} met a dead connection and went again", count_of(totals.resent, "request")));
  }
}

void judge_client(const Measurement& measurement, const matrix::LoadOptions& options,
                  Verdict& verdict) {
  const int wanted = std::min(measurement.streams, measurement.planned_requests);
  if (!options.rate && measurement.peak_in_flight < wanted && any_succeeded(measurement)) {
    verdict.faults.push_back(
        {"concurrency_not_reached",
         fmt::format("concurrency not reached: at most {} of {} requests were in flight",
                     measurement.peak_in_flight, wanted)});
  }
  if (options.rate && !options.concurrency && measurement.streams < measurement.planned_requests &&
      measurement.peak_in_flight >= measurement.streams) {
    verdict.faults.push_back(
        {"client_bound",
         fmt::format("client-bound: the limit on open files held it to {} requests in flight",
                     measurement.streams)});
  }
  if (measurement.seconds >= min_seconds_to_judge_client &&
      measurement.client.busy_share > options.tolerances.client_busy) {
    verdict.faults.push_back(
        {"client_bound",
         fmt::format("client-bound: a thread of the load generator was {:.0f}% busy",
                     100 * measurement.client.busy_share)});
  }
}

}  // namespace

std::string describe_failures(const Measurement& measurement) {
  if (count_failures(measurement) == 0) {
    return "";
  }
  const auto first = std::ranges::find_if_not(measurement.records, &Record::ok);
  return fmt::format("{} of {} requests failed; the first: {}", count_failures(measurement),
                     measurement.planned_requests,
                     first == measurement.records.end() ? "it was never sent" : first->error);
}

bool any_succeeded(const Measurement& measurement) {
  return std::ranges::any_of(measurement.records, &Record::ok);
}

std::string Verdict::reasons() const {
  std::vector<std::string> messages;
  messages.reserve(faults.size());
  for (const Fault& fault : faults) {
    messages.push_back(fault.message);
  }
  return join(messages, "; ");
}

Verdict judge(const Measurement& measurement, const matrix::LoadOptions& options) {
  Totals totals;
  for (const Record& record : measurement.records) {
    if (record.ok()) {
      totals.add(record);
    }
  }
  Verdict verdict;
  judge_failures(measurement, options.tolerances.failures, verdict);
  judge_tokens(totals, options, verdict);
  judge_client(measurement, options, verdict);
  return verdict;
}

}  // namespace infersweep::load
