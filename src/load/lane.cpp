#include "load/lane.hpp"

#include <algorithm>

#include "platform/clock.hpp"

namespace infersweep::load {

Lane::Lane(const traces::TracePlan& plan, double now)
    : plan_(&plan), agents_(plan.agents.size()), live_{0} {
  agents_.front() = {.is_spawned = true, .due = now};
}

Lane Lane::resuming(const traces::TracePlan& plan, double recorded_time) {
  Lane lane(plan, never);
  lane.resumed_at_ = recorded_time;
  lane.live_.clear();
  const std::vector<traces::AgentProgress> snapshot = traces::snapshot_at(plan, recorded_time);
  for (std::size_t agent = 0; agent < snapshot.size(); ++agent) {
    const auto [is_spawned, next_turn] = snapshot[agent];
    lane.agents_[agent] = {.is_spawned = is_spawned, .next_turn = next_turn, .due = never};
    if (is_spawned && !lane.has_ended(agent)) {
      lane.live_.push_back(agent);
    }
  }
  return lane;
}

bool Lane::has_ended(std::size_t agent) const {
  return agents_[agent].next_turn == plan_->agents[agent].turns.size();
}

const traces::Turn& Lane::next_turn_of(std::size_t agent) const {
  return plan_->agents[agent].turns[agents_[agent].next_turn];
}

std::vector<traces::TurnIndex> Lane::primers() const {
  std::vector<traces::TurnIndex> turns;
  for (const std::size_t agent : live_) {
    if (agents_[agent].next_turn > 0) {
      turns.push_back({agent, agents_[agent].next_turn - 1});
    }
  }
  return turns;
}

void Lane::restart_clock(double time_scale) {
  time_scale_ = time_scale;
  for (const std::size_t agent : live_) {
    const traces::Turn& turn = next_turn_of(agent);
    const double pause =
        resumed_at_ ? std::max(0.0, turn.start - *resumed_at_) : turn.think_seconds;
    agents_[agent].due = pause * time_scale;
  }
  settle(0);
}

bool Lane::must_wait(std::size_t agent) const {
  const auto is_joined = [&](std::size_t other) {
    return plan_->agents[other].join_turn == agents_.front().next_turn;
  };
  const auto is_to_come = [&](const traces::TurnIndex& awaited) {
    return agents_[awaited.agent].next_turn <= awaited.turn;
  };
  return (agent == 0 && std::ranges::any_of(live_, is_joined)) ||
         std::ranges::any_of(next_turn_of(agent).after, is_to_come);
}

std::optional<std::size_t> Lane::next_agent() const {
  std::optional<std::size_t> first;
  for (const std::size_t agent : live_) {
    const AgentState& state = agents_[agent];
    if (!state.is_in_flight && !state.is_blocked && (!first || state.due < agents_[*first].due)) {
      first = agent;
    }
  }
  return first;
}

double Lane::next_due() const {
  const std::optional<std::size_t> agent = next_agent();
  return agent ? agents_[*agent].due : never;
}

void Lane::skip(double seconds) {
  for (const std::size_t agent : live_) {
    agents_[agent].due -= seconds;
  }
}

void Lane::settle(double now) {
  std::erase_if(live_, [&](std::size_t agent) { return has_ended(agent); });
  for (const std::size_t agent : live_) {
    AgentState& state = agents_[agent];
    const bool is_blocked = !state.is_in_flight && must_wait(agent);
    if (std::exchange(state.is_blocked, is_blocked) && !is_blocked) {
      state.due = std::max(state.due, now);
    }
  }
  // A file whose order contradicts its times can make agents wait for each other.
  if (in_flight_ == 0 && !live_.empty() && !next_agent()) {
    AgentState& earliest = agents_[std::ranges::min(
        live_, {}, [&](std::size_t agent) { return next_turn_of(agent).start; })];
    earliest.is_blocked = false;
    earliest.due = std::max(earliest.due, now);
  }
}

void Lane::spawn(std::size_t turn, bool is_reply, double now) {
  const traces::Turn& parent = plan_->agents.front().turns[turn];
  for (std::size_t index = 1; index < agents_.size(); ++index) {
    const traces::Agent& agent = plan_->agents[index];
    // An agent that was recorded to begin during the turn does not wait for the reply.
    const bool overlaps = parent.seconds > 0 && agent.group_start < parent.start + parent.seconds;
    if (!agents_[index].is_spawned && agent.spawn_turn == turn && (overlaps || is_reply)) {
      const double offset =
          agent.turns.front().start - (overlaps ? parent.start : agent.group_start);
      agents_[index] = {.is_spawned = true, .due = now + (std::max(0.0, offset) * time_scale_)};
      live_.push_back(index);
    }
  }
}

traces::TurnIndex Lane::start_next(double now) {
  const std::size_t agent = next_agent().value();
  AgentState& state = agents_[agent];
  state.is_in_flight = true;
  ++in_flight_;
  if (agent == 0) {
    spawn(state.next_turn, /*is_reply=*/false, now);
  }
  settle(now);
  return {agent, state.next_turn};
}

void Lane::finish(std::size_t agent, double now) {
  AgentState& state = agents_[agent];
  state.is_in_flight = false;
  --in_flight_;
  if (agent == 0) {
    spawn(state.next_turn, /*is_reply=*/true, now);
  }
  ++state.next_turn;
  if (!has_ended(agent)) {
    state.due = now + (next_turn_of(agent).think_seconds * time_scale_);
  }
  settle(now);
}

void Lane::give_up(std::size_t agent, double now) {
  in_flight_ -= std::exchange(agents_[agent].is_in_flight, false) ? 1 : 0;
  for (std::size_t index = 0; index < agents_.size(); ++index) {
    // Only the main agent spawns others.
    if (index == agent || (agent == 0 && !agents_[index].is_spawned)) {
      agents_[index].next_turn = plan_->agents[index].turns.size();
    }
  }
  settle(now);
}

}  // namespace infersweep::load
