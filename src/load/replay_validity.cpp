#include "load/replay_validity.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "core/ranges.hpp"
#include "core/statistics.hpp"
#include "core/strings.hpp"
#include "load/refusals.hpp"
#include "load/summary.hpp"

namespace infersweep::load {
namespace {

void judge_lag(const Measurement& measurement, double tolerance, Validity& validity) {
  auto lags = to_vector(measurement.records, &Record::lag);
  std::ranges::sort(lags);
  if (const double lag = lags.empty() ? 0 : percentile(lags, 99); lag > tolerance) {
    validity.faults.push_back(
        {Fault::Kind::fell_behind,
         fmt::format("fell behind: the load generator sent 1% of the requests over {:.0f} ms late",
                     1000 * lag)});
  }
}

void judge_overflows(const Measurement& measurement, ReplayFacts& facts, double tolerance,
                     Validity& validity) {
  std::string first;
  const auto count_in = [&](const std::vector<Record>& records) {
    for (const Record& record : records) {
      if (overflows_context(record) && facts.overflows++ == 0) {
        first = record.error;
      }
    }
  };
  count_in(measurement.records);
  count_in(facts.warm_ups);
  if (facts.overflows == 0) {
    return;
  }
  const std::size_t requests = measurement.records.size() + facts.warm_ups.size();
  const std::string message =
      fmt::format("context overflows: {} of {} were too long for the server; the first: {}",
                  facts.overflows, count_of(requests, "request"), first);
  if (facts.overflows > tolerance * static_cast<double>(requests)) {
    validity.faults.push_back({Fault::Kind::overflows, message});
  } else {
    facts.remarks.push_back(message);
  }
}

void note_queueing(const Measurement& measurement, double tolerance, ReplayFacts& facts) {
  const auto held = std::ranges::count_if(measurement.records, [&](const Record& record) {
    return record.sent - record.start() - record.lag > tolerance;
  });
  if (held > 0) {
    facts.remarks.push_back(
        fmt::format("the limit of {} in flight held {} back, and their latencies include that wait",
                    measurement.streams, count_of(held, "request")));
  }
}

/// A server that hangs near the end fails no request, since they are all cut off.
void judge_activity(const Measurement& measurement, double duration, Validity& validity) {
  constexpr double least_active_share = 0.95;
  const auto cut_off = std::ranges::count_if(measurement.records, &Record::was_cut_off);
  if (cut_off == 0) {
    return;
  }
  validity.notes.push_back(fmt::format("left out as unfinished after the grace period: {}",
                                       count_of(cut_off, "request")));
  const double last =
      std::ranges::max(measurement.records, {}, &Record::last_token).last_token.value_or(0);
  if (last < least_active_share * duration) {
    validity.faults.push_back(
        {Fault::Kind::stalled,
         fmt::format("stalled: no token came after {:.1f} s of the replay's {:g} s", last,
                     duration)});
  }
}

/// Some servers cut a long prompt to fit, and say nothing. A template can only add tokens.
void judge_cut_prompts(const Measurement& measurement, double tolerance, Validity& validity) {
  const std::int64_t cut = total(measurement, [&](const Record& record) {
    return record.request.turn && record.counted_by_server && record.input_tokens > 0 &&
           record.input_tokens < (1 - tolerance) * record.request.input_tokens;
  });
  if (cut > 0) {
    validity.faults.push_back(
        {Fault::Kind::prompt_drift,
         fmt::format(
             "prompt drift: the server counted fewer tokens than were sent in {}, so it may "
             "have cut them to fit its context",
             count_of(cut, "prompt"))});
  }
}

void find_hit_rates(const Measurement& measurement, ReplayFacts& facts) {
  const auto ratio = [&](const auto& part, const auto& whole) {
    const auto all = static_cast<double>(total(measurement, whole));
    return all > 0 ? std::optional(static_cast<double>(total(measurement, part)) / all)
                   : std::nullopt;
  };
  const auto blocks = [](int TraceTurn::* member) {
    return [member](const Record& record) {
      return record.request.turn ? (*record.request.turn).*member : 0;
    };
  };
  facts.ideal_hit_rate =
      ratio(blocks(&TraceTurn::seen_blocks), blocks(&TraceTurn::recorded_blocks));
  if (const auto& counted = measurement.from_metrics; counted && counted->all > 0) {
    facts.hit_rate = counted->cached / counted->all;
  } else if (total(measurement, [](const Record& one) { return one.cached_tokens.has_value(); }) >
             0) {
    facts.hit_rate = ratio([](const Record& record) { return record.cached_tokens.value_or(0); },
                           &Record::input_tokens);
  }
}

}  // namespace

Validity settle_replay(Measurement& measurement, ReplayFacts& facts, const LoadOptions& options) {
  Validity validity;
  if (options.has_lanes() || measurement.is_scheduled()) {
    judge_lag(measurement, options.tolerances.send_lag, validity);
    note_queueing(measurement, options.tolerances.send_lag, facts);
  }
  judge_overflows(measurement, facts, options.tolerances.overflows, validity);
  judge_activity(measurement, options.replay.duration.value_or(usual_replay_seconds), validity);
  judge_cut_prompts(measurement, options.tolerances.length_drift, validity);
  find_hit_rates(measurement, facts);
  validity.notes.insert(validity.notes.end(), facts.remarks.begin(), facts.remarks.end());

  const auto is_left_out = [](const Record& record) {
    return record.was_cut_off || overflows_context(record);
  };
  std::erase_if(facts.warm_ups, is_left_out);
  measurement.planned_requests -= static_cast<int>(std::erase_if(measurement.records, is_left_out));
  measurement.seconds = 0;
  for (const Record& record : measurement.records) {
    measurement.seconds = std::max(measurement.seconds, record.ended);
  }
  return validity;
}

}  // namespace infersweep::load
