#include "base/supervisor.hpp"

#include <array>
#include <csignal>
#include <set>

#include <fcntl.h>
#include <poll.h>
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

/// Holds one word of the command that cleans up.
std::string clean_up_variable(std::size_t word) {
  return fmt::format("INFERSWEEP_CLEAN_UP_{}", word);
}

constexpr int exit_cannot_start = 127;
constexpr double poll_seconds = 0.002;

/// Once the command itself has ended, its caller is waiting to hear of it.
constexpr double orphan_grace_seconds = 0.2;

[[noreturn]] void become_command(std::vector<std::string>& argv, pid_t supervisor) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != supervisor) {
    _exit(exit_failure);
  }
  unblock_signals();
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);

  std::map<std::string, std::string> variables = environment_variables();
  for (const auto& [name, value] : environment_variables()) {
    if (name.starts_with(variable_prefix)) {
      variables.erase(name);
      variables[name.substr(variable_prefix.size())] = value;
    }
  }
  if (variables.contains("PATH")) {
    setenv("PATH", variables["PATH"].c_str(), 1);  // execvpe searches ours, not the one it passes.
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

  void end_leader(double grace_seconds) {
    for (const int number : {SIGTERM, SIGKILL}) {
      const double deadline = monotonic_seconds() + grace_seconds;
      if (!leader_status_) {
        kill(leader_, number);
      }
      while (reap() && !leader_status_ && monotonic_seconds() < deadline) {
        sleep_seconds(poll_seconds);
      }
    }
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
    std::set<pid_t> family = family_of({getpid()}, live_processes());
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

std::vector<std::string> clean_up_command() {
  std::vector<std::string> argv;
  const std::map<std::string, std::string> variables = environment_variables();
  for (auto word = variables.find(clean_up_variable(0)); word != variables.end();
       word = variables.find(clean_up_variable(argv.size()))) {
    argv.push_back(word->second);
  }
  return argv;
}

/// The leader goes first, or it could make anew what has just been removed.
void clean_up_after(Family& family, const std::vector<std::string>& argv) {
  constexpr double deadline_seconds = 10;
  family.end_leader(Process::default_grace_seconds);
  try {
    capture({.argv = argv}, deadline_seconds);
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
  }
}

}  // namespace

Command supervised(const Command& command, const Supervision& supervision) {
  Command wrapped = command;
  wrapped.argv.insert(wrapped.argv.begin(), {supervision.program, supervisor_argument});
  wrapped.environment.clear();
  for (const auto& [name, value] : command.environment) {
    wrapped.environment[std::string(variable_prefix) + name] = value;
  }
  for (std::size_t word = 0; word < supervision.clean_up.size(); ++word) {
    wrapped.environment[clean_up_variable(word)] = supervision.clean_up[word];
  }
  wrapped.has_lifeline = true;
  return wrapped;
}

int supervise(std::vector<std::string> argv) {
  if (argv.empty()) {
    fail<UsageError>("{} takes a command", supervisor_argument);
  }
  name_this_process(supervisor_name);
  dup2(STDOUT_FILENO, STDERR_FILENO);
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
  if (const std::vector<std::string> clean_up = clean_up_command(); !clean_up.empty()) {
    clean_up_after(family, clean_up);
  }
  if (!family.end(family.leader_status() ? orphan_grace_seconds : Process::default_grace_seconds)) {
    fail("some processes of {} {}", argv.front(), survivors_notice);
  }
  return end_like(family.leader_status().value_or(0));
}

}  // namespace infersweep
