#include "load/validity.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include <fmt/core.h>

#include "core/ranges.hpp"
#include "core/strings.hpp"
#include "load/bursts.hpp"

namespace infersweep::load {
namespace {

/// Over a shorter time, setting up connections would pass for a busy client.
constexpr double min_seconds_to_judge_client = 1;

/// A frozen cgroup or virtual machine sends no signal. A busy scheduler keeps a thread waiting for
/// far less than this.
constexpr double least_silent_pause_seconds = 1;
/// Random prompts can begin with the same token or two by chance.
constexpr int chance_cached_tokens = 2;

/// Speculation may send this many events for one step.
constexpr std::size_t most_events_in_step = 8;

/// A trace's hits are what it is there to measure, and its prompts are new to the server.
bool limits_cache_hits(const LoadOptions& options) {
  return options.scenario.limits_cache_hits() && !options.is_trace();
}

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

/// Returns the most tokens of a prompt that a prefix cache may fairly hold.
double fairly_cached(const Record& record) {
  const Request& request = record.request;
  if (request.own_tokens) {
    return std::max(0, record.input_tokens - *request.own_tokens);
  }
  return request.shared_tokens + (static_cast<double>(request.shared_share) * record.input_tokens);
}

bool began_with_many_events(const Record& record) {
  const std::size_t together = events_in_first_read(record);
  return !record.was_held_back && together > most_events_in_step && together <= record.gaps.size();
}

/// These sum up the successful requests.
struct Totals {
  TokenCount input;
  TokenCount output;
  double prompt_tokens = 0;
  double cached = 0;
  double unfairly_cached = 0;
  double shared = 0;  ///< The most prompt tokens that a cache may fairly hold.
  double fresh = 0;   ///< The fewest prompt tokens that a server has to compute.
  std::size_t requests = 0;
  std::size_t held_back = 0;
  std::size_t bunched = 0;  ///< Their first events came together, though too few to be held back.
  std::size_t estimated = 0;
  std::size_t unstreamed = 0;
  std::size_t with_answer_tpot = 0;  ///< These are among the unstreamed ones.
  std::size_t uncounted = 0;
  std::size_t resent = 0;

  void add(const Record& record) {
    const Request& request = record.request;
    if (request.input_is_exact) {
      input.add(request.input_tokens, record.input_tokens);
    }
    output.add(request.output_tokens, record.output_tokens);
    const double fair = fairly_cached(record) + chance_cached_tokens;
    prompt_tokens += record.input_tokens;
    shared += fair;
    const int overcount = std::max(0, request.input_tokens - record.input_tokens);
    fresh += std::max(0, request.fresh_tokens - overcount - chance_cached_tokens);
    ++requests;
    held_back += record.was_held_back ? 1 : 0;
    bunched += began_with_many_events(record) ? 1 : 0;
    cached += record.cached_tokens.value_or(0);
    unfairly_cached += std::max(0.0, record.cached_tokens.value_or(0) - fair);
    estimated += record.counted_by_server ? 0 : 1;
    uncounted += record.has_uncounted_tokens ? 1 : 0;
    unstreamed += record.has_unstreamed_tokens ? 1 : 0;
    with_answer_tpot += record.has_unstreamed_tokens && record.answer_tokens > 1 ? 1 : 0;
    resent += record.resends > 0 ? 1 : 0;
  }

  [[nodiscard]] double most_fair_hits() const { return std::min(shared, prompt_tokens - fresh); }
};

void judge_failures(const Measurement& measurement, double tolerance, Validity& validity) {
  const auto failures = static_cast<double>(count_failures(measurement));
  if (measurement.planned_requests == 0) {
    validity.faults.push_back({Fault::Kind::failures, "no request was completed"});
  } else if (failures / measurement.planned_requests > tolerance || !any_succeeded(measurement)) {
    validity.faults.push_back({Fault::Kind::failures, describe_failures(measurement)});
  } else if (failures > 0) {
    validity.notes.push_back(describe_failures(measurement));
  }
  if (!measurement.cut_short.empty()) {
    validity.faults.push_back(
        {Fault::Kind::cut_short, "the run was cut short: " + measurement.cut_short});
  }
}

void judge_tokens(const Totals& totals, const LoadOptions& options, Validity& validity) {
  const Tolerances& tolerances = options.tolerances;
  if (totals.input.drifted(tolerances.length_drift)) {
    validity.faults.push_back(
        {Fault::Kind::prompt_drift,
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
      validity.notes.push_back(message);
    } else {
      validity.faults.push_back(
          {is_short ? Fault::Kind::short_outputs : Fault::Kind::long_outputs, message});
    }
  }
  const double unfair = std::max(totals.unfairly_cached, totals.cached - totals.most_fair_hits());
  if (limits_cache_hits(options) && unfair > tolerances.cache_hits * totals.prompt_tokens) {
    validity.faults.push_back(
        {Fault::Kind::cache_hits,
         fmt::format("cache hits: {:.0f} of {:.0f} prompt tokens were cached, which is more than "
                     "the prompts share",
                     totals.cached, totals.prompt_tokens)});
  }
  if (totals.estimated > 0) {
    validity.notes.push_back(fmt::format("token counts are estimated for {} with no usage report",
                                         count_of(totals.estimated, "request")));
  }
  if (totals.uncounted > 0) {
    validity.faults.push_back(
        {Fault::Kind::uncounted_tokens,
         fmt::format("uncounted tokens: the server streamed more tokens than were counted in {}{}",
                     count_of(totals.uncounted, "request"),
                     totals.estimated > 0 ? "; without its usage report, give a tokenizer" : "")});
  }
  if (totals.resent > 0) {
    validity.notes.push_back(
        fmt::format("{} met a dead connection and went again", count_of(totals.resent, "request")));
  }
}

void note_untimed_tokens(const Totals& totals, Validity& validity) {
  const auto note = [&](std::size_t requests, std::string_view cause, std::string_view effect) {
    if (requests > 0) {
      validity.notes.push_back(fmt::format("{} in {} of a load's {}; {}", cause, requests,
                                           count_of(totals.requests, "request"), effect));
      if (static_cast<double>(requests) >
          overlooked_untimed_share * static_cast<double>(totals.requests)) {
        validity.why_figures_are_absent = validity.notes.back();
      }
    }
  };
  note(totals.unstreamed, "the server counted tokens that it did not stream, such as reasoning,",
       totals.with_answer_tpot == 0
           ? "TTFT and TPOT are left out for those"
           : "TTFT is left out for those, and TPOT is over the answer alone");
  note(totals.held_back, "the server or a proxy held text back and then sent it at once",
       "TPOT is left out for those, and TTFT includes the wait");
  if (2 * totals.bunched > totals.requests) {
    validity.notes.emplace_back(
        "most replies began with many events at once, as they do behind a buffering proxy; TTFT "
        "includes that wait");
  }
}

/// Other clients' prompts may all have hit, so only the hits beyond those are surely ours.
void judge_counted_hits(const CountedTokens& counted, const Totals& totals, double tolerance,
                        Validity& validity) {
  const double of_others = std::max(0.0, counted.all - totals.prompt_tokens);
  const double allowed = totals.most_fair_hits() + (tolerance * totals.prompt_tokens);
  if (counted.cached - of_others > allowed) {
    validity.faults.push_back(
        {Fault::Kind::cache_hits,
         fmt::format("cache hits: by the server's metrics, {:.0f} of {:.0f} prompt "
                     "tokens were cached, which is more than the prompts share",
                     counted.cached - of_others, totals.prompt_tokens)});
  } else if (counted.cached > allowed) {
    validity.notes.push_back(fmt::format(
        "the server's metrics count {:.0f} cached prompt tokens, which may be other clients'",
        counted.cached));
  }
}

void judge_client(const Measurement& measurement, const LoadOptions& options, Validity& validity) {
  if (const ClientEffort& client = measurement.client;
      client.was_stopped || client.longest_absence >= least_silent_pause_seconds) {
    validity.faults.push_back(
        {Fault::Kind::paused,
         fmt::format("paused: the load generator was stopped for about {:.1f} s, which its figures "
                     "would count as the server's time",
                     std::max(client.longest_absence, 0.1))});
    return;  // The time that it lost would also make it seem busy.
  }
  const auto later_turns = std::ranges::count_if(
      measurement.records, [](const Record& record) { return record.request.after.has_value(); });
  const int wanted =
      std::min(measurement.streams, measurement.planned_requests - static_cast<int>(later_turns));
  const bool is_paced = options.has_lanes() || measurement.is_scheduled();
  if (!is_paced && measurement.peak_in_flight < wanted && any_succeeded(measurement)) {
    validity.faults.push_back(
        {Fault::Kind::concurrency_not_reached,
         fmt::format("concurrency not reached: at most {} of {} requests were in flight",
                     measurement.peak_in_flight, wanted)});
  }
  if (is_paced && measurement.is_short_of_files &&
      measurement.peak_in_flight >= measurement.streams) {
    validity.faults.push_back(
        {Fault::Kind::client_bound,
         fmt::format("client-bound: the limit on open files held it to {} requests in flight",
                     measurement.streams)});
  }
  if (measurement.seconds >= min_seconds_to_judge_client &&
      measurement.client.busy_share > options.tolerances.client_busy) {
    validity.faults.push_back(
        {Fault::Kind::client_bound,
         fmt::format("client-bound: a thread of the load generator was {:.0f}% busy",
                     100 * measurement.client.busy_share)});
  }
}

}  // namespace

const char* name_of(Fault::Kind kind) {
  constexpr std::array names = {
      "failures",         "cut_short",    "short_outputs", "long_outputs",
      "uncounted_tokens", "prompt_drift", "cache_hits",    "concurrency_not_reached",
      "client_bound",     "paused",       "shared_device", "fell_behind",
      "overflows",        "stalled"};
  return names.at(static_cast<std::size_t>(kind));
}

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

std::string Validity::reasons() const {
  return join(to_vector(faults, &Fault::message), "; ");
}

Validity judge(const Measurement& measurement, const LoadOptions& options) {
  Totals totals;
  for (const Record& record : measurement.records) {
    if (record.ok()) {
      totals.add(record);
    }
  }
  Validity validity;
  judge_failures(measurement, options.tolerances.failures, validity);
  judge_tokens(totals, options, validity);
  note_untimed_tokens(totals, validity);
  if (measurement.from_metrics && limits_cache_hits(options)) {
    judge_counted_hits(*measurement.from_metrics, totals, options.tolerances.cache_hits, validity);
  }
  judge_client(measurement, options, validity);
  return validity;
}

}  // namespace infersweep::load
