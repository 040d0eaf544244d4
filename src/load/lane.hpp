#pragma once

#include <optional>
#include <vector>

#include "traces/snapshot.hpp"

namespace infersweep::load {

/// Follows one play of a trace: which agents are alive, and when each one's next turn is due. It
/// has no clock and makes no requests. Times are seconds on the caller's clock.
class Lane {
 public:
  /// It plays from the first turn, which is due at `now`. The plan must outlive it.
  Lane(const traces::TracePlan& plan, double now);

  /// It resumes the recording at that time. Nothing is due until restart_clock() is called.
  static Lane resuming(const traces::TracePlan& plan, double recorded_time);

  [[nodiscard]] const traces::TracePlan& plan() const { return *plan_; }
  [[nodiscard]] bool has_ended() const { return live_.empty(); }
  [[nodiscard]] bool has_ended(std::size_t agent) const;
  [[nodiscard]] int in_flight() const { return in_flight_; }

  /// Returns the latest turn that each live agent had before the lane resumed.
  [[nodiscard]] std::vector<traces::TurnIndex> primers() const;

  /// Starts a new phase at time 0, in which recorded pauses are multiplied by `time_scale`. Nothing
  /// may be in flight. The waiting turns keep the spacing that the recording gave them.
  void restart_clock(double time_scale);

  /// Sets the scale of the pauses to come.
  void set_time_scale(double time_scale) { time_scale_ = time_scale; }

  /// Returns when the next turn is due, or `never` if all wait for replies.
  [[nodiscard]] double next_due() const;

  /// Brings every pause's end this much nearer.
  void skip(double seconds);

  /// Returns the turn of next_due(), which is then in flight.
  traces::TurnIndex start_next(double now);

  /// Takes note of the reply to the agent's turn.
  void finish(std::size_t agent, double now);

  /// Ends the agent with all the turns that it has left, whether or not one is in flight.
  void give_up(std::size_t agent, double now);

 private:
  struct AgentState {
    bool is_spawned = false;
    bool is_in_flight = false;
    bool is_blocked = false;  ///< It waits for another agent.
    std::size_t next_turn = 0;
    double due = 0;
  };

  [[nodiscard]] const traces::Turn& next_turn_of(std::size_t agent) const;
  [[nodiscard]] bool must_wait(std::size_t agent) const;
  [[nodiscard]] std::optional<std::size_t> next_agent() const;
  void spawn(std::size_t turn, bool is_reply, double now);
  void settle(double now);

  const traces::TracePlan* plan_;
  std::optional<double> resumed_at_;
  double time_scale_ = 1;
  std::vector<AgentState> agents_;
  std::vector<std::size_t> live_;  ///< These agents are spawned and have not ended.
  int in_flight_ = 0;
};

}  // namespace infersweep::load
