#include "load/file_sessions.hpp"

#include <algorithm>
#include <map>

namespace infersweep::load {

std::vector<SessionTurn> pace_turns(std::vector<SessionTurn> turns, const LoadOptions& options) {
  // A turn with no time of its own sorts with the one before it in its session.
  std::vector<std::pair<double, std::size_t>> order;
  std::map<std::string, double> latest;
  for (const SessionTurn& turn : turns) {
    const double time = turn.pacing.milliseconds.value_or(latest[turn.pacing.session]);
    order.emplace_back(latest[turn.pacing.session] = time, order.size());
  }
  std::ranges::sort(order);

  const double seconds_per_millisecond = 1e-3 / options.replay.speed;
  std::vector<SessionTurn> paced;
  std::map<std::string, std::size_t> last_turns;
  for (const auto& [milliseconds, index] : order) {
    const double time = (milliseconds - order.front().first) * seconds_per_millisecond;
    if (time >= options.replay.duration.value_or(never)) {
      break;
    }
    SessionTurn& turn = paced.emplace_back(std::move(turns[index]));
    Request& request = turn.request;
    request.scheduled = turn.pacing.milliseconds ? std::optional(time) : std::nullopt;
    if (request.scheduled) {
      // Recorded traffic may repeat a prompt. The load as a whole must still compute it once.
      request.shared_share = 1;
      request.own_tokens.reset();
    }
    if (turn.pacing.session.empty()) {
      continue;
    }
    const auto [last, is_first] = last_turns.try_emplace(turn.pacing.session, paced.size() - 1);
    if (!is_first) {
      request.after = std::exchange(last->second, paced.size() - 1);
      request.think_seconds = turn.pacing.delay_milliseconds * seconds_per_millisecond;
      // A cache may fairly hold all that the session has said so far.
      request.shared_share = 1;
      request.own_tokens.reset();
      request.fresh_tokens = 0;
      request.input_is_exact = request.input_is_exact && turn.pacing.question.empty();
    }
  }
  return paced;
}

Messages conversation_at(std::span<const SessionTurn> turns, std::span<const Record> records,
                         std::size_t index) {
  Messages messages;
  for (std::optional turn = index; turn; turn = turns[*turn].request.after) {
    const Pacing& pacing = turns[*turn].pacing;
    if (*turn != index && records[*turn].ok()) {
      messages.push_back({"assistant", records[*turn].answer});
    } else if (*turn != index && !pacing.question.empty()) {
      continue;
    }
    if (pacing.question.empty()) {
      messages.insert(messages.end(), pacing.history.rbegin(), pacing.history.rend());
      break;
    }
    messages.push_back({"user", pacing.question});
  }
  std::ranges::reverse(messages);
  return messages;
}

}  // namespace infersweep::load
