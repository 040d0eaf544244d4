#include "load/client_thread.hpp"

#include <algorithm>
#include <utility>

#include <fmt/core.h>

#include "platform/clock.hpp"

namespace infersweep::load {
namespace {

constexpr double tick_seconds = 0.1;

/// Starting a transfer takes time in which no reply is read, so only a few start in each turn.
constexpr int starts_per_turn = 4;

/// So many refusals, with nothing else, show that the server will take no request of this form.
constexpr int conclusive_refusals = 4;
constexpr int conclusive_connect_failures = 8;

}  // namespace

void BatchState::stop_sending(std::string_view reason) {
  const std::lock_guard lock(mutex);
  if (cut_short.empty()) {
    cut_short = reason;
  }
  sending = false;
}

void BatchState::abandon(std::string_view reason) {
  stop_sending(reason);
  abandoned = true;
}

ClientThread::ClientThread(const Server& server, const Deadlines& deadlines, std::size_t streams)
    : deadlines_(deadlines),
      streams_(streams),
      replies_{.secrets = server.secrets()},
      transport_(server.is_plain() ? make_socket_transport(server, *this)
                                   : make_curl_transport(server, *this)) {}

double ClientThread::now() const {
  return monotonic_seconds() - state_->origin;
}

bool ClientThread::has_work() const {
  return idle_.size() < slots_.size() || (state_->sending && state_->source.has_more(now()));
}

ClientEffort ClientThread::run(BatchState& state) {
  state_ = &state;
  replies_.keep = state.outline.keep;
  free_since_ = 0;
  const double cpu_at_start = thread_cpu_seconds();
  ClientEffort effort;
  double busy_seconds = 0;
  double next_tick = tick_seconds;
  double cpu_at_tick = cpu_at_start;
  double turn_start = now();
  for (int starts = starts_in_first_turn; has_work(); starts = starts_per_turn) {
    start_due(starts);
    last_read_.reset();
    const double waited = transport_->advance(state.origin + std::min(next_start(), next_tick));
    if (now() >= next_tick) {
      // No wait lasts beyond the tick, so any lateness that was not work is time that was taken
      // away.
      const double cpu = thread_cpu_seconds();
      const double absence = now() - next_tick - (cpu - std::exchange(cpu_at_tick, cpu));
      effort.longest_absence = std::max(effort.longest_absence, absence);
      inspect_streams();
      next_tick = now() + tick_seconds;
    }
    const double turn_end = now();
    const double turn = turn_end - std::exchange(turn_start, turn_end) - waited;
    busy_seconds += turn;
    effort.longest_turn = std::max(effort.longest_turn, turn);
  }
  effort.cpu_seconds = thread_cpu_seconds() - cpu_at_start;
  effort.busy_share = std::min(1.0, std::max(busy_seconds, effort.cpu_seconds) / now());
  partly_done_ = 0;
  return effort;
}

double ClientThread::next_start() const {
  return can_start() ? state_->source.next_due() : never;
}

bool ClientThread::can_start() const {
  return state_->sending && (!idle_.empty() || slots_.size() < streams_);
}

void ClientThread::start_due(int most) {
  for (int started = 0; started < most && can_start(); ++started) {
    std::optional<Outgoing> outgoing = state_->source.take(now());
    if (!outgoing) {
      return;
    }
    start(std::move(*outgoing));
  }
}

void ClientThread::start(Outgoing outgoing) {
  if (idle_.empty()) {
    idle_.push_back(slots_.size());
    slots_.emplace_back();
  }
  const std::size_t stream = idle_.back();
  idle_.pop_back();
  const double time = now();
  Slot& slot = slots_[stream];
  slot.number = outgoing.number;
  slot.lag = time - std::max(outgoing.due, free_since_);
  slot.is_cut_off = false;
  slot.sendings = 0;
  slot.reply.emplace(outgoing.request, time, replies_);
  transport_->start(stream, std::move(outgoing.body), outgoing.headers);
}

void ClientThread::on_sending(std::size_t stream) {
  if (slots_[stream].sendings++ > 0) {
    return;
  }
  const int in_flight = ++state_->in_flight;
  for (int peak = state_->peak_in_flight; in_flight > peak;) {
    if (state_->peak_in_flight.compare_exchange_weak(peak, in_flight)) {
      state_->peak_time = now();
      return;
    }
  }
}

bool ClientThread::on_body(std::size_t stream, std::string_view bytes) {
  // The chunks of one read arrived together, however long we take over them.
  if (std::exchange(last_read_, stream) != stream) {
    read_time_ = now();
  }
  return slots_[stream].reply->receive(bytes, read_time_);
}

void ClientThread::on_end(std::size_t stream, std::string_view error) {
  BatchState& state = *state_;
  Slot& slot = slots_[stream];
  Record record = slot.reply->finish(transport_->release(stream), error, now());
  record.resends = std::max(0, slot.sendings - 1);
  record.lag = slot.lag;
  record.was_cut_off = slot.is_cut_off;
  slot.reply.reset();
  if (!can_start()) {
    free_since_ = record.ended;
  }
  idle_.push_back(stream);

  state.in_flight -= slot.sendings > 0 ? 1 : 0;
  if (record.last_token > state.newest_token.load()) {
    state.newest_token = *record.last_token;
  }
  state.failed += record.ok() || record.was_cut_off ? 0 : 1;
  state.refused += state.outline.stops_if != nullptr && state.outline.stops_if(record) ? 1 : 0;
  if (const std::string reason = state.source.note_end(slot.number, std::move(record));
      !reason.empty()) {
    state.abandon(reason);
  }
  const int finished = ++state.finished;
  // A refusal is quick, so the first few may all be of that kind while good replies are under way.
  if (state.refused == finished && finished >= conclusive_refusals + state.peak_in_flight * 2) {
    state.stop_sending("the server refused every request");
  }
  if (slot.sendings > 0) {
    state.unconnected = 0;
  } else if (++state.unconnected >= conclusive_connect_failures && state.in_flight == 0) {
    state.stop_sending("the server cannot be reached");
  }
}

void ClientThread::inspect_streams() {
  double partly_done = 0;
  double newest_token = state_->newest_token;
  for (const Slot& slot : slots_) {
    if (slot.reply) {
      const Record& record = slot.reply->record();
      newest_token = std::max(newest_token, record.last_token.value_or(0));
      partly_done +=
          std::min(1.0, static_cast<double>(record.gaps.size()) / record.request.output_tokens);
    }
  }
  partly_done_ = partly_done;
  state_->newest_token = newest_token;
  const double time = now();
  for (std::size_t stream = 0; stream < slots_.size(); ++stream) {
    if (slots_[stream].reply) {
      enforce_deadlines(stream, time);
    }
  }
}

void ClientThread::enforce_deadlines(std::size_t stream, double time) {
  Slot& slot = slots_[stream];
  const Record& record = slot.reply->record();
  const bool started = record.last_token.has_value();
  const double patience = started ? deadlines_.stall : deadlines_.first_token;
  if (slot.reply->done()) {
    if (time - *slot.reply->done() > tick_seconds) {
      on_end(stream, "");  // The server has said all, and keeps the reply open.
    }
  } else if (state_->abandoned) {
    on_end(stream, "it was cut off with the rest of the run");
  } else if (time > state_->outline.cut_off) {
    slot.is_cut_off = true;
    on_end(stream, "it was cut off after the grace period");
  } else if (slot.sendings == 0 && time - record.sent > deadlines_.connect) {
    on_end(stream, fmt::format("no connection came within {:g} s", deadlines_.connect));
  } else if (time - record.sent > deadlines_.request) {
    on_end(stream, fmt::format("the reply did not end within {:g} s", deadlines_.request));
  } else if (time - slot.reply->last_progress() > patience) {
    // Each further request to a hung server would cost another whole deadline.
    if (state_->failed >= std::ssize(slots_) && time - state_->newest_token > 1.5 * patience) {
      state_->stop_sending("the server has stopped answering");
    }
    on_end(stream,
           fmt::format("no {} token came within {:g} s", started ? "further" : "first", patience));
  }
}

}  // namespace infersweep::load
