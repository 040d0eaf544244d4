#include "controller/dispatch.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "diagnosis/diagnosis.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/log_file.hpp"

namespace infersweep::sweep {
namespace {

using Class = runners::Failure::Class;

class Dispatch {
 public:
  Dispatch(const Order& order, const Listeners& listeners)
      : launch_(order.launch),
        points_(order.points.size()),
        service_log_(launch_.log_of(order.service.process)),
        longest_silence_(order.silence_seconds),
        listeners_(listeners),
        mailbox_(launch_.work_folder),
        standing_{
            .phase = "allocation", .folder = launch_.log_folder, .start_unix = unix_seconds()} {}

  std::optional<Setback> run(const runners::Runner& runner, double queue_seconds) {
    const runners::Request request{launch_.plan, launch_.work_folder, launch_.log_folder,
                                   queue_seconds, [this](const std::string& obstacle) {
                                     listeners_.on_turn();
                                     if (!obstacle.empty() && standing_.point < points_) {
                                       listeners_.on_activity(standing_.point,
                                                              "waiting: " + obstacle, 0);
                                     }
                                   }};
    try {
      const std::unique_ptr<runners::Allocation> allocation = runner.start(request);
      const runners::Ending ending = follow(*allocation);
      explain(ending, allocation->log());
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      if (!standing_.report) {
        overrule(runners::failure_of(error, Class::allocation));
      }
    }
    return standing_.point == points_ ? std::nullopt : std::optional(std::move(standing_));
  }

 private:
  runners::Ending follow(runners::Allocation& allocation) {
    const double longest_pause = launch_.settings.slurm ? 0.25 : 0.05;
    std::optional<runners::Ending> ending;
    bool has_left = false;
    quiet_since_ = monotonic_seconds();
    while (!ending) {
      listeners_.on_turn();
      // A short point is noticed soon, and a long one is hardly disturbed.
      const double turn_start = monotonic_seconds();
      const double quiet = turn_start - quiet_since_;
      ending = allocation.wait(std::clamp(quiet / 10, 0.002, longest_pause));
      mailbox_.receive([&](Message message) {
        const bool is_last = message.kind == Message::Kind::farewell;
        allocation.note_news(is_last);
        has_left = has_left || is_last;
        last_news_ = monotonic_seconds();
        silence_ = is_last ? std::nullopt : std::optional(0.0);
        handle(std::move(message));
      });
      check_heartbeat(monotonic_seconds() - turn_start);
      if (!ending && has_left && has_waited_out_loss()) {
        ending.emplace();
      }
    }
    listeners_.on_turn();  // Whoever signalled us may have signalled the worker too.
    return *ending;
  }

  /// To a worker, a preemption or a time limit looks like a lost node, and Slurm soon says which it
  /// was. For a node that is really lost it may wait minutes, and can add nothing.
  [[nodiscard]] bool has_waited_out_loss() const {
    constexpr double patience_seconds = 10;
    return standing_.report && standing_.failure.kind == Class::allocation &&
           monotonic_seconds() > last_news_ + patience_seconds;
  }

  /// A long turn counts as a short one, since we may have been stopped together with the worker.
  void check_heartbeat(double turn_seconds) {
    constexpr double longest_turn = 1;
    if (silence_) {
      *silence_ += std::min(turn_seconds, longest_turn);
    }
    if (silence_ > longest_silence_) {
      throw runners::ClassedError(
          {Class::allocation,
           fmt::format("the sweep's worker is frozen or cut off: it has been silent for {}",
                       format_duration(longest_silence_)),
           true});
    }
  }

  void handle(Message message) {
    if (message.kind == Message::Kind::warning) {
      listeners_.on_warning(message.text);
    }
    if (message.kind == Message::Kind::warning || message.kind == Message::Kind::farewell ||
        message.kind == Message::Kind::heartbeat || message.point != standing_.point) {
      return;
    }
    standing_.phase = message.phase;
    standing_.folder = message.folder;
    standing_.report.reset();  // If there was one, Slurm has started the job again.
    if (message.kind == Message::Kind::activity) {
      listeners_.on_activity(message.point, message.text, message.fraction);
    } else if (message.report.ends_launch) {
      standing_.failure = *message.report.failure;
      standing_.report = std::move(message.report);
    } else {
      points_ += listeners_.on_result(message.point, std::move(message.report)) ? 1 : 0;
      standing_ = {.point = message.point + 1, .phase = "warm-up", .start_unix = unix_seconds()};
      quiet_since_ = monotonic_seconds();
    }
  }

  void explain(const runners::Ending& ending, const fs::path& worker_log) {
    if (ending.imposed) {
      overrule(diagnose_imposed(*ending.imposed, standing_.phase, launch_.settings.uses_gpus()));
    } else if (!standing_.report) {
      const std::string last_words =
          printable(last_line(read_tail(worker_log, log_tail_bytes)), 400);
      const bool left_no_trace = launch_.settings.slurm && !is_file(worker_log);
      const std::string hint = left_no_trace
                                   ? "it left no log, so its node may not share the output folder"
                                   : last_words;
      overrule({standing_.phase == "allocation" ? Class::set_up : Class::allocation,
                ending.description + (hint.empty() ? "" : ": " + hint),
                standing_.phase != "allocation"});
    }
  }

  void overrule(runners::Failure failure) {
    // The time that a launch had may have gone to its earlier points.
    failure.transient =
        failure.transient || (standing_.point > 0 && failure.reason.ends_with("TIMEOUT"));
    standing_.failure = std::move(failure);
    standing_.report.reset();
    standing_.log_tail = read_log_tail(service_log_, log_tail_bytes);
  }

  runners::Launch launch_;
  std::size_t points_;
  fs::path service_log_;
  double longest_silence_;
  const Listeners& listeners_;
  Mailbox mailbox_;
  Setback standing_;        ///< What would be said if the launch ended now.
  double quiet_since_ = 0;  ///< The last result.
  double last_news_ = 0;
  std::optional<double> silence_;  ///< It runs from the worker's first message to its last.
};

}  // namespace

bool Setback::concerns_all() const {
  return is_among(phase, {"model", "allocation", "set-up", "start-up"});
}

std::optional<Setback> dispatch(Order order, const runners::Runner& runner, double queue_seconds,
                                const Listeners& listeners) {
  Dispatch launch(order, listeners);
  write_order(std::exchange(order, {}));
  return launch.run(runner, queue_seconds);
}

}  // namespace infersweep::sweep
