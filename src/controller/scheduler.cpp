#include "controller/scheduler.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "controller/launch_queue.hpp"
#include "controller/own_samples.hpp"
#include "controller/progress.hpp"
#include "core/utf8.hpp"
#include "outcome/outcome.hpp"
#include "platform/clock.hpp"
#include "platform/interrupt.hpp"

namespace infersweep::sweep {
namespace {

using Class = runners::Failure::Class;

constexpr std::chrono::milliseconds turn(50);

/// Each lane is a thread that takes one batch after another. One lock covers the launch queue,
/// the progress and the store.
class Scheduler {
 public:
  Scheduler(const Remainder& remainder, const SweepContext& context, Search* search)
      : context_(context),
        search_(search),
        queue_(remainder.to_run, remainder.out_of_memory, context.policy.canary),
        progress_(remainder.to_run, count_lanes()),
        summary_{.all_ok = search != nullptr || remainder.out_of_memory.empty()} {}

  SweepResult run() {
    {
      std::vector<std::jthread> lanes;
      for (const auto& [pool, count] : context_.fleet.lanes()) {
        for (int lane = 0; lane < count; ++lane) {
          lanes.emplace_back(&Scheduler::run_lane, this, pool);
        }
      }
    }
    if (fatal_) {
      std::rethrow_exception(fatal_);
    }
    summary_.was_interrupted = interrupted();
    return summary_;
  }

 private:
  [[nodiscard]] int count_lanes() const {
    int count = 0;
    for (const auto& pool : context_.fleet.lanes()) {
      count += pool.second;
    }
    return count;
  }

  void throw_if_stopping() const {
    if (is_stopping_ || interrupted()) {
      throw Interrupted();
    }
  }

  /// For what no job is to blame for, such as a full disk. The lock must be held.
  void stop_for_exception() {
    fatal_ = fatal_ ? fatal_ : std::current_exception();
    is_stopping_ = true;
  }

  void run_lane(const std::string& pool) {
    try {
      while (std::optional<LaunchItems> batch = next_batch(pool)) {
        if (const std::optional<LaunchFailure> failed =
                launch(*batch, context_, listeners_for(*batch))) {
          pause(settle(*batch, *failed));
        }
      }
    } catch (const Interrupted&) {
      return;
    } catch (...) {
      const std::lock_guard lock(mutex_);
      stop_for_exception();
    }
  }

  void pause(double seconds) const {
    for (const double end = monotonic_seconds() + seconds; monotonic_seconds() < end;) {
      throw_if_stopping();
      std::this_thread::sleep_for(turn);
    }
  }

  std::optional<LaunchItems> next_batch(const std::string& pool) {
    std::unique_lock lock(mutex_);
    while (queue_.has_more(pool)) {
      throw_if_stopping();
      std::optional<LaunchItems> batch = queue_.take(pool);
      if (!batch) {
        canary_news_.wait_for(lock, turn);
        continue;
      }
      std::erase_if(*batch, [this](WorkItem* item) { return skips(*item); });
      if (!batch->empty()) {
        return batch;
      }
    }
    return std::nullopt;
  }

  bool skips(WorkItem& item) {
    const std::optional<int> ceiling = queue_.ceiling_over(item);
    if (ceiling) {
      const LaunchFailure failed{
          .failure = {Class::out_of_memory,
                      fmt::format("its curve ran out of memory at concurrency {}", *ceiling)},
          .phase = Phase::skipped,
          .start_unix = unix_seconds()};
      commit(item, result_of(item, failed, context_.fleet.site()), true);
    }
    return ceiling.has_value();
  }

  Listeners listeners_for(LaunchItems& batch) {
    return {.on_turn = [this] { throw_if_stopping(); },
            .on_activity =
                [&](std::size_t job, const Activity& activity) {
                  const std::lock_guard lock(mutex_);
                  progress_.show(*batch[job], activity);
                },
            .on_warning =
                [this](std::string_view line) {
                  const std::lock_guard lock(mutex_);
                  progress_.print(line);
                },
            .on_result =
                [&](std::size_t job, AttemptResult result) {
                  const std::lock_guard lock(mutex_);
                  try {
                    return commit(*batch[job], std::move(result), true, &batch);
                  } catch (...) {
                    stop_for_exception();
                    throw Interrupted();
                  }
                }};
  }

  /// Returns the seconds to let pass before the next launch.
  double settle(const LaunchItems& batch, const LaunchFailure& failed) {
    const std::lock_guard lock(mutex_);
    const auto& site = context_.fleet.site();
    LaunchItems rest(batch.begin() + static_cast<std::ptrdiff_t>(failed.job), batch.end());
    WorkItem& item = *rest.front();
    const bool tries_again = failed.failure.transient && item.retries < context_.policy.retries;
    commit(item, failed.result ? *failed.result : result_of(item, failed, site), !tries_again);
    if (tries_again) {
      queue_.put_back(std::move(rest));
      return context_.policy.first_retry_pause * (1 << std::min(2 * item.retries++, 8));
    }
    rest.erase(rest.begin());
    if (failed.concerns_all()) {
      LaunchFailure shared = failed;
      shared.folder.clear();
      shared.log_tail = failed.result ? failed.result->sample.log_tail : failed.log_tail;
      for (WorkItem* other : std::exchange(rest, {})) {
        commit(*other, result_of(*other, shared, site), true);
      }
    }
    if (!rest.empty()) {
      queue_.put_back(std::move(rest));
    }
    return 0;
  }

  /// The lock must be held. Returns whether a search has added a job to `live`, a running batch.
  bool commit(WorkItem& item, AttemptResult result, bool is_final, LaunchItems* live = nullptr) {
    results::Sample& sample = result.sample;
    sample.run = context_.run;
    sample.repetition = item.task.repetition;
    sample.job_id = item.job_id;
    sample.attempt = item.attempt++;
    const std::string breach = search_ == nullptr ? "" : search_->label(sample);
    // The file comes first, so that it holds the result even if the database cannot take it.
    try {
      write_result_file(sample, folder_for(item, context_.folder));
    } catch (const Error& error) {
      progress_.print(fmt::format("warning: {}", error.what()));
    }
    const results::Sample stored = context_.store.add_sample(sample, result.requests);
    if (!context_.store.run(sample.run).is_imported) {
      remember_own_sample(stored);
    }
    if (!is_final) {
      progress_.print(printable(
          fmt::format("{}: {}; trying again", item.task.job->title(), summarise(sample)), 2000));
      return false;
    }
    WorkItem* next = nullptr;
    if (search_ != nullptr && (!result.failure || Search::is_overload(*result.failure))) {
      next = search_->after(item, sample.valid() && breach.empty());
    }
    if (next != nullptr) {
      progress_.add(*next);
    }
    progress_.end(item, summarise(sample) + (breach.empty() ? "" : "; past the SLO: " + breach),
                  sample.seconds, sample.status != results::Status::failed);
    if (result.failure) {
      note_failure(item, *result.failure);
    } else {
      queue_.note_success(item);
      canary_news_.notify_all();
    }
    return next != nullptr && place(*next, item, live);
  }

  /// Returns whether it went into `live`.
  bool place(WorkItem& next, const WorkItem& earlier, LaunchItems* live) {
    const bool can_share = live != nullptr && next.server != 0 && next.server == earlier.server &&
                           !queue_.ceiling_over(next);
    if (can_share) {
      live->push_back(&next);
    } else {
      queue_.put_back({&next});
    }
    return can_share;
  }

  void note_failure(const WorkItem& item, const runners::Failure& failure) {
    if (failure.kind == Class::out_of_memory) {
      queue_.note_out_of_memory(item);
    }
    if (search_ != nullptr && item.task.bracket.met > 0 && Search::is_overload(failure)) {
      return;  // A search is meant to go too far.
    }
    summary_.all_ok = false;
    if (!is_stopping_ && (queue_.canary() == &item || context_.policy.fail_fast)) {
      is_stopping_ = true;
      summary_.why_stopped = queue_.canary() == &item ? "the canary failed" : "a job failed";
    }
  }

  const SweepContext& context_;
  Search* search_;
  std::atomic<bool> is_stopping_ = false;
  std::mutex mutex_;
  std::condition_variable canary_news_;
  LaunchQueue queue_;
  Progress progress_;
  SweepResult summary_;
  std::exception_ptr fatal_;
};

}  // namespace

SweepResult run_items(const Remainder& remainder, const SweepContext& context, Search* search) {
  return Scheduler(remainder, context, search).run();
}

}  // namespace infersweep::sweep
