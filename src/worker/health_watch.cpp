#include "worker/health_watch.hpp"

#include <utility>

#include "core/error.hpp"
#include "core/strings.hpp"
#include "platform/clock.hpp"

namespace infersweep::sweep {

HealthWatch::HealthWatch(const LiveServer& server, double silence_seconds)
    : server_(server), silence_seconds_(silence_seconds) {}

void HealthWatch::observe(double progress) {
  // After a pause of our own, the time alone says nothing.
  constexpr int least_unanswered_checks = 3;
  const double interval = silence_seconds_ / 12;
  if (std::exchange(progress_, progress) == progress) {
    if (monotonic_seconds() < next_check_) {
      return;
    }
    if (!server_.check_health(interval)) {
      if (++unanswered_checks_ >= least_unanswered_checks &&
          monotonic_seconds() - last_sign_of_life_ >= silence_seconds_) {
        fail("the server is frozen: for {} it has sent no token, and has not answered at {}",
             format_duration(silence_seconds_), server_.service().health_path);
      }
      return;
    }
  }
  unanswered_checks_ = 0;
  last_sign_of_life_ = monotonic_seconds();
  next_check_ = last_sign_of_life_ + interval;
}

}  // namespace infersweep::sweep
