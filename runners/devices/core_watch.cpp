#include "runners/devices/core_watch.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "platform/clock.hpp"
#include "platform/network.hpp"
#include "platform/process_table.hpp"
#include "runners/devices/watch.hpp"

namespace infersweep::runners {

Contention contention_of(const CoreUse& use) {
  constexpr double most_loss = 0.95;
  const auto share_of = [](double part, double whole) {
    return std::clamp(part / whole, 0.0, 1.0);
  };
  const double capacity = use.seconds * use.cores;
  // Threads that work in step all stall while one of them has no core, so the waits add up. A job
  // cannot have waited for others longer than they ran, and one that mostly sleeps hardly waits.
  const double stalled =
      share_of(std::min(use.waited, use.others) + use.stolen + use.throttled, use.seconds);
  // Processes that run side by side also share caches, memory and hyperthreads.
  const double slowed = share_of(std::min(use.own, use.others), capacity);
  return {.other_processes = share_of(use.others, capacity),
          .stolen_time = share_of(use.stolen, capacity),
          .throttling = share_of(use.throttled, capacity),
          .loss = std::min(1 - ((1 - stalled) * (1 - slowed)), most_loss)};
}

CoreWatch::CoreWatch(std::string launch, EngineHint hint)
    : launch_(std::move(launch)), hint_(hint), start_(read()) {}

CoreWatch::Reading CoreWatch::read() const {
  const std::set<int> listeners = hint_.port == 0
                                      ? std::set<int>()
                                      : listener_on(hint_.port, {}).value_or(Listener()).processes;
  const std::vector<LiveProcess> all = live_processes();
  std::set<int> family = family_of_launch(launch_, all);
  family.merge(family_of(listeners, all));
  Reading reading{.time = monotonic_seconds(),
                  .busy = busy_seconds(cores_),
                  .stolen = stolen_seconds(cores_),
                  .throttled = throttled_seconds(),
                  .sees_engine = !hint_.is_hidden && (hint_.port == 0 || !listeners.empty())};
  for (const LiveProcess& process : all) {
    if (family.contains(process.id)) {
      reading.own += process.cpu_seconds;
      reading.waits.merge(waits_of_threads(process.id));
    }
  }
  return reading;
}

CoreUse CoreWatch::finish() const {
  // The kernel counts in ticks of 10 ms, so a short time can be wrong by a few of them.
  constexpr double counting_error = 0.03;
  const auto beyond_error = [](double seconds) { return std::max(0.0, seconds - counting_error); };
  const Reading end = read();
  CoreUse use{.seconds = end.time - start_.time,
              .cores = static_cast<double>(cores_.size()),
              .own = end.own - start_.own,
              .stolen = beyond_error(end.stolen - start_.stolen),
              .throttled = end.throttled - start_.throttled};
  if (start_.sees_engine && end.sees_engine) {
    use.others = beyond_error(end.busy - start_.busy - use.own);
  }
  for (const auto& [thread, seconds] : end.waits) {
    use.waited += seconds - (start_.waits.contains(thread) ? start_.waits.at(thread) : 0);
  }
  if (end.waits.empty()) {
    use.waited = use.others;  // This kernel does not count waits.
  }
  return use;
}

}  // namespace infersweep::runners
