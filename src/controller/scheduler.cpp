#include "controller/scheduler.hpp"

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <numeric>
#include <span>
#include <thread>

#include "controller/agenda.hpp"
#include "controller/launch.hpp"
#include "controller/own_samples.hpp"
#include "controller/progress.hpp"
#include "core/strings.hpp"
#include "core/utf8.hpp"
#include "outcome/outcome.hpp"
#include "platform/clock.hpp"
#include "platform/files.hpp"
#include "platform/interrupt.hpp"

namespace infersweep::sweep {
namespace {

using Class = runners::Failure::Class;

constexpr std::chrono::milliseconds turn(50);

/// Each lane is a thread that takes one batch after another. One lock covers the agenda, the
/// progress and the store.
class Scheduler {
 public:
  Scheduler(const Remainder& remainder, const Workplace& workplace, Search* search)
      : workplace_(workplace),
        search_(search),
        agenda_(remainder.to_run, remainder.out_of_memory, workplace.policy.canary),
        progress_(remainder.to_run, count_lanes()),
        tally_{.all_ok = search != nullptr || remainder.out_of_memory.empty()} {}

  Tally run() {
    {
      std::vector<std::jthread> lanes;
      for (const auto& [pool, count] : workplace_.fleet.lanes()) {
        for (int lane = 0; lane < count; ++lane) {
          lanes.emplace_back(&Scheduler::run_lane, this, pool);
        }
      }
    }
    if (fatal_) {
      std::rethrow_exception(fatal_);
    }
    tally_.was_interrupted = interrupted();
    return tally_;
  }

 private:
  [[nodiscard]] int count_lanes() const {
    int count = 0;
    for (const auto& pool : workplace_.fleet.lanes()) {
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
      while (std::optional<Batch> batch = next_batch(pool)) {
        if (const std::optional<Setback> setback =
                launch(*batch, workplace_, listeners_for(*batch))) {
          pause(settle(*batch, *setback));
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

  std::optional<Batch> next_batch(const std::string& pool) {
    std::unique_lock lock(mutex_);
    while (agenda_.has_more(pool)) {
      throw_if_stopping();
      std::optional<Batch> batch = agenda_.take(pool);
      if (!batch) {
        canary_news_.wait_for(lock, turn);
        continue;
      }
      std::erase_if(*batch, [this](Item* item) { return skips(*item); });
      if (!batch->empty()) {
        return batch;
      }
    }
    return std::nullopt;
  }

  bool skips(Item& item) {
    const std::optional<int> ceiling = agenda_.ceiling_over(item);
    if (ceiling) {
      const Setback setback{
          .failure = {Class::out_of_memory,
                      fmt::format("its curve ran out of memory at concurrency {}", *ceiling)},
          .phase = skipped_phase,
          .start_unix = unix_seconds()};
      commit(item, report_of(item, setback, workplace_.fleet.site()), true);
    }
    return ceiling.has_value();
  }

  Listeners listeners_for(Batch& batch) {
    return {.on_turn = [this] { throw_if_stopping(); },
            .on_activity =
                [&](std::size_t point, std::string_view activity, double fraction) {
                  const std::lock_guard lock(mutex_);
                  progress_.show(*batch[point], activity, fraction);
                },
            .on_warning =
                [this](std::string_view line) {
                  const std::lock_guard lock(mutex_);
                  progress_.print(line);
                },
            .on_result =
                [&](std::size_t point, Report report) {
                  const std::lock_guard lock(mutex_);
                  try {
                    return commit(*batch[point], std::move(report), true, &batch);
                  } catch (...) {
                    stop_for_exception();
                    throw Interrupted();
                  }
                }};
  }

  /// Returns the seconds to let pass before the next launch.
  double settle(const Batch& batch, const Setback& setback) {
    const std::lock_guard lock(mutex_);
    const auto& site = workplace_.fleet.site();
    Batch rest(batch.begin() + static_cast<std::ptrdiff_t>(setback.point), batch.end());
    Item& item = *rest.front();
    const bool tries_again = setback.failure.transient && item.retries < workplace_.policy.retries;
    commit(item, setback.report ? *setback.report : report_of(item, setback, site), !tries_again);
    if (tries_again) {
      agenda_.put_back(std::move(rest));
      return 0.25 * (1 << std::min(2 * item.retries++, 8));
    }
    rest.erase(rest.begin());
    if (setback.concerns_all()) {
      Setback shared = setback;
      shared.folder.clear();
      shared.log_tail = setback.report ? setback.report->sample.log_tail : setback.log_tail;
      for (Item* other : std::exchange(rest, {})) {
        commit(*other, report_of(*other, shared, site), true);
      }
    }
    if (!rest.empty()) {
      agenda_.put_back(std::move(rest));
    }
    return 0;
  }

  /// The lock must be held. Returns whether a search has added a point to `live`, a batch whose
  /// launch goes on.
  bool commit(Item& item, Report report, bool is_final, Batch* live = nullptr) {
    results::Sample& sample = report.sample;
    sample.run = workplace_.run;
    sample.repetition = item.task.repetition;
    sample.job_id = item.job_id;
    sample.attempt = item.attempt++;
    const std::string breach = search_ == nullptr ? "" : search_->label(sample);
    // The file comes first, so that it holds the result even if the database cannot take it.
    try {
      write_result_file(sample, folder_for(item, workplace_.folder));
    } catch (const Error& error) {
      progress_.print(fmt::format("warning: {}", error.what()));
    }
    const results::Sample stored = workplace_.store.add_sample(sample, report.requests);
    if (!workplace_.store.run(sample.run).is_imported) {
      remember_own_sample(stored);
    }
    if (!is_final) {
      progress_.print(printable(
          fmt::format("{}: {}; trying again", item.task.job->title(), summarise(sample)), 2000));
      return false;
    }
    Item* next = nullptr;
    if (search_ != nullptr && (!report.failure || Search::is_overload(*report.failure))) {
      next = search_->after(item, sample.valid() && breach.empty());
    }
    if (next != nullptr) {
      progress_.add(*next);
    }
    progress_.end(item, summarise(sample) + (breach.empty() ? "" : "; past the SLO: " + breach),
                  sample.seconds, sample.status != results::Status::failed);
    if (report.failure) {
      note_failure(item, *report.failure);
    } else {
      agenda_.note_success(item);
      canary_news_.notify_all();
    }
    return next != nullptr && place(*next, item, live);
  }

  /// Returns whether it went into `live`.
  bool place(Item& next, const Item& earlier, Batch* live) {
    const bool can_share = live != nullptr && next.server != 0 && next.server == earlier.server &&
                           !agenda_.ceiling_over(next);
    if (can_share) {
      live->push_back(&next);
    } else {
      agenda_.put_back({&next});
    }
    return can_share;
  }

  void note_failure(const Item& item, const runners::Failure& failure) {
    if (failure.kind == Class::out_of_memory) {
      agenda_.note_out_of_memory(item);
    }
    if (search_ != nullptr && item.task.bracket.met > 0 && Search::is_overload(failure)) {
      return;  // A search is meant to go too far.
    }
    tally_.all_ok = false;
    if (!is_stopping_ && (agenda_.canary() == &item || workplace_.policy.fail_fast)) {
      is_stopping_ = true;
      tally_.why_stopped = agenda_.canary() == &item ? "the canary failed" : "a job failed";
    }
  }

  const Workplace& workplace_;
  Search* search_;
  std::atomic<bool> is_stopping_ = false;
  std::mutex mutex_;
  std::condition_variable canary_news_;
  Agenda agenda_;
  Progress progress_;
  Tally tally_;
  std::exception_ptr fatal_;
};

}  // namespace

Tally run_items(const Remainder& remainder, const Workplace& workplace, Search* search) {
  return Scheduler(remainder, workplace, search).run();
}

}  // namespace infersweep::sweep
