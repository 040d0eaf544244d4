#pragma once

#include <deque>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include "load/lane.hpp"
#include "load/request_body.hpp"
#include "load/request_source.hpp"
#include "load/tree_prompts.hpp"

namespace infersweep::load {

/// Replays Weka traces as AgentX does. Each lane plays one trace at a time, and then takes the next
/// that no lane has had. The lanes keep their state from one phase to the next.
class LaneSource final : public RequestSource {
 public:
  enum class Phase {
    priming,     ///< Each live agent sends the turn before the one at which its lane resumes.
    warming_up,  ///< Each lane advances by some requests, with no pauses.
    measuring,
  };

  /// The traces, of which there must be one, and the options must outlive it. `seed` decides the
  /// text, the markers and the sessions' ids.
  LaneSource(std::span<const traces::TracePlan> traces, BlockText text, const Server& server,
             const LoadOptions& options, std::uint64_t seed);
  LaneSource(const LaneSource&) = delete;
  LaneSource& operator=(const LaneSource&) = delete;
  ~LaneSource() override = default;

  /// Starts a phase at time 0. They come in the order above, and nothing may be in flight.
  void begin(Phase phase);

  [[nodiscard]] LoadOutline outline() const override;
  [[nodiscard]] bool has_more(double now) const override;
  [[nodiscard]] double next_due() const override;
  std::optional<Outgoing> take(double now) override;
  std::string note_end(std::size_t number, Record record) override;
  std::vector<Record> take_records() override;

 private:
  struct Play {
    Lane lane;
    TreePrompts prompts;
    double resumed_at = 0;  ///< It is a time in the recording.
    int warm_ups = 0;       ///< Its lane has sent so many, in this play and earlier ones.
    double idle_since = 0;
    double wakes = never;  ///< It stands in `queue_` at this time.
  };

  struct Sent {
    std::size_t lane = 0;
    traces::TurnIndex index;
  };

  struct Primer {
    double due = 0;
    Sent turn;
  };

  Play next_play(std::size_t lane, std::optional<double> now);
  void plan_primers();
  void requeue(std::size_t lane, double now);
  void skip_all(double seconds, double now);
  void limit_idleness(double now);
  Outgoing outgoing_for(const Sent& turn, double due);
  [[nodiscard]] std::string judge_so_far(const Sent& turn, const Record& record);

  std::span<const traces::TracePlan> traces_;
  BlockText text_;
  BodyWriter writer_;
  const LoadOptions& options_;
  std::uint64_t seed_;
  int warm_ups_per_lane_;
  double duration_;

  mutable std::mutex mutex_;  ///< It guards all that follows.
  Phase phase_ = Phase::priming;
  std::size_t plays_begun_ = 0;
  std::vector<Play> plays_;  ///< Each lane has one.
  std::set<std::pair<double, std::size_t>> queue_;
  std::deque<Primer> primers_;
  int in_flight_ = 0;
  int unsent_warm_ups_ = 0;

  // These are for the current phase, and the first two have an item for each of its requests.
  std::vector<Sent> sent_;
  std::vector<Record> records_;
  int successes_ = 0;
  int failures_ = 0;
  int overflows_ = 0;
};

}  // namespace infersweep::load
