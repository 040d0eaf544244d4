#include "runners/slurm/job.hpp"

#include <algorithm>
#include <atomic>
#include <future>

#include "core/strings.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "runners/holdings.hpp"
#include "runners/slurm/client.hpp"

namespace infersweep::runners::slurm {
namespace {

using Class = Failure::Class;

constexpr double shortest_pause = 0.2;

/// A job that is to be requeued shows its old end for a moment.
constexpr double settling_seconds = 3;

/// How long a cancelled job gets to be seen to end. GitHub kills a cancelled step after 7.5 s.
constexpr double parting_seconds = 4;

/// How long Slurm gets to confirm the end of a worker that has said its last.
constexpr double confirmation_seconds = 60;

/// Reasons for which Slurm accepts a job, and then never starts it.
bool waits_in_vain(const std::string& reason, double seconds_in_queue) {
  if (reason == "PartitionConfig") {
    // Until the scheduler's next pass, it also stands for a partition that is only down.
    constexpr double two_passes_seconds = 150;
    return seconds_in_queue > two_passes_seconds;
  }
  const bool is_past_a_limit = contains(reason, "PerJobLimit") || reason.ends_with("PerJob") ||
                               reason.ends_with("PerNode") || reason.starts_with("QOSMin");
  // InvalidAccount is not among them. sbatch refuses a wrong account, and the scheduler also gives
  // that reason while it cannot load its list of accounts.
  return is_past_a_limit ||
         is_among(reason, {"PartitionTimeLimit", "BadConstraints", "DependencyNeverSatisfied",
                           "MaxMemPerLimit", "InvalidQOS", "QOSNotAllowed", "AccountNotAllowed"});
}

std::optional<Failure> failure_in(const std::string& state, const std::string& description) {
  const std::string_view word = split(state, ' ').front();
  if (is_among(word, {"COMPLETED", "FAILED", ""})) {
    return std::nullopt;  // The worker ended by itself, and knows more.
  }
  return Failure{word == "OUT_OF_MEMORY" ? Class::out_of_memory : Class::allocation, description,
                 is_among(word, {"NODE_FAIL", "PREEMPTED", "BOOT_FAIL"})};
}

/// One question to the controller, and to accounting if the job has ended.
struct Sighting {
  std::optional<JobStatus> status;
  std::string accounted;
};

Sighting look_at(const JobId& id, const OnWait& on_wait) {
  Sighting sighting{status_of(id, on_wait)};
  if (!sighting.status || (sighting.status->has_ended() && sighting.status->state != "COMPLETED")) {
    sighting.accounted = accounted_state(id, on_wait);
  }
  return sighting;
}

class SlurmJob final : public Allocation {
 public:
  SlurmJob(SlurmSettings settings, const Request& request)
      : settings_(std::move(settings)), request_(request) {}
  SlurmJob(const SlurmJob&) = delete;
  SlurmJob& operator=(const SlurmJob&) = delete;

  /// What cannot be seen to have ended stays on record, for the ledger.
  ~SlurmJob() override {
    is_parting_ = true;
    try {
      if (!id_.number.empty() && !has_ended_) {
        cancel(id_);
        await_end();
      }
      if (!may_have_twin_) {
        forget_slurm_job(request_.work_folder);
      }
    } catch (const std::exception&) {
      return;
    }
  }

  void submit(const std::vector<std::string>& arguments) {
    record_slurm_job(request_.work_folder, id_, clusters_);
    double pause = shortest_pause;
    while (id_.number.empty()) {
      try {
        id_ = find_or_submit(arguments);
      } catch (const NoAnswer& silence) {
        bear_with(silence);
        pause = std::min<double>(2 * pause, settings_.poll_seconds);
        for (const double end = monotonic_seconds() + pause; monotonic_seconds() < end;) {
          request_.on_wait(silence.what());
          sleep_seconds(0.05);
        }
      }
    }
    record_slurm_job(request_.work_folder, id_,
                     may_have_twin_ && !clusters_.empty() ? clusters_ : id_.cluster);
    last_sign_ = queued_since_ = monotonic_seconds();
  }

  std::optional<Ending> wait(double seconds) override {
    if (!question_.valid() && monotonic_seconds() >= next_question_) {
      // On a thread, so that a slow controller does not hold up the worker's results.
      question_ = std::async(std::launch::async, look_at, id_, [this] {
        if (is_parting_) {
          throw Interrupted();
        }
      });
    }
    request_.on_wait(obstacle_);
    if (monotonic_seconds() > last_words_ + confirmation_seconds) {
      return Ending{fmt::format("Slurm job {} is slow to end", id_.describe())};
    }
    if (!question_.valid()) {
      sleep_seconds(seconds);
    } else if (question_.wait_for(std::chrono::duration<double>(seconds)) ==
               std::future_status::ready) {
      pause_ = std::min<double>(1.5 * pause_, settings_.poll_seconds);
      next_question_ = monotonic_seconds() + pause_;
      try {
        return judge(question_.get());
      } catch (const NoAnswer& silence) {
        bear_with(silence);
      }
    }
    return std::nullopt;
  }

  void note_news(bool is_last) override {
    last_sign_ = queued_since_ = monotonic_seconds();
    last_words_ = is_last ? last_sign_ : never;
    obstacle_.clear();
    if (is_last) {
      ask_soon();
    }
  }

  [[nodiscard]] std::string last_words() const override {
    const fs::path log = request_.log_folder / job_log_name;
    return is_file(log) ? std::string(last_line(read_tail(log, 4096)))
                        : "it left no log, so its node may not share the output folder";
  }

 private:
  /// A submission that got no answer may have gone through.
  JobId find_or_submit(const std::vector<std::string>& arguments) {
    const std::string name = request_.work_folder.filename();
    const OnWait on_wait = [this] { request_.on_wait(""); };
    if (std::exchange(may_have_twin_, true)) {
      if (const auto found = active_jobs_named(name, clusters_, on_wait); !found.empty()) {
        return found.front();
      }
    }
    const bool is_first = ++submissions_ == 1;
    // A wrapper may drop the cluster from sbatch's reply.
    if (const std::optional<JobId> id = slurm::submit(arguments, on_wait);
        id && (clusters_.empty() || !id->cluster.empty())) {
      may_have_twin_ = !is_first;
      return *id;
    }
    if (const auto found = active_jobs_named(name, clusters_, on_wait); !found.empty()) {
      return found.front();
    }
    fail("sbatch named no job, and the queue has none called {}", name);
  }

  void bear_with(const NoAnswer& silence) const {
    if (monotonic_seconds() > last_sign_ + settings_.controller_seconds) {
      fail("Slurm has not answered for {}: {}", format_duration(settings_.controller_seconds),
           silence.what());
    }
  }

  void ask_soon() {
    pause_ = shortest_pause;
    next_question_ = std::min(next_question_, monotonic_seconds() + shortest_pause);
  }

  std::optional<Ending> judge(const Sighting& sighting) {
    last_sign_ = monotonic_seconds();
    const JobStatus status = sighting.status.value_or(JobStatus());
    nodes_ = status.nodes.empty() ? nodes_ : status.nodes;
    if (sighting.status && !status.has_ended()) {
      ended_since_ = never;
      heed(status);
      return std::nullopt;
    }
    // Accounting lags behind the controller.
    const bool is_accounted =
        JobStatus{.state = std::string(split(sighting.accounted, ' ').front())}.has_ended();
    const std::string& state = is_accounted ? sighting.accounted : status.state;
    const std::string description = fmt::format(
        "Slurm job {}{} ended {}", id_.describe(), nodes_.empty() ? "" : " on " + nodes_,
        state.empty() ? "in a way that Slurm no longer tells" : "as " + state);
    const std::optional<Failure> failure = failure_in(state, description);
    if (ended_since_ == never) {
      ended_since_ = last_sign_;
      ask_soon();
    }
    const bool may_change = state.empty() ? last_words_ == never : failure && failure->transient;
    if (may_change && last_sign_ < ended_since_ + settling_seconds) {
      return std::nullopt;
    }
    has_ended_ = !may_change;  // Otherwise it is cancelled too, lest it come back later.
    return Ending{description, failure, state == "TIMEOUT"};
  }

  void heed(const JobStatus& status) {
    const bool is_pending = status.is_queued();
    obstacle_ = is_pending
                    ? fmt::format("Slurm job {} is pending ({})", id_.describe(), status.reason)
                    : "";
    if (status.state == "SUSPENDED" || contains(status.reason, "requeued")) {
      throw ClassedError(
          {Class::allocation,
           fmt::format("Slurm job {} is {} ({})", id_.describe(), status.state, status.reason),
           true});
    }
    if (!is_pending) {
      queued_since_ = last_sign_;
      return;
    }
    last_words_ = never;
    if (waits_in_vain(status.reason, last_sign_ - queued_since_)) {
      fail("Slurm job {} can never start: {}", id_.describe(), status.reason);
    }
    if (last_sign_ > queued_since_ + request_.queue_seconds) {
      fail("after {} of waiting, {}", format_duration(request_.queue_seconds), obstacle_);
    }
  }

  void await_end() const {
    const double deadline = monotonic_seconds() + parting_seconds;
    const OnWait give_up = [&] {
      if (monotonic_seconds() > deadline) {
        throw Interrupted();
      }
    };
    try {
      for (auto status = status_of(id_, give_up); status && !status->has_ended();
           status = status_of(id_, give_up)) {
        give_up();
        sleep_seconds(shortest_pause);
      }
    } catch (const Interrupted&) {
      return;  // Slurm has taken the cancellation, and an epilogue may run for minutes.
    }
  }

  SlurmSettings settings_;
  const Request& request_;
  std::string clusters_ = clusters_chosen_by(settings_.options);
  JobId id_;
  std::string nodes_;
  std::string obstacle_;
  int submissions_ = 0;
  bool may_have_twin_ = false;  ///< A job with our name whose id we never heard.
  bool has_ended_ = false;

  // Times on the monotonic clock.
  double last_sign_ = monotonic_seconds();  ///< It came from the controller or the worker.
  double queued_since_ = 0;
  double ended_since_ = never;
  double last_words_ = never;
  double next_question_ = 0;

  double pause_ = shortest_pause;
  std::atomic<bool> is_parting_ = false;
  std::future<Sighting> question_;  ///< Comes last, since its thread uses the rest.
};

}  // namespace

std::unique_ptr<Allocation> submit_job(const SlurmSettings& settings, const Request& request,
                                       const std::vector<std::string>& arguments) {
  auto job = std::make_unique<SlurmJob>(settings, request);
  job->submit(arguments);
  return job;
}

}  // namespace infersweep::runners::slurm
