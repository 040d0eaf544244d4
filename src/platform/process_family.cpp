#include "platform/process_family.hpp"

#include <csignal>
#include <set>

#include <sys/wait.h>
#include <unistd.h>

#include "platform/clock.hpp"
#include "platform/process.hpp"
#include "platform/process_table.hpp"

namespace infersweep {
namespace {

constexpr double reap_interval_seconds = 0.002;

std::set<int> descendants() {
  std::set<int> family = family_of({getpid()}, live_processes());
  family.erase(getpid());
  return family;
}

/// Only a child's id cannot pass to a foreign process meanwhile. Its children are then ours in
/// turn.
void kill_children() {
  for (const LiveProcess& process : live_processes()) {
    if (process.parent == getpid()) {
      kill(process.id, SIGKILL);
    }
  }
}

}  // namespace

bool ProcessFamily::reap() {
  int status = 0;
  pid_t ended = 0;
  while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
    if (ended == leader_) {
      leader_status_ = status;
    }
  }
  return ended == 0;
}

void ProcessFamily::signal_leader(int signal) const {
  if (!leader_status_) {
    kill(leader_, signal);
    kill(leader_, SIGCONT);
  }
}

bool ProcessFamily::wait_for_leader(double seconds) {
  const double deadline = monotonic_seconds() + seconds;
  while (reap() && !leader_status_ && monotonic_seconds() < deadline) {
    sleep_seconds(reap_interval_seconds);
  }
  return leader_status_.has_value();
}

bool ProcessFamily::end_all(double grace_seconds) {
  if (!reap()) {
    return true;
  }
  for (const int descendant : descendants()) {
    kill(descendant, SIGTERM);
    kill(descendant, SIGCONT);
  }
  const double kill_time = monotonic_seconds() + grace_seconds;
  while (reap()) {
    const double overdue = monotonic_seconds() - kill_time;
    if (overdue > Process::kill_wait_seconds) {
      return false;
    }
    if (overdue > 0) {
      kill_children();
    }
    sleep_seconds(reap_interval_seconds);
  }
  return true;
}

}  // namespace infersweep
