#include "load/lane_source.hpp"

#include <fmt/core.h>

#include "core/numbers.hpp"
#include "load/refusals.hpp"
#include "load/sessions.hpp"

namespace infersweep::load {
namespace {

/// The share of failures says little before so many results, or before one for each lane.
constexpr int least_results_to_judge = 10;

/// This is about the most that a token of the prompts' text takes, so a body is seldom moved.
constexpr std::size_t body_bytes_per_token = 5;

}  // namespace

LaneSource::LaneSource(std::span<const traces::TracePlan> traces, BlockText text,
                       const Server& server, const LoadOptions& options, std::uint64_t seed)
    : traces_(traces),
      text_(std::move(text)),
      writer_(server, options),
      options_(options),
      seed_(seed),
      warm_ups_per_lane_(
          divide_up(options.number_of(options.warm_ups), options.concurrency.value_or(1))),
      duration_(options.replay.duration.value_or(usual_replay_seconds)) {
  for (int lane = 0; lane < options.concurrency.value_or(1); ++lane) {
    plays_.push_back(next_play(lane, std::nullopt));
  }
}

/// Without a time, it is the lane's first play.
LaneSource::Play LaneSource::next_play(std::size_t lane, std::optional<double> now) {
  const std::size_t round = plays_begun_ / traces_.size();
  const traces::TracePlan& plan = traces_[plays_begun_++ % traces_.size()];
  const double start = now ? 0 : traces::draw_start_time(plan, options_.seed.value_or(0), lane);
  return {now ? Lane(plan, *now) : Lane::resuming(plan, start),
          {plan, text_, seed_, fmt::format("{}:{}", round, lane)},
          start};
}

void LaneSource::plan_primers() {
  for (std::size_t lane = 0; lane < plays_.size(); ++lane) {
    const Play& play = plays_[lane];
    for (const traces::TurnIndex& index : play.lane.primers()) {
      const double lead =
          play.resumed_at - play.lane.plan().agents[index.agent].turns[index.turn].start;
      primers_.push_back(
          {-std::min(lead / options_.replay.speed, options_.replay.idle_limit), {lane, index}});
    }
  }
  std::ranges::stable_sort(primers_, {}, &Primer::due);
  const double first = primers_.empty() ? 0 : primers_.front().due;
  for (Primer& primer : primers_) {
    primer.due -= first;
  }
}

void LaneSource::begin(Phase phase) {
  const std::lock_guard lock(mutex_);
  phase_ = phase;
  sent_.clear();
  successes_ = failures_ = overflows_ = 0;
  primers_.clear();
  if (phase == Phase::priming) {
    plan_primers();
    return;
  }
  unsent_warm_ups_ = warm_ups_per_lane_ * static_cast<int>(plays_.size());
  double first = never;
  for (std::size_t lane = 0; lane < plays_.size(); ++lane) {
    Play& play = plays_[lane];
    play.lane.restart_clock(phase == Phase::measuring ? 1 / options_.replay.speed : 0);
    play.idle_since = 0;
    requeue(lane, 0);
    first = std::min(first, play.lane.next_due());
  }
  skip_all(first, 0);
}

void LaneSource::requeue(std::size_t lane, double now) {
  Play& play = plays_[lane];
  queue_.erase({play.wakes, lane});
  if (play.lane.has_ended()) {
    const int warm_ups = play.warm_ups;
    play = next_play(lane, now);
    play.lane.set_time_scale(phase_ == Phase::measuring ? 1 / options_.replay.speed : 0);
    play.warm_ups = warm_ups;
    play.idle_since = now;
  }
  play.wakes = play.lane.next_due();
  if (phase_ == Phase::warming_up && play.warm_ups == warm_ups_per_lane_) {
    play.wakes = never;
  } else if (play.lane.in_flight() == 0) {
    play.wakes = std::min(play.wakes, play.idle_since + options_.replay.lane_idle_limit);
  }
  queue_.emplace(play.wakes, lane);
}

void LaneSource::skip_all(double seconds, double now) {
  for (std::size_t lane = 0; lane < plays_.size(); ++lane) {
    plays_[lane].lane.skip(seconds);
    requeue(lane, now);
  }
}

void LaneSource::limit_idleness(double now) {
  const double latest = now + options_.replay.idle_limit;
  if (phase_ == Phase::measuring && in_flight_ == 0 && queue_.begin()->first > latest) {
    const auto due = [](const Play& play) { return play.lane.next_due(); };
    skip_all(due(*std::ranges::min_element(plays_, {}, due)) - latest, now);
  }
}

LoadOutline LaneSource::outline() const {
  const std::lock_guard lock(mutex_);
  if (phase_ == Phase::measuring) {
    return {.seconds = duration_,
            .cut_off = duration_ + options_.replay.grace,
            .keep = options_.save_detailed ? Keep::text : Keep::text_without_usage};
  }
  // A warm-up request asks for one token, which may have no text.
  return {
      .requests = phase_ == Phase::priming ? static_cast<int>(primers_.size()) : unsent_warm_ups_,
      .keep = Keep::answers};
}

bool LaneSource::has_more(double now) const {
  const std::lock_guard lock(mutex_);
  if (phase_ == Phase::measuring) {
    return now < duration_;
  }
  return phase_ == Phase::priming ? !primers_.empty() : unsent_warm_ups_ > 0;
}

double LaneSource::next_due() const {
  const std::lock_guard lock(mutex_);
  if (phase_ == Phase::priming) {
    return primers_.empty() ? never : primers_.front().due;
  }
  const double due = queue_.begin()->first;
  return phase_ == Phase::measuring && due >= duration_ ? never : due;
}

Outgoing LaneSource::outgoing_for(const Sent& turn, double due) {
  Play& play = plays_[turn.lane];
  const auto [agent, number] = turn.index;
  const traces::Turn& planned = play.lane.plan().agents[agent].turns[number];
  const std::uint64_t session = play.prompts.session_of(agent);
  Outgoing outgoing{
      .number = sent_.size(),
      .request = {.input_tokens = planned.input_tokens,
                  .output_tokens = phase_ == Phase::measuring ? planned.output_tokens : 1,
                  .input_is_exact = false,
                  .turn = TraceTurn{play.lane.plan().agents[agent].name, static_cast<int>(number),
                                    planned.seen_blocks, planned.recorded_blocks}},
      .due = due,
      .headers = session_headers(options_, random_bits(session, number), session,
                                 agent == 0 ? 0 : play.prompts.session_of(0))};
  std::string& body = outgoing.body;
  body = writer_.opening(outgoing.request.output_tokens, turn.lane, std::nullopt);
  body.reserve((body_bytes_per_token * planned.input_tokens) + kibibyte);
  play.prompts.append(body, turn.index);
  body += '}';
  sent_.push_back(turn);
  records_.emplace_back();
  ++in_flight_;
  return outgoing;
}

std::optional<Outgoing> LaneSource::take(double now) {
  const std::lock_guard lock(mutex_);
  if (phase_ == Phase::priming) {
    if (primers_.empty() || primers_.front().due > now) {
      return std::nullopt;
    }
    const Primer primer = primers_.front();
    primers_.pop_front();
    return outgoing_for(primer.turn, primer.due);
  }
  const auto [due, lane] = *queue_.begin();
  if (due > now || (phase_ == Phase::measuring && due >= duration_)) {
    return std::nullopt;
  }
  Play& play = plays_[lane];
  play.lane.skip(play.lane.next_due() - due);  // It is 0 unless the lane has been idle too long.
  Outgoing outgoing = outgoing_for({lane, play.lane.start_next(now)}, due);
  if (phase_ == Phase::warming_up) {
    ++play.warm_ups;
    --unsent_warm_ups_;
  }
  requeue(lane, now);
  return outgoing;
}

std::string LaneSource::judge_so_far(const Sent& turn, const Record& record) {
  const bool overflowed = overflows_context(record);
  ++(record.ok() ? successes_ : overflowed ? overflows_ : failures_);
  if (phase_ != Phase::measuring) {
    // The lane would be measured with a cold cache.
    const bool spoils_lane = !record.ok() && !overflowed && turn.index.agent == 0;
    return spoils_lane ? "a main agent's request failed: " + record.error : "";
  }
  const int enough = std::max(static_cast<int>(plays_.size()), least_results_to_judge);
  if (successes_ == 0 && overflows_ >= enough + std::ssize(traces_)) {
    return "no request fits the server's context";
  }
  const int results = successes_ + failures_;
  return results >= enough && failures_ > options_.tolerances.failures * results
             ? "too many requests failed"
             : "";
}

std::string LaneSource::note_end(std::size_t number, Record record) {
  const std::lock_guard lock(mutex_);
  const Sent turn = sent_[number];
  const std::size_t agent = turn.index.agent;
  const double now = record.ended;
  Play& play = plays_[turn.lane];
  --in_flight_;
  if (overflows_context(record)) {
    play.lane.give_up(agent, now);  // Its later turns are longer still.
  } else if (phase_ != Phase::priming) {
    play.lane.finish(agent, now);
  }
  if (play.lane.has_ended(agent)) {
    play.prompts.forget(agent);
  }
  if (phase_ != Phase::priming) {
    play.idle_since = now;
    requeue(turn.lane, now);
    limit_idleness(now);
  }
  std::string reason = record.was_cut_off ? "" : judge_so_far(turn, record);
  records_[number] = std::move(record);
  return reason;
}

std::vector<Record> LaneSource::take_records() {
  const std::lock_guard lock(mutex_);
  return std::exchange(records_, {});
}

}  // namespace infersweep::load
