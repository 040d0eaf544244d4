#include "controller/dispatch.hpp"

#include <algorithm>

#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "diagnosis/diagnosis.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"

namespace infersweep::sweep {
namespace {

using Class = runners::Failure::Class;

class Dispatch {
 public:
  Dispatch(const LaunchSpec& spec, const runners::Runner& runner, const Listeners& listeners,
           const std::function<JobSpec()>& added_job)
      : launch_(spec.launch),
        jobs_(spec.jobs.size()),
        service_log_(launch_.log_of(spec.service.process)),
        longest_silence_(spec.silence_seconds),
        listeners_(listeners),
        added_job_(added_job),
        runner_(runner),
        channel_(runner.open_channel(launch_.work_folder)),
        standing_{.phase = Phase::allocation,
                  .folder = launch_.log_folder,
                  .start_unix = unix_seconds()} {
    channel_->send(encode(spec));
  }

  std::optional<LaunchFailure> run(double queue_seconds) {
    const runners::Request request{launch_.plan, launch_.work_folder, launch_.log_folder,
                                   queue_seconds, [this](const std::string& obstacle) {
                                     listeners_.on_turn();
                                     if (!obstacle.empty() && standing_.job < jobs_) {
                                       listeners_.on_activity(standing_.job,
                                                              {"waiting: " + obstacle, 0, true});
                                     }
                                   }};
    try {
      const std::unique_ptr<runners::Allocation> allocation = runner_.start(request);
      const runners::Ending ending = follow(*allocation);
      explain(ending, *allocation);
    } catch (const Interrupted&) {
      throw;
    } catch (const std::exception& error) {
      if (!standing_.result) {
        overrule(runners::failure_of(error, Class::allocation));
      }
    }
    return standing_.job == jobs_ ? std::nullopt : std::optional(std::move(standing_));
  }

 private:
  runners::Ending follow(runners::Allocation& allocation) {
    const double longest_pause = runner_.capabilities().is_remote ? 0.25 : 0.05;
    std::optional<runners::Ending> ending;
    bool has_left = false;
    quiet_since_ = monotonic_seconds();
    while (!ending) {
      listeners_.on_turn();
      // A short job is noticed soon, and a long one is hardly disturbed.
      const double turn_start = monotonic_seconds();
      const double quiet = turn_start - quiet_since_;
      ending = allocation.wait(std::clamp(quiet / 10, 0.002, longest_pause));
      channel_->receive([&](const std::string& bytes) {
        Message message = decode_message(bytes);
        const bool is_last = message.kind == Message::Kind::done;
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
    return standing_.result && standing_.failure.kind == Class::allocation &&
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
      listeners_.on_warning(message.activity.text);
    }
    if (message.kind == Message::Kind::warning || message.kind == Message::Kind::done ||
        message.kind == Message::Kind::heartbeat || message.job != standing_.job) {
      return;
    }
    standing_.phase = message.phase;
    standing_.folder = message.folder;
    standing_.result.reset();  // If there was one, Slurm has started the job again.
    if (message.kind == Message::Kind::activity) {
      listeners_.on_activity(message.job, message.activity);
    } else if (message.result.ends_launch) {
      standing_.failure = *message.result.failure;
      standing_.result = std::move(message.result);
    } else {
      if (listeners_.on_result(message.job, std::move(message.result))) {
        channel_->send(encode(added_job_()));
        ++jobs_;
      }
      standing_ = {.job = message.job + 1, .phase = Phase::warm_up, .start_unix = unix_seconds()};
      quiet_since_ = monotonic_seconds();
    }
  }

  void explain(const runners::Ending& ending, const runners::Allocation& allocation) {
    if (ending.imposed) {
      runners::Failure failure =
          diagnose_imposed(*ending.imposed, standing_.phase, launch_.settings.uses_gpus());
      // The time that a launch had may have gone to its earlier jobs.
      failure.transient = failure.transient || (ending.reached_time_limit && standing_.job > 0);
      overrule(std::move(failure));
    } else if (!standing_.result) {
      const std::string hint = printable(allocation.last_words(), 400);
      const bool has_begun = standing_.phase != Phase::allocation;
      overrule({has_begun ? Class::allocation : Class::set_up,
                ending.description + (hint.empty() ? "" : ": " + hint), has_begun});
    }
  }

  void overrule(runners::Failure failure) {
    standing_.failure = std::move(failure);
    standing_.result.reset();
    standing_.log_tail = read_log_tail(service_log_, log_tail_bytes);
  }

  runners::Launch launch_;
  std::size_t jobs_;
  std::filesystem::path service_log_;
  double longest_silence_;
  const Listeners& listeners_;
  const std::function<JobSpec()>& added_job_;
  const runners::Runner& runner_;
  std::unique_ptr<runners::Channel> channel_;
  LaunchFailure standing_;  ///< What would be said if the launch ended now.
  double quiet_since_ = 0;  ///< The last result.
  double last_news_ = 0;
  std::optional<double> silence_;  ///< It runs from the worker's first message to its last.
};

}  // namespace

std::optional<LaunchFailure> dispatch(LaunchSpec spec, const runners::Runner& runner,
                                      double queue_seconds, const Listeners& listeners,
                                      const std::function<JobSpec()>& added_job) {
  Dispatch launch(spec, runner, listeners, added_job);
  spec = {};  // It may hold thousands of jobs.
  return launch.run(queue_seconds);
}

}  // namespace infersweep::sweep
