#include "platform/supervisor.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <optional>
#include <set>

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/error.hpp"
#include "platform/clock.hpp"
#include "platform/exec_arguments.hpp"
#include "platform/files.hpp"
#include "platform/process_table.hpp"

namespace infersweep {
namespace {

/// Creates a folder that only this user can enter, and removes it with whatever other programs have
/// put there. An empty path means no folder.
class ScratchFolder {
 public:
  /// Throws if the path exists.
  explicit ScratchFolder(std::filesystem::path path);
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

 private:
  std::filesystem::path path_;
};

ScratchFolder::ScratchFolder(fs::path path) : path_(std::move(path)) {
  if (!path_.empty() && mkdir(path_.c_str(), S_IRWXU) != 0) {
    fail_with_errno("cannot create", path_.string());
  }
}

ScratchFolder::~ScratchFolder() {
  // An overlay file system leaves folders that their owner may not read.
  std::error_code error;
  for (fs::recursive_directory_iterator entry(path_, error), end; entry != end;
       entry.increment(error)) {
    if (fs::is_directory(entry->symlink_status(error))) {
      fs::permissions(entry->path(), fs::perms::owner_all, error);
    }
  }
  fs::remove_all(path_, error);
}

/// The descendants of a supervisor. The calling process must be a child subreaper, and nothing else
/// in it may wait for children meanwhile.
class ProcessFamily {
 public:
  /// The leader is the process that the supervisor launched.
  explicit ProcessFamily(int leader) : leader_(leader) {}

  /// The leader's status as wait() gives it, or nothing while the leader runs.
  [[nodiscard]] std::optional<int> leader_status() const { return leader_status_; }

  /// Collects the children that have ended. Returns whether any child is left.
  bool reap();

  /// Signals the leader alone, unless it has ended.
  void signal_leader(int signal) const;

  /// Returns whether the leader has ended within `seconds`.
  bool wait_for_leader(double seconds);

  /// Sends every descendant SIGTERM, and SIGKILL after `grace_seconds`. Returns whether all have
  /// gone.
  bool end_all(double grace_seconds);

 private:
  int leader_;
  std::optional<int> leader_status_;
};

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

/// The command's variables travel under other names, so that LD_PRELOAD and the like do not act on
/// the supervisor.
constexpr std::string_view variable_prefix = "INFERSWEEP_SUPERVISED_";

/// These variables instruct one supervisor, and do not reach another one below it. A list takes one
/// variable for each word.
constexpr std::string_view instruction_prefix = "INFERSWEEP_SUPERVISOR_";
constexpr const char* clean_up_list = "CLEAN_UP";
constexpr const char* leftover_list = "LEFTOVER";
constexpr const char* unset_list = "UNSET";
constexpr const char* scratch_variable = "INFERSWEEP_SUPERVISOR_SCRATCH";

std::string variable_of(const char* list, std::size_t word) {
  return fmt::format("{}{}_{}", instruction_prefix, list, word);
}

void write_list(Command& command, const char* list, const std::vector<std::string>& words) {
  for (std::size_t word = 0; word < words.size(); ++word) {
    command.environment[variable_of(list, word)] = words[word];
  }
}

std::vector<std::string> read_list(const char* list) {
  std::vector<std::string> words;
  const std::map<std::string, std::string> variables = environment_variables();
  for (auto word = variables.find(variable_of(list, 0)); word != variables.end();
       word = variables.find(variable_of(list, words.size()))) {
    words.push_back(word->second);
  }
  return words;
}

constexpr int exit_cannot_start = 127;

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
  std::erase_if(variables,
                [](const auto& each) { return each.first.starts_with(instruction_prefix); });
  for (const std::string& name : read_list(unset_list)) {
    variables.erase(name);
  }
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

int open_signals() {
  std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, children would leave no status.
  sigset_t wanted;
  sigemptyset(&wanted);
  for (const int number : {SIGCHLD, SIGTERM, SIGINT, SIGHUP}) {
    sigaddset(&wanted, number);
  }
  sigprocmask(SIG_BLOCK, &wanted, nullptr);
  const int descriptor = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
  if (descriptor < 0) {
    fail_with_errno("cannot watch", "signals");
  }
  return descriptor;
}

/// Reads the signals that have arrived, and returns whether one asks for the end.
bool is_told_to_end(int signals) {
  for (signalfd_siginfo arrived{}; read(signals, &arrived, sizeof arrived) > 0;) {
    if (arrived.ssi_signo != SIGCHLD) {
      return true;
    }
  }
  return false;
}

/// Sleeps until the leader ends, a signal asks for the end, or the lifeline closes. Returns whether
/// it was a signal.
bool keep_watch(ProcessFamily& family, int signals) {
  std::array<pollfd, 2> watched = {{{STDIN_FILENO, POLLIN, 0}, {signals, POLLIN, 0}}};
  while (family.reap() && !family.leader_status()) {
    if (poll(watched.data(), watched.size(), -1) < 0) {
      continue;
    }
    if (is_told_to_end(signals)) {
      return true;
    }
    if (char ignored = 0; watched[0].revents != 0 && read(STDIN_FILENO, &ignored, 1) <= 0) {
      break;
    }
  }
  return false;
}

/// Gives the leader time to end its own children. It gets less once we have been signalled, since
/// whoever did that may soon kill us, as Slurm does, and a container would then be left.
void ask_leader_to_end(ProcessFamily& family, int signals, bool was_signalled) {
  constexpr double turn_seconds = 0.1;
  const double deadline = monotonic_seconds() + shutdown_seconds;
  family.signal_leader(SIGTERM);
  bool has_ended = family.wait_for_leader(Process::default_grace_seconds);
  while (!has_ended && !was_signalled && !is_told_to_end(signals) &&
         monotonic_seconds() < deadline) {
    has_ended = family.wait_for_leader(turn_seconds);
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

/// The leader goes first, or it could make anew what has just been removed.
void clean_up_after(ProcessFamily& family, const std::vector<std::string>& argv) {
  constexpr double deadline_seconds = 10;
  family.signal_leader(SIGKILL);
  family.wait_for_leader(Process::default_grace_seconds);
  try {
    capture({.argv = argv}, deadline_seconds);
  } catch (const Error& error) {
    fmt::print(stderr, "{}\n", error.what());
  }
}

/// Runs the command until it or the lifeline ends, and then ends all that it started. Returns the
/// command's status as wait() gives it.
int run_to_end(std::vector<std::string>& argv) {
  const int signals = open_signals();
  const ScratchFolder scratch(environment_variable(scratch_variable).value_or(""));
  const pid_t supervisor = getpid();
  const pid_t leader = fork();
  if (leader < 0) {
    fail_with_errno("cannot start", argv.front());
  }
  if (leader == 0) {
    become_command(argv, supervisor);
  }

  ProcessFamily family(leader);
  const bool was_signalled = keep_watch(family, signals);
  const bool ended_by_itself = family.leader_status().has_value();
  ask_leader_to_end(family, signals, was_signalled);
  if (const std::vector<std::string> clean_up = read_list(clean_up_list); !clean_up.empty()) {
    clean_up_after(family, clean_up);
  }
  const bool have_all_gone =
      family.end_all(ended_by_itself ? orphan_grace_seconds : Process::default_grace_seconds);
  std::ranges::for_each(read_list(leftover_list), remove_quietly);
  if (!have_all_gone) {
    fail("some processes of {} {}", argv.front(), survivors_notice);
  }
  return family.leader_status().value_or(0);
}

}  // namespace

Command supervised(const Command& command, const Supervision& supervision) {
  Command wrapped = command;
  wrapped.argv.insert(wrapped.argv.begin(), {supervision.program, supervisor_argument});
  wrapped.environment.clear();
  for (const auto& [name, value] : command.environment) {
    wrapped.environment[std::string(variable_prefix) + name] = value;
  }
  write_list(wrapped, clean_up_list, supervision.clean_up);
  write_list(wrapped, leftover_list, supervision.leftovers);
  write_list(wrapped, unset_list, std::exchange(wrapped.unset, {}));
  if (!supervision.scratch_folder.empty()) {
    wrapped.environment[scratch_variable] = supervision.scratch_folder;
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
  return end_like(run_to_end(argv));
}

}  // namespace infersweep
