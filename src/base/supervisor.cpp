#include "base/supervisor.hpp"

#include <array>
#include <csignal>
#include <set>

#include <fcntl.h>
#include <poll.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.hpp"
#include "base/error.hpp"
#include "base/exec_arguments.hpp"
#include "base/machine.hpp"
#include "base/process_table.hpp"

namespace infersweep {
namespace {

/// The command's variables travel under other names, so that LD_PRELOAD and the like do not act on
/// the supervisor.
constexpr std::string_view variable_prefix = "INFERSWEEP_SUPERVISED_";

constexpr int exit_cannot_start = 127;
constexpr double poll_seconds = 0.002;

/// Once the command itself has ended, its caller is waiting to hear of it.
constexpr double orphan_grace_seconds = 0.2;

[[noreturn]] void become_command(std::vector<std::string>& argv, pid_t supervisor) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != supervisor) {
    _exit(exit_failure);
  }
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);

  std::map<std::string, std::string> variables = environment_variables();
  for (const auto& [name, value] : environment_variables()) {
    if (name.starts_with(variable_prefix)) {
      variables.erase(name);
      variables[name.substr(variable_prefix.size())] = value;
    }
  }
  std::vector<std::string> entries = environment_entries(variables);
  execvpe(argv.front().c_str(), c_strings(argv).data(), c_strings(entries).data());
  fmt::print(stderr, "cannot start {}: {}\n", argv.front(), std::generic_category().message(errno));
  _exit(exit_cannot_start);
}

class Family {
 public:
  explicit Family(pid_t leader) : leader_(leader) {}

  /// As wait() gives it. Nothing while the leader runs.
  [[nodiscard]] std::optional<int> leader_status() const { return leader_status_; }

  /// Returns whether any child is left.
  bool reap() {
    int status = 0;
    pid_t ended = 0;
    while ((ended = waitpid(-1, &status, WNOHANG)) > 0) {
      if (ended == leader_) {
        leader_status_ = status;
      }
    }
    return ended == 0;
  }

  /// Returns whether all have gone.
  bool end(double grace_seconds) {
    if (!reap()) {
      return true;
    }
    for (const pid_t descendant : descendants()) {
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
      sleep_seconds(poll_seconds);
    }
    return true;
  }

 private:
  static std::set<pid_t> descendants() {
    const std::vector<LiveProcess> processes = live_processes();
    std::set<pid_t> family = {getpid()};
    for (std::size_t known = 0; known < family.size();) {
      known = family.size();
      for (const LiveProcess& process : processes) {
        if (family.contains(process.parent)) {
          family.insert(process.id);
        }
      }
    }
    family.erase(getpid());
    return family;
  }

  /// Only a child's id cannot pass to a stranger meanwhile. Its own children are then ours in turn.
  static void kill_children() {
    for (const LiveProcess& process : live_processes()) {
      if (process.parent == getpid()) {
        kill(process.id, SIGKILL);
      }
    }
  }

  pid_t leader_;
  std::optional<int> leader_status_;
};

int open_signals() {
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, children would leave no status.
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int number : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) {
    sigaddset(&wanted, number);
  }
  sigprocmask(SIG_BLOCK, &wanted, nullptr);
  const int descriptor = signalfd(-1, &wanted, SFD_CLOEXEC);
  if (descriptor < 0) {
    fail_with_errno("cannot watch", "signals");
  }
  return descriptor;
}

/// Sleeps until the leader ends, a signal asks for the end, or the lifeline closes.
void keep_watch(Family& family, int signals) {
  std::array<pollfd, 2> watched = {{{STDIN_FILENO, POLLIN, 0}, {signals, POLLIN, 0}}};
  while (family.reap() && !family.leader_status()) {
    if (poll(watched.data(), watched.size(), -1) < 0) {
      continue;
    }
    if (char ignored = 0; watched[0].revents != 0 && read(STDIN_FILENO, &ignored, 1) <= 0) {
      return;
    }
    if (signalfd_siginfo arrived{}; watched[1].revents != 0 &&
                                    read(signals, &arrived, sizeof arrived) > 0 &&
                                    arrived.ssi_signo != SIGCHLD) {
      return;
    }
  }
}

int end_like(int status) {
  if (!WIFSIGNALED(status)) {
    return WEXITSTATUS(status);
  }
  prctl(PR_SET_DUMPABLE, 0);  // The core that matters is the command's.
  sigset_t fatal;
  sigemptyset(&fatal);
  sigaddset(&fatal, WTERMSIG(status));
  std::signal(WTERMSIG(status), SIG_DFL);
  sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
  std::raise(WTERMSIG(status));
  return exit_failure;
}

/// /proc/self/exe holds even if the program's file is replaced meanwhile. But a bundle may run us
/// through a loader of its own, which that path then names, beside a script that does it again.
std::string own_program() {
  const bool was_run_through_loader = getauxval(AT_BASE) == 0;
  return was_run_through_loader ? program_folder() / "infersweep" : "/proc/self/exe";
}

}  // namespace

Command supervised(const Command& command) {
  Command wrapped = command;
  wrapped.argv.insert(wrapped.argv.begin(), {own_program(), supervisor_argument});
  wrapped.environment.clear();
  for (const auto& [name, value] : command.environment) {
    wrapped.environment[std::string(variable_prefix) + name] = value;
  }
  wrapped.has_lifeline = true;
  return wrapped;
}

int supervise(std::vector<std::string> argv) {
  if (argv.empty()) {
    fail<UsageError>("{} takes a command", supervisor_argument);
  }
  prctl(PR_SET_NAME, "sweep-keeper");  // So that `pkill infersweep` leaves it to do its work.
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) {
    fail_with_errno("cannot adopt", "orphans");
  }
  const int signals = open_signals();
  const pid_t supervisor = getpid();
  const pid_t leader = fork();
  if (leader < 0) {
    fail_with_errno("cannot start", argv.front());
  }
  if (leader == 0) {
    become_command(argv, supervisor);
  }

  Family family(leader);
  keep_watch(family, signals);
  if (!family.end(family.leader_status() ? orphan_grace_seconds : Process::default_grace_seconds)) {
    fail("some processes of {} have outlived SIGKILL", argv.front());
  }
  return end_like(family.leader_status().value_or(0));
}

}  // namespace infersweep
